//! Turns the paths, variables and hosts of profiles into parts of a plan.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sb_shared::digest::Digest;
use sb_shared::{Error, IoContext, Result, path, store};

use super::Purpose;
use super::definition::{Loaded, Profile};
use super::sight::Sight;
use super::template::{BUILD_DIR, PathTemplate, Variables, build_dir};
use crate::grant::{self, Chain};
use crate::plan::{Mount, MountKind};

/// A profile's lists of paths.
#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Scratch,
    Keep,
    Caches,
    Copy,
    Write,
    Read,
}

impl List {
    /// Of two that name one path the later wins, except that `read` takes nothing from `write`.
    const ALL: [Self; 6] =
        [Self::Scratch, Self::Keep, Self::Caches, Self::Copy, Self::Write, Self::Read];

    fn of(self, profile: &Profile) -> &[PathTemplate] {
        match self {
            Self::Scratch => &profile.scratch,
            Self::Keep => &profile.keep,
            Self::Caches => &profile.caches,
            Self::Copy => &profile.copy,
            Self::Write => &profile.write,
            Self::Read => &profile.read,
        }
    }

    fn kind(self) -> MountKind {
        match self {
            Self::Scratch | Self::Keep => MountKind::Scratch,
            Self::Caches => MountKind::Throwaway,
            Self::Copy => MountKind::Copy,
            Self::Write => MountKind::Write,
            Self::Read => MountKind::Read,
        }
    }

    fn is_for_checks(self) -> bool {
        matches!(self, Self::Scratch | Self::Caches | Self::Read)
    }
}

struct Grant<'a> {
    list: List,
    path: PathBuf,
    why: &'a str,
}

pub(super) fn add(
    profiles: &[Loaded],
    purpose: Purpose,
    variables: &Variables,
    sight: &mut Sight,
) -> Result<()> {
    let is_check = matches!(purpose, Purpose::Check { .. });
    let profiles: Vec<_> =
        profiles.iter().filter(|loaded| !(is_check && loaded.profile.personal)).collect();
    let mut grants = Vec::new();
    for list in List::ALL.into_iter().filter(|list| !is_check || list.is_for_checks()) {
        for Loaded { why, profile, .. } in &profiles {
            let paths = list.of(profile).iter().filter_map(|path| path.0.expand(variables));
            let paths = paths.flat_map(|path| matching(path.into()));
            grants.extend(paths.map(|path| Grant { list, path, why }));
        }
    }
    for grant in grants.iter().filter(|grant| grant.list == List::Write) {
        grant.path.canonicalize().into_iter().for_each(|real| sight.distrust(real));
    }
    if let Purpose::Work(work) = purpose
        && profiles.iter().any(|loaded| loaded.profile.set.values().any(|to| to.uses(BUILD_DIR)))
    {
        let dir = made(&build_dir(&work))?;
        sight.add(Mount::new(MountKind::Write, dir, "what this component's tools build"));
    }
    grants.iter().try_for_each(|grant| grant.add(purpose, sight))?;

    for Loaded { profile, .. } in profiles {
        if !is_check {
            profile.pass.iter().for_each(|name| sight.pass(name));
            sight.allow_hosts(&profile.allow_hosts);
        }
        for (name, value) in &profile.set {
            value.expand(variables).into_iter().for_each(|value| sight.set(name, value));
        }
    }
    Ok(())
}

impl Grant<'_> {
    fn add(&self, purpose: Purpose, sight: &mut Sight) -> Result<()> {
        if !self.path.is_absolute() {
            let message = format!("{}: {} is not absolute", self.why, path::text(&self.path));
            return Err(Error::invalid(message).with_hint("start it with /, ~/ or a directory"));
        }
        let is_made = self.list == List::Write && self.path.as_os_str().as_bytes().ends_with(b"/");
        let may_be_absent = is_made || self.list.kind() == MountKind::Scratch;
        let Some((mut mounts, absent)) = self.follow(may_be_absent, sight)? else { return Ok(()) };
        let Some(mut mount) = mounts.pop() else { return Ok(()) };
        mount.path.extend(&absent);
        mounts.into_iter().for_each(|link| sight.add(link));

        let is_absent = !absent.as_os_str().is_empty();
        match (self.list, purpose) {
            // There is no place to mount on in a directory of the host.
            (List::Scratch | List::Keep, _) if is_absent && sight.sees(&mount.path) => {
                return Ok(());
            }
            (List::Scratch | List::Caches, _) if sight.is_planned_writable(&mount.path) => {
                return Ok(());
            }
            (List::Read, _) if !protects_or_shows(sight, &mount.path) => return Ok(()),
            (List::Keep, Purpose::Work(work)) => {
                let name = Digest::of(mount.path.as_os_str().as_bytes()).hex();
                mount.source = Some(made(&work.build_dir.join("kept").join(name))?);
                mount.kind = MountKind::Write;
            }
            (List::Caches, _) => mount.or_read = true,
            (List::Write, _) => mount.create = is_made,
            _ => {}
        }
        sight.add(mount);
        Ok(())
    }

    /// The mounts for the path or, if it may be absent, for the part of it that exists, and the rest.
    fn follow(&self, may_be_absent: bool, sight: &Sight) -> Result<Option<(Vec<Mount>, PathBuf)>> {
        for start in self.path.ancestors().take(if may_be_absent { usize::MAX } else { 1 }) {
            if let Some(mounts) =
                grant::mounts(self.list.kind(), start, self.why, sight.untrusted())?
            {
                let rest = self.path.strip_prefix(start).map(path::RelativePath::new);
                return Ok(rest
                    .ok()
                    .and_then(Result::ok)
                    .map(|rest| (mounts, rest.as_path().into())));
            }
            if start.is_symlink() {
                break;
            }
        }
        Ok(None)
    }
}

/// Whether a read-only mount changes anything: it shows a path, or protects a part of a writable one.
fn protects_or_shows(sight: &Sight, real: &Path) -> bool {
    let in_writable = |dir: &Path| sight.kind_at(dir) == MountKind::Write;
    !sight.sees(real) || (in_writable(real) && real.parent().is_some_and(in_writable))
}

/// Makes a directory in sb's cache, and gives its real path.
fn made(dir: &Path) -> Result<PathBuf> {
    if let Some(chain) = Chain::follow(dir)? {
        return Ok(chain.real);
    }
    store::make_private_dir(dir)?;
    dir.canonicalize().at("resolve", dir)
}

/// The path itself or, if its last segment ends in `*`, the entries that start so.
pub(super) fn matching(path: PathBuf) -> Vec<PathBuf> {
    let start = path.file_name().map(OsStr::as_bytes).and_then(|name| name.strip_suffix(b"*"));
    let (Some(start), Some(dir)) = (start, path.parent()) else { return vec![path] };
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_name().as_bytes().starts_with(start));
    entries.map(|entry| entry.path()).collect()
}
