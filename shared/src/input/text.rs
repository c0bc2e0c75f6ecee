//! Text as editors and shells save it: UTF-8 or UTF-16, with or without a byte order mark.

use crate::{Error, Result};

/// Decodes a file's bytes. `name` is for the message.
pub fn decode(name: &str, bytes: Vec<u8>) -> Result<String> {
    // Without a mark, UTF-16 shows in the zero half of its first, ASCII, character.
    let text = match bytes.as_slice() {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|fault| {
            let good = &fault.as_bytes()[..fault.utf8_error().valid_up_to()];
            let line = good.iter().filter(|&&byte| byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8")
        }),
    };
    let mut text = text.map_err(|reason| {
        Error::invalid(format!("{name}: {reason}")).with_hint("save the file as UTF-8")
    })?;
    let marks = text.len() - text.trim_start_matches('\u{feff}').len();
    text.drain(..marks);
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|text| odd.is_empty() && !text.contains('\0'))
        .ok_or_else(|| "it is neither UTF-8 nor valid UTF-16".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        for text in ["{\"é\":1}", "\u{feff}{\"é\":1}"] {
            let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [text.as_bytes().to_vec(), little, big] {
                assert_eq!(decode("f", bytes).unwrap(), "{\"é\":1}");
            }
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        let error = decode("f", b"{\n\"caf\xe9\"".to_vec()).unwrap_err();
        assert_eq!(error.to_string(), "f: line 2 is not UTF-8");
    }
}
