//! Bodies, taken apart and framed again a piece at a time.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use super::{MAX_FIELDS, malformed};

const MAX_LINE_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// A request has no body then; a response's lasts as long as its connection.
    Unstated,
    Length(u64),
    Chunked,
}

impl Framing {
    /// Gives `each` piece of a body as it arrives, and reads nothing past the body's end.
    pub(crate) fn read(
        self,
        from: &mut impl BufRead,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::Unstated => match pieces(from, u64::MAX, &mut each) {
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Ok(()),
                ended => ended,
            },
            Self::Length(length) => pieces(from, length, &mut each),
            Self::Chunked => chunks(from, &mut each),
        }
    }

    pub(crate) fn write(self, to: &mut impl Write, piece: &[u8]) -> io::Result<()> {
        match self {
            // An empty chunk would end the body.
            Self::Chunked if !piece.is_empty() => {
                let size = format!("{:x}\r\n", piece.len());
                to.write_all(&[size.as_bytes(), piece, b"\r\n"].concat())?;
            }
            _ => to.write_all(piece)?,
        }
        to.flush()
    }

    pub(crate) fn finish(self, to: &mut impl Write) -> io::Result<()> {
        if self == Self::Chunked {
            to.write_all(b"0\r\n\r\n")?;
        }
        to.flush()
    }
}

fn pieces(
    from: &mut impl BufRead,
    length: u64,
    each: &mut impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut rest = from.take(length);
    while rest.limit() > 0 {
        let piece = match rest.fill_buf() {
            Ok([]) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
            piece => piece?,
        };
        each(piece)?;
        let taken = piece.len();
        rest.consume(taken);
    }
    Ok(())
}

/// Extensions and trailers are dropped.
fn chunks(
    from: &mut impl BufRead,
    each: &mut impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    loop {
        let start = line(from)?;
        let digits = start.split(|&byte| byte == b';').next().unwrap_or_default();
        match number(digits.trim_ascii_end(), 16).ok_or_else(|| malformed("bad chunk size"))? {
            0 => break,
            size => pieces(from, size, each)?,
        }
        if !line(from)?.is_empty() {
            return Err(malformed("a chunk is longer than its size"));
        }
    }
    for _ in 0..=MAX_FIELDS {
        if line(from)?.is_empty() {
            return Ok(());
        }
    }
    Err(malformed("too many trailers"))
}

fn line(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    line.strip_suffix(b"\r\n").map(Into::into).ok_or_else(|| malformed("bad chunk framing"))
}

/// Digits alone: no sign, prefix or space.
pub(super) fn number(digits: &[u8], radix: u32) -> Option<u64> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    u64::from_str_radix(digits, radix).ok()
}
