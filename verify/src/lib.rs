//! Tests a patch without running any of its code on the host, and leaves evidence that a crash
//! cannot lose: checks become plans, and a journal is kept between a driver's steps.

#![forbid(unsafe_code)]

mod attest;
mod checks;
mod cli;
mod commands;
mod evidence;
mod journal;
mod kind;
mod patch;
mod plan;
mod programs;
mod request;
mod run;
mod sandbox;
mod tree;

use std::process::ExitCode;

use rustix::fs::Mode;
use schemars::{Schema, schema_for};

#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(status) = sb_runtime::steward() {
        return status;
    }
    // A check is another user, who must be able to read the tree. What is private says so by the
    // mode of its directory.
    rustix::process::umask(Mode::from_raw_mode(0o022));
    match sb_shared::cli::parse::<cli::Cli>(&[]) {
        Ok(cli) => sb_shared::cli::report(|| commands::dispatch(cli.command)),
        Err(status) => status,
    }
}

#[doc(hidden)]
pub fn command() -> clap::Command {
    sb_shared::cli::command::<cli::Cli>()
}

#[doc(hidden)]
pub fn schemas() -> Vec<(&'static str, Schema)> {
    vec![
        ("verify-checks", schema_for!(checks::ChecksFile)),
        ("verify-evidence", schema_for!(evidence::Evidence)),
        ("verify-preflight", schema_for!(commands::Preflight)),
        ("verify-list", schema_for!(commands::RunList)),
        ("verify-gc", schema_for!(commands::Collected)),
        ("verify-attestation", schema_for!(attest::Envelope)),
        ("verify-check", schema_for!(attest::Finding)),
    ]
}
