//! A mount hides only what is there. This notices what should be hidden and appeared during a run.

use std::path::{Path, PathBuf};

use sb_runtime::View;
use sb_runtime::plan::{MountKind, Plan};
use sb_shared::git::Repository;
use sb_shared::{Result, output, path};

use crate::disk::{Disk, Found};
use crate::sight::Sight;
use crate::site::Site;
use crate::words;
use crate::workspace::Workspace;

pub(crate) struct Watch {
    repository: Repository,
    worktree: PathBuf,
    /// Whether the sandbox sees the host's directories outside the worktree.
    sees_host: bool,
    /// The repository's other trees at the start.
    hidden: Vec<PathBuf>,
    absent_seals: Vec<PathBuf>,
}

impl Watch {
    pub(super) fn begin(
        plan: &Plan,
        site: &Site,
        other_worktrees: Vec<PathBuf>,
        workspace: &Workspace,
        disk: &impl Disk,
        has_foreign_root: bool,
    ) -> Result<Self> {
        let mut hidden = other_worktrees;
        hidden.extend(Some(site.origin().to_owned()).filter(|origin| *origin != site.worktree));
        let mut absent_seals = Vec::new();
        for sealed in workspace.sealed.keys() {
            let path = sealed.under(&site.worktree);
            if disk.find(sealed.as_path())? == Found::Absent && Sight::of(plan).shows_any_of(&path)
            {
                absent_seals.push(path);
            }
        }
        let (repository, worktree) = (site.repository.clone(), site.worktree.clone());
        Ok(Self { repository, worktree, sees_host: !has_foreign_root, hidden, absent_seals })
    }

    pub(crate) fn warn(self) {
        let mut appeared = self.repository.linked_worktrees().unwrap_or_default();
        appeared.retain(|tree| *tree != self.worktree && self.was_in_sight(tree));
        appeared.extend(self.absent_seals.into_iter().filter(|path| path.exists()));
        if !appeared.is_empty() {
            let paths = words::some_of(appeared.iter().map(path::text));
            output::warn(format_args!("not hidden, having appeared during the run: {paths}"));
        }
    }

    fn was_in_sight(&self, tree: &Path) -> bool {
        let trees = self.hidden.iter().chain([&self.worktree]);
        match trees.filter(|around| tree.starts_with(around)).max() {
            Some(nearest) => *nearest == self.worktree,
            None => {
                let is_shown = |base: View| base.at(tree).kind == MountKind::Read;
                self.sees_host && View::of(&Plan::new("/")).map_or(true, is_shown)
            }
        }
    }
}
