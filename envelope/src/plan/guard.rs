//! What holds whatever was granted: other trees and git's own files stay out of reach.

use std::path::{Path, PathBuf};

use sb_runtime::grant::Chain;
use sb_runtime::plan::{Mount, MountKind, Plan};
use sb_shared::{Error, Result, input, path};

use crate::layout::STAND_IN;
use crate::sight::Sight;
use crate::site::Site;

/// Hides the main tree, the other worktrees and every object store, unless the caller named one.
/// Gives the other worktrees that it found.
pub(super) fn hide_other_trees(plan: &mut Plan, site: &Site) -> Result<Vec<PathBuf>> {
    let others = site.other_worktrees()?;
    let main_tree = site.repository.main_tree().map(|tree| (tree.to_owned(), "the main tree"));
    let worktrees = others.iter().map(|tree| (tree.clone(), "another worktree"));
    let lenders =
        site.borrowed_objects().into_iter().map(|dir| (dir, "objects that the repository borrows"));
    let git_dir = (site.repository.common_dir.clone(), "the real git directory");
    let mut trees: Vec<_> = main_tree.into_iter().chain(worktrees).chain(lenders).collect();
    trees.push(git_dir);
    trees.sort();

    let sight = Sight::of(plan);
    let mut hidden: Vec<Mount> = Vec::new();
    for (tree, why) in trees {
        let planned = sight.at(&tree);
        let added = hidden.iter().rfind(|mount| tree.starts_with(&mount.path));
        let nearest = planned.into_iter().chain(added).max_by_key(|mount| &mount.path);
        if nearest.is_none_or(|mount| mount.path != tree && mount.kind != MountKind::Hide) {
            hidden.push(Mount::new(MountKind::Hide, tree, why));
        }
    }
    plan.add(hidden);
    Ok(others)
}

pub(super) fn refuse_git_grants(plan: &Plan, site: &Site) -> Result<()> {
    let sight = Sight::of(plan);
    let inside = sight.within(&site.repository.common_dir).iter();
    // A worktree may lie inside a bare repository.
    let is_work = |mount: &Mount| {
        site.repository.is_linked_worktree() && mount.path.starts_with(&site.worktree)
    };
    match inside.filter(|mount| !is_work(mount)).find(|mount| mount.host_path().is_some()) {
        None => Ok(()),
        Some(Mount { path, why, .. }) => Err(Error::invalid(format!(
            "{why}: {} is in the real git directory, which no envelope shows",
            path::text(path)
        ))
        .with_hint("for the repository's history, use --git history")),
    }
}

/// A stand-in is not wanted where the caller granted the real file.
pub(super) fn drop_needless_stand_ins(plan: &mut Plan, granted: &[PathBuf]) {
    plan.mounts.retain(|mount| {
        mount.why != STAND_IN || !granted.iter().any(|path| mount.path.starts_with(path))
    });
}

/// Refuses a `--config` that the command could change or redirect, and so widen its next run by.
pub(crate) fn check_config(file: &Path, is_writable: impl Fn(&Path) -> bool) -> Result<()> {
    if input::is_stdin(file) {
        return Ok(());
    }
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let Some(chain) = Chain::follow(&absolute)? else { return Ok(()) };
    let mut steps = chain.links.iter().map(|(link, _)| link).chain([&chain.real]);
    match steps.find(|step| is_writable(step)) {
        None => Ok(()),
        Some(step) => Err(Error::invalid(format!(
            "--config {} is inside a writable path, so the command could widen its next run",
            path::text(step)
        ))
        .with_hint("keep the file outside the worktree, or commit it as sb.json")),
    }
}

/// Whether a command could write one of the host's paths, by whatever name it has inside.
pub(super) fn can_write(plan: &Plan, host: &Path) -> bool {
    let mut writable = plan.mounts.iter().filter(|mount| mount.kind == MountKind::Write);
    writable.any(|mount| {
        let rest = mount.host_path().and_then(|source| host.strip_prefix(source).ok());
        rest.is_some_and(|rest| Sight::of(plan).at(&mount.path.join(rest)) == Some(mount))
    })
}

/// Empties and seals the home, but for what is mounted in it.
pub(super) fn seal_home(plan: &mut Plan) -> Result<()> {
    let home = sb_runtime::View::of(&Plan::new("/"))?.home().to_owned();
    if Sight::of(plan).exactly_at(&home).is_none() {
        plan.add([Mount::new(MountKind::Hide, home, "the home, sealed by --seal-home")]);
    }
    Ok(())
}
