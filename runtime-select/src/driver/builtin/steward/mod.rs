//! The builtin init, for a sandbox that another runtime builds. That runtime starts sb's own program
//! as the sandbox's first process, the steward, and the launcher then tells it what to run. So every
//! such runtime has builtin's statuses, signals and terminal, and none of them sees a variable's value.

mod guest;
mod inside;
mod outside;
mod program;
mod relay;
mod wire;

use std::process::ExitCode;

pub(crate) use outside::{Brief, Line, Vessel, memory_file};
pub(crate) use program::Program;
pub(crate) use wire::Fix;

/// The steward's only argument.
const MARK: &str = "--sb-internal-steward";

/// Does a steward's work and gives its status, if this process was started as one. A program that
/// makes sandboxes calls it first in `main`.
#[doc(hidden)]
pub fn steward() -> Option<ExitCode> {
    std::env::args_os().nth(1).is_some_and(|first| first == MARK).then(inside::main)
}
