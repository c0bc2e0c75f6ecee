//! Where the caller's own cgroups are, and under which of them a sandbox's may be made.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::systemd;
use crate::plan::Limit;

/// Where a limit's cgroup goes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    V1(PathBuf),
    V2(PathBuf),
    Systemd,
}

/// The kernel's `mountinfo` and `cgroup` files of a process.
pub(super) struct Hierarchies {
    mounts: String,
    memberships: String,
}

pub(super) fn controller(limit: Limit) -> &'static str {
    match limit {
        Limit::Memory => "memory",
        Limit::Pids => "pids",
        Limit::Cpus => "cpu",
    }
}

/// Whether one of a cgroup's files has a word.
pub(super) fn lists(file: &Path, word: &str) -> bool {
    text(file).split_whitespace().any(|listed| listed == word)
}

fn text(file: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

impl Hierarchies {
    pub(super) fn read() -> Self {
        Self::of("self")
    }

    pub(super) fn of(process: impl std::fmt::Display) -> Self {
        Self {
            mounts: text("/proc/self/mountinfo"),
            memberships: text(format!("/proc/{process}/cgroup")),
        }
    }

    pub(super) fn place(&self, limit: Limit) -> Option<Place> {
        let controller = controller(limit);
        if let Some(own) = self.directory(controller) {
            let is_complete = limit != Limit::Cpus || own.join("cpu.cfs_quota_us").exists();
            return (is_complete && is_writable(&own)).then_some(Place::V1(own));
        }
        let own = self.unified()?;
        // Under systemd, a cgroup that is merely writable is still systemd's to manage.
        if systemd::is_running() && !systemd::is_delegated(&own) {
            return systemd::offers(controller).then_some(Place::Systemd);
        }
        let can_hold = |dir: &Path| is_writable(dir) && is_writable(&dir.join("cgroup.procs"));
        // A cgroup with processes cannot have limited children. But beside one that has no limits of
        // its own is as good as inside it.
        let beside = own.parent().filter(|parent| {
            lists(&parent.join("cgroup.subtree_control"), controller)
                && can_hold(parent)
                && is_unlimited(&own)
        });
        let inside = Some(own.as_path())
            .filter(|own| lists(&own.join("cgroup.controllers"), controller) && can_hold(own));
        beside.or(inside).map(|dir| Place::V2(dir.to_owned()))
    }

    /// The process's cgroup in the v2 hierarchy.
    pub(super) fn unified(&self) -> Option<PathBuf> {
        self.directory("")
    }

    /// The process's cgroup for a v1 controller, or for v2, whose list of controllers is empty.
    fn directory(&self, controller: &str) -> Option<PathBuf> {
        let has = |list: &str| list.split(',').any(|listed| listed == controller);
        let own = self.memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            has(controllers).then_some(Path::new(path))
        })?;
        self.mounts.lines().rev().find_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let (mut mount, mut filesystem) = (mount.split(' '), filesystem.split(' '));
            let (root, point) = (mount.nth(3)?, mount.next()?);
            let fits = match filesystem.next()? {
                "cgroup2" => controller.is_empty(),
                "cgroup" => has(filesystem.nth(1)?),
                _ => false,
            };
            // A cgroup outside the caller's cgroup namespace shows with `..` in its path.
            let below =
                own.strip_prefix(root).ok().filter(|below| fits && !below.starts_with(".."))?;
            Some(Path::new(point).join(below).components().collect())
        })
    }
}

fn is_writable(path: &Path) -> bool {
    access(path, Access::WRITE_OK).is_ok()
}

fn is_unlimited(cgroup: &Path) -> bool {
    ["memory.max", "memory.high", "pids.max", "cpu.max"].iter().all(|name| {
        let value = text(cgroup.join(name));
        value.is_empty() || value.starts_with("max")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_is_found_through_the_mount_that_shows_it() {
        let hierarchies = Hierarchies {
            mounts: "1 0 0:1 /pod /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                     2 0 0:2 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
                     3 0 0:3 / /cg/unified rw shared:1 - cgroup2 cgroup2 rw\n"
                .into(),
            memberships: "2:cpuset:/\n1:cpu,cpuacct:/pod/a\n0::/b:c\n".into(),
        };
        assert_eq!(hierarchies.directory("cpu"), Some("/cg/cpu/a".into()));
        assert_eq!(hierarchies.unified(), Some("/cg/unified/b:c".into()));
        assert_eq!(hierarchies.directory("memory"), None);
    }
}
