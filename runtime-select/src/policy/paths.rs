//! The policy's `neverRead` and `neverWrite`, against the mounts of a view.

use std::path::{Path, PathBuf};

use sb_shared::{Result, path};

use super::{Policy, Trail};
use crate::plan::{Mount, MountKind};
use crate::select::problem::Problem;

impl Policy {
    /// A mount that could change a protected path, or a link on the way to one, is refused.
    pub(crate) fn forbids_writes(&self, view: &[Mount]) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        let unwritable = self.never_write.iter().map(|entry| ("policy.neverWrite", entry));
        let unreadable = self.never_read.iter().map(|entry| ("policy.neverRead", entry));
        for (id, entry) in unwritable.chain(unreadable) {
            let trail = Trail::of(entry)?;
            // What cannot be read is dealt with below, but its links have to stay as they are too.
            let real = (id == "policy.neverWrite").then_some(&trail.real);
            let reaches = |mount: &&Mount| {
                mount.kind == MountKind::Write
                    && (real.is_some_and(|real| shown_at(mount, real, view).is_some())
                        || trail.links.iter().any(|link| shown_at(mount, link, view).is_some()))
            };
            problems.extend(view.iter().find(reaches).map(|mount| breach(id, entry, mount)));
        }
        Ok(problems)
    }

    /// Gives the mounts that hide what the base shows of `neverRead`. Where it is the plan that shows
    /// it, the plan does not fit.
    pub(crate) fn conceal(
        &self,
        planned: &[Mount],
        view: &[Mount],
        problems: &mut Vec<Problem>,
    ) -> Result<Vec<Mount>> {
        let mut hides: Vec<Mount> = Vec::new();
        for entry in &self.never_read {
            let trail = Trail::of(entry)?;
            for mount in view {
                let Some(place) = shown_at(mount, &trail.real, view) else { continue };
                if planned.iter().any(|own| own.path == mount.path) {
                    problems.push(breach("policy.neverRead", entry, mount));
                    break;
                }
                if trail.exists && !hides.iter().any(|hide| hide.path == place) {
                    hides.push(Mount::new(MountKind::Hide, place, "the policy's neverRead"));
                }
            }
        }
        Ok(hides)
    }
}

/// Where in the sandbox `mount` shows the host's `file`, or a part of it, with nothing on top.
fn shown_at(mount: &Mount, file: &Path, view: &[Mount]) -> Option<PathBuf> {
    let source = mount.host_path()?;
    if source.starts_with(file) {
        return Some(mount.path.clone());
    }
    let place = mount.path.join(file.strip_prefix(source).ok()?);
    let covers = |other: &Mount| {
        other.path != mount.path
            && other.path.starts_with(&mount.path)
            && place.starts_with(&other.path)
    };
    (!view.iter().any(covers)).then_some(place)
}

fn breach(id: &'static str, entry: &Path, mount: &Mount) -> Problem {
    let (name, at) = (path::text(entry), path::text(&mount.path));
    let (key, verb, remedy) = match id {
        "policy.neverRead" => ("neverRead", "reaches", format!("grant less than {at}")),
        _ => ("neverWrite", "could write", format!("grant less than {at}, or add --read {name}")),
    };
    let message = format!("the mount {at} {verb} {name}, which the policy's {key} forbids");
    Problem::new(id, message, remedy).at(entry)
}
