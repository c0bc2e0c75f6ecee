//! Which runtime a run gets, and why. It reads a few files, and starts no program.

mod admit;
mod decide;
mod fit;
mod guard;
pub(crate) mod host;
mod namespaces;
mod options;
pub(crate) mod piece;
pub(crate) mod problem;
pub(crate) mod request;
mod selection;
#[cfg(test)]
mod tests;

use clap::Args;
use sb_shared::{Outcome, Result, output};

pub use options::SelectOptions;
pub(crate) use selection::PathSetting;
pub use selection::{RuntimeName, Selection, Source};

/// Chooses a runtime for this host, or refuses with every obstacle. There is no fallback.
pub fn select(options: &SelectOptions) -> Result<Selection> {
    decide::decide(options, &host::ThisHost)
}

/// What naming `runtime` would give, less the settings that were meant for another.
pub(crate) fn select_instead(options: &SelectOptions, runtime: RuntimeName) -> Result<Selection> {
    decide::grant(
        &request::Request::read(options, &host::ThisHost)?.moved_to(runtime),
        &host::ThisHost,
    )
}

/// Say which runtime a run would get, with each setting and where it came from
#[derive(Args, Clone, Debug)]
pub(crate) struct SelectCommand {
    #[command(flatten)]
    options: SelectOptions,
}

impl SelectCommand {
    pub(crate) fn run(self) -> Result<Outcome> {
        output::document(&select(&self.options)?).map(|()| Outcome::Yes)
    }
}
