//! Whether a plan may run under a selection, and what the policy adds to it.

use sb_shared::{Error, Result};

use super::problem::refuse_any;
use super::{Selection, guard};
use crate::plan::{Limits, Mount, Plan};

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
        match &self.policy {
            Some(policy) => {
                problems.extend(policy.forbids_network(plan.network.mode));
                problems.extend(policy.cap(&mut admitted.limits));
                problems.extend(policy.forbids_writes(view)?);
                admitted.hides = policy.conceal(&plan.mounts, view, &mut problems)?;
            }
            None if self.settings.policy.is_some() => {
                return Err(Error::invalid("a stored selection has no policy to run a plan under"));
            }
            None => {}
        }
        refuse_any("the plan is refused", &problems).map(|()| admitted)
    }
}
