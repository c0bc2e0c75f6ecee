//! The subcommands: each gathers its input, calls, and prints.

mod explain;
mod list;
mod patch;
mod run;

use std::time::Duration;

use sb_shared::{Outcome, Result, output};

pub(crate) use explain::{Explanation, explain};
pub(crate) use list::{Listing, list};
pub(crate) use patch::patch;
pub(crate) use run::{plan, run};

use crate::cache::{self, Bounds};
use crate::cli::GcCommand;

pub(crate) fn gc(command: &GcCommand) -> Result<Outcome> {
    let age = if command.all { Duration::ZERO } else { command.older_than };
    let report = cache::gc(&Bounds { age, size: command.max_size })?;
    let (removed, kept, freed) = (report.removed, report.kept, report.freed_bytes >> 20);
    output::progress(format_args!("removed {removed} ({freed} MiB), kept {kept}"));
    output::document(&report).map(|()| Outcome::Yes)
}
