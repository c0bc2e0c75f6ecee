//! A view checked against the disk, in the terms of a driver: what to mount, in order, where every
//! mount point either exists or lies in memory.

mod placer;
mod split;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sb_shared::{Result, store};

use self::placer::Placer;
use super::{Root, View, disk};
use crate::plan::Mount;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// Parents before children. Unless the root is an image the first is `/`: a `Bind`, or `Sealed`
    /// with a mount for each of its entries where the system lacks a mount point.
    pub(crate) entries: Vec<Entry>,
    /// Empty directories to make on the host first.
    host_directories: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
    pub(crate) is_directory: bool,
    /// The mount above is the sandbox's own (not a `Bind`), so the driver makes the mount point.
    pub(crate) in_memory: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Bind {
        source: PathBuf,
        writable: bool,
    },
    /// Always a directory.
    Overlay {
        source: PathBuf,
    },
    Copy {
        source: PathBuf,
    },
    Scratch {
        size_bytes: Option<u64>,
        noexec: bool,
    },
    /// An empty directory or file, read-only once the mounts below it are made.
    Sealed,
    /// Always `in_memory`, or in an image.
    Link {
        target: PathBuf,
    },
    Proc,
    Devices,
}

impl Layout {
    /// For entries whose mount points all exist, or lie in memory.
    pub(crate) fn of_entries(entries: Vec<Entry>) -> Self {
        Self { entries, host_directories: Vec::new() }
    }

    pub(crate) fn of(view: &View) -> Result<Self> {
        // One that came to exist during the run would be in sight. If it cannot be made now, it will not be.
        for dir in &view.exposed {
            let _ = store::make_private_dir(dir);
        }
        let mut wanted =
            view.mounts.iter().filter(|mount| mount.create).filter_map(Mount::host_path);
        wanted.try_for_each(|dir| disk::make_directory(dir, 0o700))?;
        let in_image = view.root == Root::Image;
        let none = BTreeMap::new();
        let first = Placer::new(in_image, &none).place_all(&view.mounts)?;
        if first.wanted_splits.is_empty() {
            return Ok(first.layout);
        }
        let mounts = split::apply(&view.mounts, &first.wanted_splits)?;
        Ok(Placer::new(in_image, &first.wanted_splits).place_all(&mounts)?.layout)
    }

    pub(crate) fn make_host_directories(&self) -> Result<()> {
        self.host_directories.iter().try_for_each(|dir| disk::make_directory(dir, 0o777))
    }
}

impl Entry {
    /// The permissions of a directory in memory: the usual ones for the temporary directories.
    pub(crate) fn mode(&self) -> u32 {
        let is_shared =
            ["/tmp", "/var/tmp", "/dev/shm"].iter().any(|dir| self.path == Path::new(dir));
        if is_shared { 0o1777 } else { 0o755 }
    }
}
