//! Whether a plan may run under a selection, and what the policy adds to it.

use sb_shared::Result;

use super::host::ThisHost;
use super::problem::refuse_any;
use super::{Selection, guard};
use crate::plan::{Limits, Mount, Plan};
use crate::policy::Policy;

/// What a plan has to run with.
#[derive(Debug)]
pub(crate) struct Admitted {
    /// In place of the plan's: the policy's ceilings where it had none, and those never best effort.
    pub limits: Limits,
    /// To add to the plan: they hide what the base would show of the policy's `neverRead`.
    pub hides: Vec<Mount>,
}

impl Selection {
    /// Checks a plan against the policy, and that no writable mount holds a file that decides later
    /// sandboxes. `view` is every mount, the base's and the plan's.
    pub(crate) fn admit(&self, plan: &Plan, view: &[Mount]) -> Result<Admitted> {
        let mut problems = guard::obstacles(self, plan, view)?;
        let mut admitted = Admitted { limits: plan.limits.clone(), hides: Vec::new() };
        // A selection that was read back from a document has only the policy's name.
        let policy = match (&self.policy, &self.settings.policy) {
            (None, Some(file)) => &Some(Policy::read(&ThisHost, &file.value)?),
            (policy, _) => policy,
        };
        if let Some(policy) = policy {
            problems.extend(policy.forbids_network(plan.network.mode));
            problems.extend(policy.cap(&mut admitted.limits));
            problems.extend(policy.forbids_writes(view)?);
            admitted.hides = policy.conceal(&plan.mounts, view, &mut problems)?;
        }
        refuse_any("the plan is refused", &problems).map(|()| admitted)
    }
}
