//! Files that decide what later sandboxes get, which no writable mount may hold.

use std::path::Path;

use sb_shared::{Result, path, store};

use super::host::ThisHost;
use super::problem::Problem;
use super::{Selection, piece};
use crate::plan::{Mount, MountKind, NetworkMode, Plan};
use crate::policy::Trail;
use crate::store::Store;

pub(super) fn obstacles(
    selection: &Selection,
    plan: &Plan,
    view: &[Mount],
) -> Result<Vec<Problem>> {
    let writable = view.iter().filter(|mount| mount.kind == MountKind::Write);
    let writable: Vec<&Path> = writable.filter_map(Mount::host_path).collect();
    if writable.is_empty() {
        return Ok(Vec::new());
    }
    let state = store::state_dir().ok();
    let policy = selection.settings.policy.as_ref().map(|policy| policy.value.as_path());
    let runs_pasta = plan.network.mode == NetworkMode::Private && !selection.runtime.is_engine();
    let pasta = runs_pasta.then(|| piece::on_path(&ThisHost, "pasta")).flatten();
    let guarded = [
        ("binary", "the runtime's binary", selection.binary(), "--binary"),
        ("rootfs", "the rootfs", selection.rootfs(), "--rootfs"),
        ("policy", "the policy", policy.filter(|file| file.is_absolute()), "--policy"),
        ("state", "the state directory", state.as_deref(), "SB_STATE_DIR"),
        ("pasta", "pasta", pasta.as_deref(), "PATH"),
    ];
    let mut problems = Vec::new();
    for (id, what, file, setting) in guarded {
        let Some(file) = file else { continue };
        let trail = Trail::of(file)?;
        let is_part = |dir: &Path| id == "rootfs" && dir.starts_with(&trail.real);
        let Some(dir) = writable.iter().find(|dir| trail.passes_through(dir) || is_part(dir))
        else {
            continue;
        };
        let (name, dir) = (path::text(file), path::text(dir));
        let message = format!("{what} {name} could be changed through the writable mount {dir}");
        let remedy = format!("make less than {dir} writable, or keep {what} elsewhere ({setting})");
        problems.push(Problem::new(id, message, remedy).at(file));
    }
    if problems.is_empty() {
        problems = plantable(view)?;
    }
    Ok(problems)
}

/// Later runs use what they find in these places, so they count even while nothing is there: a planted
/// profile widens a sandbox, and a planted store's runsc is started outside any.
fn plantable(view: &[Mount]) -> Result<Vec<Problem>> {
    let usual_store = Store::locate(&ThisHost, None).ok().flatten().map(|it| it.place.value);
    let places = [
        ("store", "the runsc store", usual_store),
        ("configuration", "sb's profiles and policy", store::config_dir()),
    ];
    let mut problems = Vec::new();
    for (id, what, dir) in places {
        let Some(dir) = dir else { continue };
        let Some(mount) = Trail::of(&dir)?.writer(view) else { continue };
        let (name, at) = (path::text(&dir), path::text(&mount.path));
        let message = format!("the writable mount {at} reaches {name}, the place of {what}");
        problems.push(Problem::new(id, message, format!("make less than {at} writable")).at(&dir));
    }
    Ok(problems)
}
