//! sb-seed makes a set of git repositories present under a root, and never destroys work.
#![forbid(unsafe_code)]

mod check;
mod cli;
mod clone;
mod ensure;
mod import;
mod lock;
mod manifest;
mod marker;
mod parallel;
mod progress;
mod report;
mod root;
mod status;

use std::process::ExitCode;

use sb_shared::{Outcome, Result, output};
use schemars::schema_for;

use crate::cli::{Action, Cli};
use crate::manifest::Manifest;
use crate::report::{DigestReport, Report};

#[doc(hidden)]
pub fn main() -> ExitCode {
    match sb_shared::cli::parse::<Cli>(&[]) {
        Ok(cli) => sb_shared::cli::report(|| run(cli)),
        Err(status) => status,
    }
}

#[doc(hidden)]
pub fn command() -> clap::Command {
    sb_shared::cli::command::<Cli>()
}

#[doc(hidden)]
pub fn schemas() -> Vec<(&'static str, schemars::Schema)> {
    vec![
        ("seed-manifest", schema_for!(Manifest)),
        ("seed-report", schema_for!(Report)),
        ("seed-digest", schema_for!(DigestReport)),
    ]
}

fn run(Cli { action, access }: Cli) -> Result<Outcome> {
    match action {
        Action::Ensure(options) => output::document(&ensure::run(&options, access)?)?,
        Action::Status(target) => {
            let report = status::run(&target, access)?;
            output::document(&report)?;
            if !report.is_all_present() {
                return Ok(Outcome::No);
            }
        }
        Action::Digest { manifest } => {
            output::document(&DigestReport::of(&Manifest::read(&manifest, access)?)?)?;
        }
        Action::Lock(target) => output::document(&lock::run(&target, access)?)?,
        Action::Import(options) => output::document(&import::run(options, access)?)?,
    }
    Ok(Outcome::Yes)
}
