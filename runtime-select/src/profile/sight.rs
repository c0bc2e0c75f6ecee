//! What a sandbox sees so far, what it could write, and what profiles add to that.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use sb_shared::{Result, path, store};

use super::{Purpose, Request};
use crate::View;
use crate::grant::Chain;
use crate::plan::{Mount, MountKind, Plan};

/// A plan that is being added to.
pub(super) struct Sight<'a> {
    plan: &'a Plan,
    planned: Vec<&'a Mount>,
    base: View,
    untrusted: Vec<PathBuf>,
    /// The repository's other trees, which an envelope hides whether or not its plan says so yet.
    other_trees: Vec<PathBuf>,
    added: Additions,
}

/// What profiles and programs add to a plan.
#[derive(Default)]
pub(super) struct Additions {
    mounts: BTreeMap<PathBuf, Mount>,
    pass: Vec<String>,
    set: BTreeMap<String, OsString>,
    hosts: Vec<String>,
}

impl<'a> Sight<'a> {
    pub(super) fn new(plan: &'a Plan, request: &Request) -> Result<Self> {
        let mut planned: Vec<_> = plan.mounts.iter().collect();
        planned.sort_by(|a, b| a.path.cmp(&b.path));
        let base = View::of(&Plan::new("/"))?;

        let writable = plan.mounts.iter().filter(|mount| mount.kind == MountKind::Write);
        let mut untrusted = request.untrusted.to_vec();
        untrusted.extend(writable.filter_map(Mount::host_path).map(Path::to_owned));
        untrusted.extend(store::cache_dir().ok().and_then(|dir| dir.canonicalize().ok()));
        let mut other_trees = Vec::new();
        match request.purpose {
            Purpose::Work(work) => {
                other_trees.extend(work.main_tree.map(Path::to_owned));
                other_trees.extend_from_slice(request.untrusted);
                untrusted.extend(other_trees.iter().cloned().chain([work.worktree.to_owned()]));
            }
            Purpose::Check { tree } => {
                untrusted.extend(relocated(plan).chain([tree]).map(Path::to_owned));
            }
            Purpose::Command if base.home().starts_with(&plan.cwd) => {}
            // A plan may start in a worktree of which this run writes only a part.
            Purpose::Command => untrusted.push(plan.cwd.clone()),
        }
        Ok(Self { plan, planned, base, untrusted, other_trees, added: Additions::default() })
    }

    pub(super) fn plan(&self) -> &'a Plan {
        self.plan
    }

    /// The trees that a sandbox could write.
    pub(super) fn untrusted(&self) -> &[PathBuf] {
        &self.untrusted
    }

    pub(super) fn distrust(&mut self, tree: PathBuf) {
        self.untrusted.push(tree);
    }

    pub(super) fn is_untrusted(&self, real: &Path) -> bool {
        self.untrusted.iter().any(|tree| real.starts_with(tree))
    }

    /// Whether a sandbox could have made one of the chain's links.
    pub(super) fn is_planted(&self, chain: &Chain) -> bool {
        chain.links.iter().any(|(link, _)| self.is_untrusted(link))
    }

    /// The kind of the mount that decides what is at a real path.
    pub(super) fn kind_at(&self, real: &Path) -> MountKind {
        self.mount_at(real).map_or(MountKind::Hide, |mount| mount.kind)
    }

    /// Whether the sandbox finds the host's own file at a real path.
    pub(super) fn sees(&self, real: &Path) -> bool {
        self.mount_at(real).is_some_and(|mount| match mount.kind {
            MountKind::Link => mount.path == real,
            _ => mount.host_path() == Some(&mount.path),
        })
    }

    /// Whether the plan itself, not the base, keeps a real path out of sight.
    pub(super) fn is_withheld(&self, real: &Path) -> bool {
        // A sealed home is the base's home in another form.
        let is_planned = |mount: &Mount| {
            self.planned(&mount.path).is_some() && self.based(&mount.path).is_none()
        };
        !self.sees(real) && self.mount_at(real).is_none_or(is_planned)
    }

    /// Whether the plan shows a real path of the host at another place.
    pub(super) fn is_relocated(&self, real: &Path) -> bool {
        self.is_untrusted(real) && relocated(self.plan).any(|source| real.starts_with(source))
    }

    /// The host's path for one inside the sandbox, if the plan mounts it from elsewhere.
    pub(super) fn source_of(&self, inside: &Path) -> Option<PathBuf> {
        let mount = self.mount_at(inside).filter(|mount| mount.source.is_some())?;
        Some(mount.host_path()?.iter().chain(inside.strip_prefix(&mount.path).ok()?).collect())
    }

    /// Whether the plan itself makes a real path writable.
    pub(super) fn is_planned_writable(&self, real: &Path) -> bool {
        let nearest = real.ancestors().find_map(|dir| self.planned(dir));
        nearest.is_some_and(|mount| mount.kind == MountKind::Write)
    }

    /// `None` means that the path lies in another tree of the repository.
    fn mount_at(&self, real: &Path) -> Option<&Mount> {
        for dir in real.ancestors() {
            let own = self.planned(dir).or_else(|| self.added.mounts.get(dir));
            if own.is_some() || self.other_trees.iter().any(|tree| tree == dir) {
                return own;
            }
            if let Some(mount) = self.based(dir) {
                return Some(mount);
            }
        }
        None
    }

    fn planned(&self, path: &Path) -> Option<&Mount> {
        let index = self.planned.binary_search_by(|mount| mount.path.as_path().cmp(path)).ok()?;
        self.planned.get(index).copied()
    }

    fn based(&self, path: &Path) -> Option<&Mount> {
        self.base.mounts().iter().find(|mount| mount.path == path)
    }

    /// Adds a mount in place of an earlier addition, but never of the plan's own.
    pub(super) fn add(&mut self, mount: Mount) {
        let is_there = mount.kind == MountKind::Link && self.sees(&mount.path);
        if !is_there && self.planned(&mount.path).is_none() {
            self.added.mounts.insert(mount.path.clone(), mount);
        }
    }

    /// Adds the links of a chain that are not in sight.
    pub(super) fn add_links(&mut self, chain: &Chain, why: &str) {
        let mounts = chain.mounts(MountKind::Read, why).into_iter();
        mounts.filter(|mount| mount.kind == MountKind::Link).for_each(|link| self.add(link));
    }

    /// Shows a real path read-only, unless it is in sight already.
    pub(super) fn show(&mut self, real: &Path, why: &str) {
        if !self.sees(real) {
            self.add(Mount::new(MountKind::Read, real, why));
        }
    }

    pub(super) fn pass(&mut self, name: &str) {
        self.added.set.remove(name);
        self.added.pass.push(name.to_owned());
    }

    /// Sets a variable, unless the plan names it.
    pub(super) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        let env = &self.plan.env;
        if !env.set.contains_key(name) && !env.pass.iter().any(|passed| passed == name) {
            self.added.set.insert(name.to_owned(), value.as_ref().to_owned());
        }
    }

    /// The `PATH` that the command will have.
    pub(super) fn search_path(&self) -> Option<OsString> {
        let planned = self.plan.env.set.get("PATH").map(|value| path::from_text(value).into());
        planned.or_else(|| self.added.set.get("PATH").cloned()).or_else(|| std::env::var_os("PATH"))
    }

    pub(super) fn allow_hosts(&mut self, hosts: &[String]) {
        self.added.hosts.extend_from_slice(hosts);
    }

    /// Without the links and read-only mounts that a later, wider one has made needless.
    pub(super) fn into_additions(mut self) -> Additions {
        let is_needless = |mount: &&Mount| {
            let in_read_only = |dir: &Path| self.sees(dir) && self.kind_at(dir) == MountKind::Read;
            matches!(mount.kind, MountKind::Link | MountKind::Read)
                && mount.path.parent().is_some_and(in_read_only)
        };
        let needless = self.added.mounts.values().filter(is_needless);
        for path in needless.map(|mount| mount.path.clone()).collect::<Vec<_>>() {
            self.added.mounts.remove(&path);
        }
        self.added
    }
}

/// The host's directories that a plan shows at another place.
fn relocated(plan: &Plan) -> impl Iterator<Item = &Path> {
    plan.mounts.iter().filter_map(|mount| mount.host_path().filter(|source| *source != mount.path))
}

impl Additions {
    pub(super) fn add_to(self, plan: &mut Plan) {
        if !self.mounts.is_empty() {
            plan.add(self.mounts.into_values());
        }
        for name in self.pass {
            if !plan.env.set.contains_key(&name) {
                plan.env.pass(&name);
            }
        }
        for (name, value) in self.set {
            plan.env.set(&name, value);
        }
        for host in self.hosts {
            if !plan.network.allow_hosts.contains(&host) {
                plan.network.allow_hosts.push(host);
            }
        }
    }
}
