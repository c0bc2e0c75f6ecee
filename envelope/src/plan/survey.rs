//! One walk of the writable trees and the fixtures, for `.git` entries and links into hidden source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sb_runtime::grant::Chain;
use sb_runtime::plan::{Mount, MountKind, Plan};
use sb_shared::{Error, Result, path};
use walkdir::WalkDir;

use crate::layout::Task;
use crate::sight::{Seen, Sight};

/// Keeps every `.git` in a writable tree as it is, and refuses a link that the envelope would break.
pub(super) fn survey(plan: &mut Plan, task: Task<'_>, worktree: &Path) -> Result<()> {
    let sight = Sight::of(plan);
    let fixtures = task.workspace.members().filter(|package| package.fixtures);
    let checked: Vec<_> =
        fixtures.map(|it| &it.path).chain([task.component]).map(|it| it.under(worktree)).collect();
    let writable =
        plan.mounts.iter().filter(|it| it.kind == MountKind::Write && it.source.is_none());
    let roots: BTreeSet<&Path> =
        writable.map(|it| &it.path).chain(&checked).map(PathBuf::as_path).collect();

    let mut pins = Vec::new();
    for &root in &roots {
        let found =
            if root.starts_with(worktree) { walk(root, sight, &roots) } else { top_of(root) };
        for entry in found.git_entries {
            if sight.at(&entry).is_some_and(|mount| mount.kind == MountKind::Write) {
                pins.push(pin(entry)?);
            }
        }
        let links = found.links.iter().filter(|link| checked.iter().any(|it| link.starts_with(it)));
        for link in links {
            check_link(link, sight, task, worktree)?;
        }
    }
    plan.add(pins);
    Ok(())
}

#[derive(Default)]
struct Findings {
    git_entries: Vec<PathBuf>,
    links: Vec<PathBuf>,
}

/// A tree outside the worktree may be of any size, so only its own `.git` is looked for.
fn top_of(root: &Path) -> Findings {
    let entry = Some(root.join(".git")).filter(|entry| entry.symlink_metadata().is_ok());
    Findings { git_entries: entry.into_iter().collect(), links: Vec::new() }
}

/// Leaves out `node_modules`, what is out of sight, and the other roots.
fn walk(root: &Path, sight: Sight<'_>, roots: &BTreeSet<&Path>) -> Findings {
    let mounts = sight.within(root).iter();
    let unseen: BTreeSet<&Path> =
        mounts.filter(|it| it.host_path().is_none()).map(|it| &*it.path).collect();
    let mut findings = Findings::default();
    let mut entries = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let (name, kind) = (entry.file_name(), entry.file_type());
        if kind.is_dir()
            && (name == ".git"
                || name == "node_modules"
                || unseen.contains(entry.path())
                || roots.contains(entry.path()))
        {
            entries.skip_current_dir();
        }
        if name == ".git" {
            findings.git_entries.push(entry.into_path());
        } else if kind.is_symlink() {
            findings.links.push(entry.into_path());
        }
    }
    findings
}

fn pin(entry: PathBuf) -> Result<Mount> {
    if entry.is_symlink() {
        return Err(Error::invalid(format!(
            "{} is a symbolic link in a writable tree, where it cannot be protected",
            path::text(&entry)
        ))
        .with_hint("remove it, or put a .git file in its place"));
    }
    Ok(Mount::new(MountKind::Read, entry, "a .git entry in a writable tree"))
}

fn check_link(link: &Path, sight: Sight<'_>, task: Task<'_>, worktree: &Path) -> Result<()> {
    let Ok(Some(Chain { real, .. })) = Chain::follow(link) else { return Ok(()) };
    let (Ok(target), Some(mount)) = (real.strip_prefix(worktree), sight.at(&real)) else {
        return Ok(());
    };
    let is_hidden = mount.kind == MountKind::Hide || Seen::through(mount) == Seen::Empty;
    let is_sealed = task
        .workspace
        .sealed
        .keys()
        .any(|sealed| target.starts_with(sealed.as_path()) || link == sealed.under(worktree));
    if !is_hidden || is_sealed || task.component.as_path().starts_with(target) {
        return Ok(());
    }
    let (link, target) =
        (path::text(link.strip_prefix(worktree).unwrap_or(link)), path::text(target));
    Err(Error::invalid(format!("{link} is a symbolic link to {target}, which the envelope hides"))
        .with_hint(format!(
            "commit {target} to `reads` in the component's declarations or to `publish` in its \
             owner's, or remove the link"
        )))
}
