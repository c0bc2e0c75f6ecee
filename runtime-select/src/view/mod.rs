//! What a sandbox sees: a plan's mounts on top of the base. [`Layout`] is the same, ready to mount.

mod base;
pub(crate) mod disk;
mod layout;
#[cfg(test)]
mod tests;
mod validate;

use std::path::{Path, PathBuf};

use sb_shared::{Error, Result, path};

use self::base::Host;
pub(crate) use self::base::{Root, TMPDIR};
pub(crate) use self::layout::{Content, Entry, Layout};
use crate::grant::Chain;
use crate::plan::{Mount, MountKind, Plan};

/// Every mount of a sandbox, sorted by path. The first is `/`.
#[derive(Clone, Debug)]
pub struct View {
    mounts: Vec<Mount>,
    root: Root,
    home: PathBuf,
    /// sb's own directories that would be in sight if they were not hidden by name.
    exposed: Vec<PathBuf>,
}

impl View {
    /// A plan's view of this host.
    pub fn of(plan: &Plan) -> Result<Self> {
        Self::over(Root::Host, plan)
    }

    pub(crate) fn over(root: Root, plan: &Plan) -> Result<Self> {
        Self::compose(&Host::read(), root, plan)
    }

    fn compose(host: &Host, root: Root, plan: &Plan) -> Result<Self> {
        let own = validate::mounts(plan)?;
        let mut all = Plan { mounts: host.base(&root, plan), ..Plan::new("/") };
        all.add(own);
        let mut view =
            Self { mounts: all.mounts, root, home: host.home.clone(), exposed: Vec::new() };
        if let Some(state) = &host.state_dir {
            view.keep_out_of(state)?;
            view.conceal(state, "sb's state");
        }
        if let Some(cache) = &host.cache_dir {
            view.conceal(cache, "sb's cache");
        }
        Ok(view)
    }

    /// The mount that decides what is at a real, absolute path.
    pub fn at(&self, path: &Path) -> &Mount {
        let found = path.ancestors().find_map(|above| self.position(above).ok());
        &self.mounts[found.unwrap_or(0)]
    }

    pub fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    pub(crate) fn has_hosts_root(&self) -> bool {
        self.root == Root::Host
    }

    /// Where the sandbox's home is.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Whether a path of the host's, links and all, leads to the same thing inside.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        let shown = |path: &Path| {
            let mount = self.at(path);
            let is_hosts = mount.path != Path::new("/") || self.root == Root::Host;
            mount.kind == MountKind::Link || (is_hosts && mount.host_path() == Some(&mount.path))
        };
        let chain = Chain::follow(path).ok().flatten().filter(|_| path.is_absolute());
        chain.is_some_and(|chain| {
            shown(&chain.real) && chain.links.iter().all(|(link, _)| shown(link))
        })
    }

    fn position(&self, path: &Path) -> Result<usize, usize> {
        self.mounts.binary_search_by(|mount| mount.path.as_path().cmp(path))
    }

    /// Each mount through which the host's `dir` shows, with the path at which it does.
    fn sightings<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = (&'a Mount, PathBuf)> {
        let skip_root = usize::from(self.root == Root::Image);
        let is_hosts =
            |mount: &&Mount| !["/dev", "/proc"].iter().any(|own| mount.path.as_os_str() == *own);
        self.mounts[skip_root..].iter().filter(is_hosts).filter_map(move |mount| {
            let inside = disk::join(&mount.path, dir.strip_prefix(mount.host_path()?).ok()?);
            (self.at(&inside).path == mount.path).then_some((mount, inside))
        })
    }

    /// Refuses a view that could change the state directory, or that asks for a part of it.
    fn keep_out_of(&self, state: &Path) -> Result<()> {
        let asks = self
            .mounts
            .iter()
            .find(|mount| mount.host_path().is_some_and(|source| source.starts_with(state)));
        let holds = self
            .sightings(state)
            .map(|(mount, _)| mount)
            .find(|mount| mount.kind == MountKind::Write);
        let (mount, relation) = match (asks, holds) {
            (Some(mount), _) => (mount, "would be in sight at"),
            (None, Some(mount)) => (mount, "lies in the writable mount"),
            (None, None) => return Ok(()),
        };
        let (state, mount) = (path::text(state), path::text(&mount.path));
        Err(Error::unavailable(format!("the state directory {state} {relation} {mount}"))
            .with_hint(
                "give the sandbox a narrower directory, or set SB_STATE_DIR to one outside it",
            ))
    }

    fn conceal(&mut self, dir: &Path, why: &str) {
        let places: Vec<PathBuf> = self.sightings(dir).map(|(_, inside)| inside).collect();
        for inside in places {
            if let Err(index) = self.position(&inside) {
                self.mounts.insert(index, Mount::new(MountKind::Hide, inside, why));
                self.exposed.push(dir.to_owned());
            }
        }
    }
}
