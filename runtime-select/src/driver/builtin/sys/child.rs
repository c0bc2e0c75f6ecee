//! What a runtime's own program inherits from the launcher.

use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{checked, close_from};

/// Lets the child keep stdin, stdout, stderr and `kept`, and no other descriptor.
pub(crate) fn inherit(command: &mut Command, kept: Vec<RawFd>) {
    let hook = move || {
        // SAFETY: the descriptors are only marked.
        unsafe { close_from(3, libc::CLOSE_RANGE_CLOEXEC) }?;
        for &fd in &kept {
            // SAFETY: this changes a flag, or fails for a closed descriptor.
            checked(unsafe { libc::fcntl(fd, libc::F_SETFD, 0) })?;
        }
        Ok(())
    };
    // SAFETY: the hook makes raw system calls only.
    unsafe { command.pre_exec(hook) };
}
