//! The directories that sandboxes mount. Each is built once a request, appears whole, and is never
//! written to.

use std::fs;
use std::path::{Path, PathBuf};

use sb_shared::path::RelativePath;
use sb_shared::{IoContext, Result, output, store};

use super::{Borrowed, Entry, Objects};

/// Trees are not synced to disk, so only those of this boot are known to be whole.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const MARKER: &str = "boot";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Content<'a> {
    Patched,
    /// The base, with one file of the patched tree.
    BaseWith(&'a RelativePath, &'a Entry),
}

/// A request's trees. A container that outlives a crash mounts one of them, so their paths depend on
/// the request alone, and dropping this leaves them.
#[derive(Debug)]
pub(crate) struct Trees<'a> {
    dir: PathBuf,
    objects: &'a Objects,
    borrowed: &'a Borrowed,
}

impl<'a> Trees<'a> {
    /// With `resume`, the trees of a crashed run are kept.
    pub(crate) fn open(
        dir: &Path,
        resume: bool,
        objects: &'a Objects,
        borrowed: &'a Borrowed,
    ) -> Result<Self> {
        let boot = fs::read(BOOT_ID).unwrap_or_default();
        let marker = dir.join(MARKER);
        if !resume || !fs::read(&marker).is_ok_and(|marked| marked == boot) {
            remove_trees(dir)?;
            store::make_private_dir(dir)?;
            fs::write(&marker, boot).at("write", &marker)?;
        }
        Ok(Self { dir: dir.canonicalize().at("open", dir)?, objects, borrowed })
    }

    /// The patched tree is every step's; a base is one step's own.
    pub(crate) fn for_step(&self, step: &str, content: Content<'_>) -> Result<PathBuf> {
        let tree =
            self.dir.join(if matches!(content, Content::Patched) { "patched" } else { step });
        if !tree.exists() {
            let partial = self.dir.join("partial");
            store::remove_tree(&partial)?;
            fs::create_dir(&partial).at("create", &partial)?;
            self.objects.check_out(content, &partial)?;
            self.borrowed.make_mount_points(&partial)?;
            fs::rename(&partial, &tree).at("create", &tree)?;
        }
        Ok(tree)
    }

    /// Removes the tree that a step had to itself, once it has its receipt.
    pub(crate) fn discard(&self, step: &str) -> Result<()> {
        store::remove_tree(&self.dir.join(step))
    }

    pub(crate) fn discard_all(&self) {
        if let Err(left) = remove_trees(&self.dir) {
            output::warn(left);
        }
    }
}

/// Without its marker, what an interrupted removal leaves is never taken for whole.
pub(crate) fn remove_trees(dir: &Path) -> Result<()> {
    // If this fails, so does the removal of the rest, which says why.
    let _ = fs::remove_file(dir.join(MARKER));
    store::remove_tree(dir)
}
