//! What a worktree and component keep from run to run: `TMPDIR` and the build directory.

use std::path::{Path, PathBuf};

use sb_runtime::plan::{Mount, MountKind};
use sb_shared::path::RelativePath;
use sb_shared::{Result, store};

use crate::cache::{self, Cache, Key, Name};

pub(super) const TMPDIR: &str = "/tmp/work";

pub(super) struct Lasting {
    name: Name,
    dir: PathBuf,
}

impl Lasting {
    /// Only says where it all will be.
    pub(super) fn of(worktree: &Path, cache: &Cache, component: &RelativePath) -> Self {
        let name = Key::of_worktree("work", worktree).with(component.as_bytes()).finish();
        Self { dir: cache.path(&name), name }
    }

    pub(super) fn tmpdir(&self) -> Mount {
        let why = "TMPDIR, which this worktree and component keep from run to run";
        Mount::new(MountKind::Write, TMPDIR, why).with_source(self.dir.join("tmp"))
    }

    pub(super) fn empty_file(&self) -> PathBuf {
        self.dir.join("empty")
    }

    /// Makes the entries, and gives the build directory for the `sources` in sight. With other
    /// sources it is another: cargo, which goes by times, would take what it built from a stand-in
    /// for the real crate, and what was built from source that is now hidden would show it.
    pub(super) fn make(&self, cache: &Cache, sources: &[PathBuf]) -> Result<PathBuf> {
        cache.entry(&self.name, |entry| {
            store::make_private_dir(&entry.join("tmp"))?;
            cache::write(&entry.join("empty"), "")
        })?;
        let key = sources.iter().fold(Key::of_worktree("build", &self.dir), Key::with_path);
        Ok(cache.entry(&key.finish(), |_| Ok(()))?.join("tools"))
    }
}
