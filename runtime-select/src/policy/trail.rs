//! The way to a file: every link that is followed, and where it ends. Whoever can change one of them
//! decides what the path means.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;
use sb_shared::{IoContext, Result};

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

pub(crate) struct Trail {
    /// Each link's own real path.
    pub links: Vec<PathBuf>,
    /// Where the file is, or would be made.
    pub real: PathBuf,
    /// False too where this process may not look, for then no sandbox of its own can.
    pub exists: bool,
}

impl Trail {
    /// Follows an absolute path.
    pub(crate) fn of(file: &Path) -> Result<Self> {
        let mut trail = Self { links: Vec::new(), real: PathBuf::new(), exists: true };
        trail.follow(file).at("resolve", file)?;
        Ok(trail)
    }

    /// Whether the file, or a link on the way to it, is `dir` or lies in it.
    pub(crate) fn passes_through(&self, dir: &Path) -> bool {
        self.links.iter().chain([&self.real]).any(|step| step.starts_with(dir))
    }

    fn follow(&mut self, way: &Path) -> std::io::Result<()> {
        for component in way.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.real.pop()),
                Component::Normal(name) => {
                    self.real.push(name);
                    self.follow_link()?;
                }
                root => self.real.push(root),
            }
        }
        Ok(())
    }

    fn follow_link(&mut self) -> std::io::Result<()> {
        match self.real.read_link() {
            Ok(_) if self.links.len() == MAX_LINKS => Err(Errno::LOOP.into()),
            Ok(target) => {
                self.links.push(self.real.clone());
                self.real.pop();
                self.follow(&target)
            }
            Err(cause) => {
                self.exists = match cause.kind() {
                    ErrorKind::InvalidInput => true,
                    ErrorKind::NotFound | ErrorKind::NotADirectory => false,
                    ErrorKind::PermissionDenied => false,
                    _ => return Err(cause),
                };
                Ok(())
            }
        }
    }
}
