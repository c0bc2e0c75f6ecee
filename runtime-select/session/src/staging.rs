//! A session's folder in sb's cache: its staged files, and the lock that `up` and `down` take.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use sb_engine::Dialect;
use sb_shared::store::{self, Lock};
use sb_shared::{IoContext, Result};

use crate::{Bind, Id};

/// A file's place in the container, and what it holds.
#[derive(Debug)]
pub(crate) struct Content {
    pub target: PathBuf,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// The folder, locked. It goes when it is dropped empty.
pub(crate) struct Staging {
    dir: PathBuf,
    _lock: Lock,
}

fn parent(dialect: Dialect) -> Result<PathBuf> {
    Ok(store::cache_dir()?.join("sessions").join(dialect.name()))
}

impl Staging {
    pub(crate) fn lock(dialect: Dialect, id: &Id) -> Result<Self> {
        let parent = parent(dialect)?;
        store::make_private_dir(&parent)?;
        let dir = parent.join(id.to_string());
        loop {
            // The last holder may remove the folder at any point, even while it is being made.
            match fs::create_dir(&dir) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => made.at("create", &dir)?,
            }
            if let Some(lock) = Lock::exclusive(&dir)? {
                return Ok(Self { dir, _lock: lock });
            }
        }
    }

    /// The sessions that have a folder, of which a crash may have left nothing else.
    pub(crate) fn ids(dialect: Dialect) -> Vec<Id> {
        let entries = parent(dialect).ok().and_then(|dir| dir.read_dir().ok());
        let entries = entries.into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Puts each file in a numbered folder, in place of any earlier ones.
    pub(crate) fn stage(&self, contents: &[Content]) -> Result<Vec<Bind>> {
        self.clear()?;
        let stage = |(index, content): (usize, &Content)| {
            let folder = self.dir.join(index.to_string());
            store::make_private_dir(&folder)?;
            let source = folder.join(content.target.file_name().unwrap_or_default());
            fs::write(&source, &content.bytes).at("write", &source)?;
            let mode = PermissionsExt::from_mode(if content.executable { 0o555 } else { 0o444 });
            fs::set_permissions(&source, mode).at("write", &source)?;
            Ok(Bind { source, target: content.target.clone(), read_only: true })
        };
        contents.iter().enumerate().map(stage).collect()
    }

    pub(crate) fn clear(&self) -> Result<()> {
        let mut entries = self.dir.read_dir().at("list", &self.dir)?;
        entries.try_for_each(|entry| store::remove_tree(&entry.at("list", &self.dir)?.path()))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // This fails for a folder that holds staged files, which is meant to stay.
        let _ = fs::remove_dir(&self.dir);
    }
}
