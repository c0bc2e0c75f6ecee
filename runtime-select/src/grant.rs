//! Turns a path that someone named into mounts: its real path, and the links that lead there.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use sb_shared::{Error, IoContext, Result, path};

use crate::plan::{Mount, MountKind};

/// The kernel's own limit on the links in one path.
const MAX_LINKS: usize = 40;

/// Where a path leads, and by which links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// The real path of each link on the way, with what it says.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub real: PathBuf,
}

impl Chain {
    /// Follows an absolute path. `None` means that it leads nowhere.
    pub fn follow(path: &Path) -> Result<Option<Self>> {
        if let Some(exists) = path::exists_without_links(path) {
            return Ok(exists.then(|| Self { links: Vec::new(), real: path::normalize(path) }));
        }
        let mut chain = Self { links: Vec::new(), real: PathBuf::from("/") };
        let on_disk = |path: &Path| match path.read_link() {
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(None),
            read => read.map(Some),
        };
        match chain.walk(path, &on_disk) {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            walked => walked.at("examine", path).map(|()| Some(chain)),
        }
    }

    /// Goes on along `path`. `link_at` gives what the link at a real path says, if one is there.
    pub fn walk(
        &mut self,
        path: &Path,
        link_at: &impl Fn(&Path) -> io::Result<Option<PathBuf>>,
    ) -> io::Result<()> {
        for component in path.components() {
            match component {
                Component::CurDir | Component::Prefix(_) => {}
                Component::RootDir => self.real = PathBuf::from("/"),
                Component::ParentDir => drop(self.real.pop()),
                Component::Normal(name) => {
                    let next = self.real.join(name);
                    match link_at(&next)? {
                        Some(_) if self.links.len() == MAX_LINKS => return Err(Errno::LOOP.into()),
                        Some(target) => {
                            self.links.push((next, target.clone()));
                            self.walk(&target, link_at)?;
                        }
                        None => self.real = next,
                    }
                }
            }
        }
        Ok(())
    }

    /// A `link` for each link, and a mount of `kind` at the end.
    pub fn mounts(&self, kind: MountKind, why: &str) -> Vec<Mount> {
        let mut mounts = self.link_mounts(why);
        mounts.push(Mount::new(kind, &self.real, why));
        mounts
    }

    pub(crate) fn link_mounts(&self, why: &str) -> Vec<Mount> {
        let links = self.links.iter();
        links
            .map(|(link, target)| Mount::new(MountKind::Link, link, why).with_source(target))
            .collect()
    }
}

/// The mounts that show the absolute `path`, or `None` if nothing is there.
///
/// `untrusted` holds the real paths of the trees that a sandbox could write. A path that goes through
/// a link in one of them is refused: an agent could have aimed the link anywhere.
pub fn mounts(
    kind: MountKind,
    path: &Path,
    why: &str,
    untrusted: &[PathBuf],
) -> Result<Option<Vec<Mount>>> {
    let Some(chain) = Chain::follow(path)? else { return Ok(None) };
    let planted =
        chain.links.iter().find(|(link, _)| untrusted.iter().any(|tree| link.starts_with(tree)));
    if let Some((link, _)) = planted {
        let (link, real) = (path::text(link), path::text(&chain.real));
        let message = format!(
            "{why}: {link} is a link that a sandbox could have made, and it leads to {real}"
        );
        return Err(Error::invalid(message)
            .with_hint(format!("if that is what you mean, name {real} itself")));
    }
    Ok(Some(chain.mounts(kind, why)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_link_comes_back_with_its_chain_unless_a_sandbox_could_have_made_it() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("real/inner")).unwrap();
        symlink("real", root.join("middle")).unwrap();
        symlink(root.join("middle/inner"), root.join("start")).unwrap();
        let grant = |name: &str, untrusted: &[PathBuf]| {
            mounts(MountKind::Read, &root.join(name), "", untrusted)
        };

        let found = grant("start", &[]).unwrap().unwrap();
        let paths: Vec<_> =
            found.iter().map(|mount| mount.path.strip_prefix(&root).unwrap()).collect();
        assert_eq!(paths, ["start", "middle", "real/inner"].map(Path::new));
        assert_eq!(grant("absent", &[]).unwrap(), None);
        assert!(grant("start", std::slice::from_ref(&root)).is_err());
    }
}
