//! Look-ups in a plan's own mounts.

use std::path::Path;

use sb_runtime::plan::{Mount, MountKind, Plan};

use crate::cache::Key;

/// What a command finds in place of one of the host's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Itself,
    /// A stand-in.
    Empty,
    Nothing,
}

impl Seen {
    pub(crate) fn through(mount: &Mount) -> Self {
        match (mount.kind, &mount.source) {
            (MountKind::Hide | MountKind::Scratch, _) => Self::Nothing,
            (MountKind::Link, _) | (_, None) => Self::Itself,
            (_, Some(_)) => Self::Empty,
        }
    }
}

/// Mounts sorted by path, as [`Plan::add`] leaves them.
#[derive(Clone, Copy)]
pub(crate) struct Sight<'a>(&'a [Mount]);

impl<'a> Sight<'a> {
    pub(crate) fn of(plan: &'a Plan) -> Self {
        Self(&plan.mounts)
    }

    pub(crate) fn exactly_at(&self, path: &Path) -> Option<&'a Mount> {
        let index = self.0.binary_search_by(|mount| mount.path.as_path().cmp(path));
        index.ok().map(|index| &self.0[index])
    }

    /// The mount that decides at a path, unless the base does.
    pub(crate) fn at(&self, path: &Path) -> Option<&'a Mount> {
        path.ancestors().find_map(|above| self.exactly_at(above))
    }

    /// The mounts at and below a path.
    pub(crate) fn within(&self, dir: &Path) -> &'a [Mount] {
        let rest = &self.0[self.0.partition_point(|mount| mount.path.as_path() < dir)..];
        &rest[..rest.partition_point(|mount| mount.path.starts_with(dir))]
    }

    /// What becomes of a file that HEAD has, whatever is in its place now.
    pub(crate) fn of_tracked(&self, file: &Path) -> Seen {
        let mount = self.at(file).filter(|mount| mount.source.is_none() || mount.path == file);
        mount.map_or(Seen::Nothing, Seen::through)
    }

    pub(crate) fn shows_any_of(&self, path: &Path) -> bool {
        self.of_tracked(path) == Seen::Itself
            || self.within(path).iter().any(|mount| Seen::through(mount) == Seen::Itself)
    }

    /// Adds to a key all that the git view depends on in a worktree.
    pub(crate) fn describe(&self, worktree: &Path, key: Key) -> Key {
        self.within(worktree).iter().fold(key, |key, mount| {
            let relative = &mount.path.as_os_str().as_encoded_bytes()[worktree.as_os_str().len()..];
            key.with(relative).with([mount.kind as u8, u8::from(mount.source.is_some())])
        })
    }
}
