//! The few calls about signals and children that have no safe form.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal, setsid};

/// Installs a handler, unless the caller chose to ignore the signal, as `nohup` does.
pub(super) fn handle_unless_ignored(signal: i32, handler: extern "C" fn(i32)) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `sigaction`, both pointers are valid or null, and the one
    // handler passed here is async-signal-safe.
    let failed = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        if action.sa_sigaction == libc::SIG_IGN {
            return Ok(());
        }
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &raw const action, std::ptr::null_mut()) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn die_of(signal: i32) -> ! {
    // SAFETY: restoring a default action and raising a signal touch no memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    // A process that is the init of its namespace survives its own signal.
    std::process::exit(128 + signal)
}

/// Makes the child lead a session of its own, and die with the thread that starts it.
pub(super) fn tie_to_caller(command: &mut Command) {
    let caller = getpid();
    let tie = move || {
        // This fails only for a command that is run again, whose earlier hook has just done it.
        let _ = setsid();
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The caller may have died before the line above took effect.
        if getppid() == Some(caller) { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: the hook makes raw system calls only, and does not allocate.
    unsafe { command.pre_exec(tie) };
}
