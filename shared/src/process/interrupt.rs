//! Interruption of a reporting command. A signal only sets a flag and wakes every wait made through
//! this module; the error that follows unwinds the work, and then the tool dies of that signal.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use super::sys;
use crate::{Error, IoContext, Outcome, Result};

static SIGNAL: AtomicI32 = AtomicI32::new(0);
/// A pipe that becomes readable at the first signal, and stays so.
static WAKE: OnceLock<(OwnedFd, OwnedFd)> = OnceLock::new();

pub(crate) fn watch() -> Result<()> {
    let pipe = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK).doing("make a pipe")?;
    WAKE.get_or_init(|| pipe);
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        sys::handle_unless_ignored(signal, record).doing("watch for signals")?;
    }
    Ok(())
}

/// Runs as a signal handler: it may only touch atomics and make raw system calls.
extern "C" fn record(signal: i32) {
    let first = SIGNAL.compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst);
    if let (Ok(_), Some((_, wake))) = (first, WAKE.get()) {
        let _ = rustix::io::write(wake, b"!");
    }
}

pub(crate) fn closed_pipe() -> Error {
    record(libc::SIGPIPE);
    interrupted()
}

pub(crate) fn die_if_interrupted() {
    match SIGNAL.load(Ordering::SeqCst) {
        0 => {}
        signal => sys::die_of(signal),
    }
}

fn interrupted() -> Error {
    Error::new(Outcome::Unknown, "interrupted", "interrupted")
}

/// Fails once the tool has been interrupted. Call it in long loops that wait for nothing.
pub fn check() -> Result<()> {
    match SIGNAL.load(Ordering::SeqCst) {
        0 => Ok(()),
        _ => Err(interrupted()),
    }
}

pub fn sleep(time: Duration) -> Result<()> {
    poll(&mut Vec::new(), Instant::now().checked_add(time)).map(drop)
}

/// Waits for one of `events`, and gives false once `deadline` has passed, whatever is ready.
pub fn poll(events: &mut Vec<PollFd<'_>>, deadline: Option<Instant>) -> Result<bool> {
    let own = events.len();
    events.extend(WAKE.get().map(|(wake, _)| PollFd::new(wake, PollFlags::IN)));
    let in_time = poll_regardless(events, deadline);
    events.truncate(own);
    check().and(in_time)
}

/// Like [`poll`], for cleaning up: an interruption does not end it.
pub fn poll_regardless(events: &mut [PollFd<'_>], deadline: Option<Instant>) -> Result<bool> {
    loop {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return Ok(false);
        }
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        match rustix::event::poll(events, left.as_ref()) {
            Ok(0) | Err(Errno::INTR) => {}
            ready => return ready.map(|_| true).doing("wait for an event"),
        }
    }
}

/// A file whose reads fail, rather than go on waiting, when the tool is interrupted.
#[derive(Debug)]
pub struct Interruptible(pub(crate) File);

impl Read for Interruptible {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        poll(&mut vec![PollFd::new(&self.0, PollFlags::IN)], None).map_err(io::Error::other)?;
        self.0.read(buffer)
    }
}
