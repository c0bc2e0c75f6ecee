//! Catches the signals that a launcher passes on. They are caught rather than blocked, because a
//! runtime's own program would inherit a mask.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

static QUEUE: OnceLock<(OwnedFd, OwnedFd)> = OnceLock::new();

/// The signals caught so far. It is readable while there are any.
pub(crate) struct Signals(BorrowedFd<'static>);

impl Signals {
    /// Catches these from now on, but for any that the caller chose to ignore, as `nohup` does.
    pub(crate) fn catch(signals: &[Signal]) -> io::Result<Self> {
        let pipe = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let (reader, _) = QUEUE.get_or_init(|| pipe);
        for signal in signals {
            set_unless_ignored(
                signal.as_raw(),
                enqueue as extern "C" fn(i32) as libc::sighandler_t,
            );
        }
        Ok(Self(reader.as_fd()))
    }

    pub(crate) fn next(&self) -> Option<Signal> {
        let mut number = [0];
        rustix::io::read(self.0, &mut number).ok()?;
        Signal::from_named_raw(number[0].into())
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0
    }
}

extern "C" fn enqueue(signal: i32) {
    if let Some((_, writer)) = QUEUE.get() {
        let _ = rustix::io::write(writer, &[signal as u8]);
    }
}

/// Suspends this process, or its whole job, as Ctrl-Z does. Returns when it is continued.
pub(crate) fn suspend(whole_job: bool) {
    let before = set_unless_ignored(libc::SIGTSTP, libc::SIG_DFL);
    // A process may always signal itself.
    let _ = if whole_job {
        kill_current_process_group(Signal::TSTP)
    } else {
        kill_process(getpid(), Signal::TSTP)
    };
    set_unless_ignored(libc::SIGTSTP, before);
}

/// Gives the handler that was set before.
pub(super) fn set_unless_ignored(signal: i32, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: all zeroes is a valid `sigaction`, and each handler passed here is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        let before = action.sa_sigaction;
        if before != libc::SIG_IGN {
            action.sa_sigaction = handler;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
        before
    }
}

/// Blocks every signal, or none.
pub(super) fn block_all(blocked: bool) {
    // SAFETY: the set is initialised by the first call, and only read by the second.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        if blocked {
            libc::sigfillset(&raw mut set);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &raw const set, std::ptr::null_mut());
    }
}
