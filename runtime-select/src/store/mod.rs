//! The runsc store: a program, a root and a policy that together make runsc the default.

mod init;
mod layout;
mod root;

use clap::{Args, Subcommand};
use sb_shared::{Outcome, Result, output};

pub(crate) use init::StoreReport;
pub(crate) use layout::{BINARY, CONFIG, DISK, IMAGE, POLICY, Store, VM};

/// Manage the runsc store
#[derive(Args, Clone, Debug)]
pub(crate) struct StoreCommand {
    #[command(subcommand)]
    action: Action,
}

#[derive(Clone, Debug, Subcommand)]
enum Action {
    /// Make the store, which makes runsc the default runtime
    ///
    /// It copies runsc and a root filesystem into the store, and writes an empty policy. In a store
    /// that exists it replaces the program and the root, and keeps the policy.
    Init(init::Init),
}

impl StoreCommand {
    pub(crate) fn run(self) -> Result<Outcome> {
        let Action::Init(init) = self.action;
        output::document(&init.run()?).map(|()| Outcome::Yes)
    }
}
