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
            let writer = match id {
                "policy.neverWrite" => trail.writer(view),
                _ => writer_of(&trail.links, view),
            };
            problems.extend(writer.map(|mount| breach(id, entry, mount)));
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

impl Trail {
    /// A mount through which a command could change the file, a part of it, or a link on the way.
    pub(crate) fn writer<'a>(&self, view: &'a [Mount]) -> Option<&'a Mount> {
        writer_of(std::slice::from_ref(&self.real), view).or_else(|| writer_of(&self.links, view))
    }
}

fn writer_of<'a>(files: &[PathBuf], view: &'a [Mount]) -> Option<&'a Mount> {
    let mut writable = view.iter().filter(|mount| mount.kind == MountKind::Write);
    writable.find(|mount| files.iter().any(|file| shown_at(mount, file, view).is_some()))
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
