//! A selected runtime and its driver: the way from a plan to a sandbox.

use std::ffi::OsString;

use sb_shared::{Error, Result, output, path};

use crate::driver::{self, Driver, Sandbox, Streams};
use crate::plan::{MountKind, Plan};
use crate::select::{self, SelectOptions, Selection};
use crate::view::{Layout, View};
use crate::{Job, kernel, network};

/// May be shared between threads.
pub struct Runtime {
    selection: Selection,
    driver: Box<dyn Driver>,
}

impl Runtime {
    pub fn select(options: &SelectOptions) -> Result<Self> {
        Self::of(select::select(options)?)
    }

    /// The runtime of a selection made earlier, such as one kept in a journal.
    pub fn of(selection: Selection) -> Result<Self> {
        Ok(Self { driver: driver::of(&selection)?, selection })
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// Whether it can mount a `throwaway` directory.
    pub(crate) fn has_overlays(&self) -> bool {
        self.driver.has_overlays()
    }

    /// What a command would find on this runtime, under the site's policy.
    pub fn view(&self, plan: &Plan) -> Result<View> {
        self.admit(&mut plan.clone())
    }

    /// Checks a plan against the disk, the policy and the driver. It starts nothing.
    pub fn prepare(&self, mut plan: Plan, argv: Vec<OsString>) -> Result<Job> {
        if argv.first().is_none_or(|program| program.is_empty()) {
            return Err(Error::invalid("there is no command to run"));
        }
        network::prepare(&self.selection, &self.driver.root(&self.selection)?, &mut plan)?;
        let view = self.admit(&mut plan)?;
        let mut job = Job::new(plan, &view, Layout::of(&view)?, argv);
        network::keep_out(&job.network, &mut job.env, &job.argv)?;
        job.enforcement = self.driver.check(&job)?;
        job.enforcement.require(&job.limits)?;
        Ok(job)
    }

    /// Makes a job's sandbox. The command has not started.
    pub fn create(&self, job: &Job, streams: Streams) -> Result<Box<dyn Sandbox>> {
        job.layout.make_host_directories()?;
        self.driver.create(job, streams)
    }

    /// Finds the sandbox that an earlier process made for a named job. `None` means that there is none.
    pub fn recover(&self, job: &Job, streams: Streams) -> Result<Option<Box<dyn Sandbox>>> {
        self.driver.recover(job, streams)
    }

    /// Fits a plan to the driver and the policy, and gives its view.
    fn admit(&self, plan: &mut Plan) -> Result<View> {
        let root = self.driver.root(&self.selection)?;
        self.fit_throwaways(plan);
        let view = View::over(root.clone(), plan)?;
        let admitted = self.selection.admit(plan, view.mounts())?;
        plan.limits = admitted.limits;
        if admitted.hides.is_empty() {
            return Ok(view);
        }
        plan.add(admitted.hides);
        View::over(root, plan)
    }

    /// A copy means the same as an overlay, but takes time and memory, which a cache is not worth.
    fn fit_throwaways(&self, plan: &mut Plan) {
        for mount in plan.mounts.iter_mut().filter(|mount| mount.kind == MountKind::Throwaway) {
            // Before 6.6 a tmpfs has no user attributes, so an overlay on one cannot replace a
            // directory of its source. A cache can live with that; a build cannot.
            if self.driver.has_overlays() && (mount.or_read || kernel::is_at_least(6, 6)) {
                continue;
            }
            mount.kind = MountKind::Copy;
            if std::mem::take(&mut mount.or_read) {
                let (path, runtime) = (path::text(&mount.path), self.selection.runtime().as_str());
                output::warn(format_args!("{path} is read-only: {runtime} has no overlays here"));
                mount.kind = MountKind::Read;
            }
        }
    }
}
