//! Connects a sandbox to the network that its plan asks for.

use rustix::process::Pid;
use sb_shared::{Error, Result};

use crate::Job;
use crate::plan::{NetworkMode, Plan};
use crate::select::Selection;

/// Checks a plan's network, and adds what the mode needs inside.
pub(crate) fn prepare(_selection: &Selection, plan: &mut Plan) -> Result<()> {
    match plan.network.mode {
        NetworkMode::None | NetworkMode::Host => Ok(()),
        mode => Err(Error::unavailable(format!("the network mode {mode} is not available"))),
    }
}

/// Connects a sandbox that has been created and not yet started.
pub(crate) fn attach(_selection: &Selection, _job: &Job, _process: Option<Pid>) -> Result<Link> {
    Ok(Link)
}

/// A sandbox's way out, for as long as it runs.
pub(crate) struct Link;

impl Link {
    /// Closes it, and gives the hosts that were refused.
    pub(crate) fn finish(self) -> Vec<String> {
        Vec::new()
    }
}
