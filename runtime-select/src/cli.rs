//! The command line of `sb-runtime`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use sb_shared::cli;

use crate::doctor::DoctorCommand;
use crate::exec_command::ExecCommand;
use crate::select::SelectCommand;
use crate::session::SessionCommand;
use crate::store::StoreCommand;

/// Select a sandbox runtime, and run commands in it
#[derive(Parser, Debug)]
#[command(name = "sb-runtime", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand, Debug)]
enum Action {
    Select(SelectCommand),
    Doctor(DoctorCommand),
    Exec(Box<ExecCommand>),
    Session(Box<SessionCommand>),
    Store(StoreCommand),
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    if let Some(status) = crate::steward() {
        return status;
    }
    match cli::parse::<Cli>(&[&["exec"], &["session", "exec"]]).map(|cli| cli.action) {
        Err(status) => status,
        Ok(Action::Select(command)) => cli::report(|| command.run()),
        Ok(Action::Doctor(command)) => cli::report(|| command.run()),
        Ok(Action::Exec(command)) => command.run(),
        Ok(Action::Session(command)) => command.run(),
        Ok(Action::Store(command)) => cli::report(|| command.run()),
    }
}

#[doc(hidden)]
pub fn command() -> clap::Command {
    cli::command::<Cli>()
}

#[doc(hidden)]
pub fn schemas() -> Vec<(&'static str, schemars::Schema)> {
    let mut schemas = vec![
        ("plan", schemars::schema_for!(crate::plan::Plan)),
        ("policy", schemars::schema_for!(crate::policy::Policy)),
        ("profile", crate::profile::schema()),
        ("runtime", schemars::schema_for!(crate::select::Selection)),
        ("runtime-doctor", schemars::schema_for!(crate::doctor::DoctorReport)),
        ("runtime-report", schemars::schema_for!(crate::supervise::Report<'_>)),
        ("runtime-store", schemars::schema_for!(crate::store::StoreReport)),
    ];
    schemas.extend(crate::session::schemas());
    schemas
}
