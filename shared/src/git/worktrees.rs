//! The linked worktrees that a repository has registered.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repository;
use crate::input::read_plain;
use crate::{IoContext, Result};

impl Repository {
    /// The real path of every linked worktree that still exists, this one included, sorted.
    pub fn linked_worktrees(&self) -> Result<Vec<PathBuf>> {
        let registry = self.common_dir.join("worktrees");
        let entries = match registry.read_dir() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listed => listed.at("list", &registry)?,
        };
        let mut trees = Vec::new();
        for entry in entries {
            trees.extend(tree_of(&entry.at("list", &registry)?.path()));
        }
        trees.sort();
        Ok(trees)
    }

    /// The real path that the repository has on record for this linked worktree.
    pub fn registered_tree(&self) -> Option<PathBuf> {
        tree_of(&self.git_dir)
    }
}

fn tree_of(git_dir: &Path) -> Option<PathBuf> {
    let record = read_plain(&git_dir.join("gitdir"))?;
    let pointer = git_dir.join(OsStr::from_bytes(record.strip_suffix(b"\n").unwrap_or(&record)));
    pointer.parent()?.canonicalize().ok()
}
