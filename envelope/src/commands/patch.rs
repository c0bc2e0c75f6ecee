//! `patch`: what a role changed, as a file and a record of it.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use sb_shared::digest::Digest;
use sb_shared::patch::{PatchRecord, PatchTag};
use sb_shared::{Error, IoContext, Outcome, Result, input, output, path, store};

use crate::cache::Cache;
use crate::cli::{Format, PatchCommand};
use crate::disk::Worktree;
use crate::layout::{Task, Zones};
use crate::site::Site;
use crate::workspace::{Replacement, Workspace};
use crate::{component, git, plan, words};

pub(crate) fn patch(command: &PatchCommand) -> Result<Outcome> {
    let subject = &command.subject;
    let out = command.out.as_deref().map(destination).transpose()?;
    let site = Site::open(&subject.worktree)?;
    let cache = Cache::open(&site.worktree)?;
    let replacement = subject.config.as_deref().map(Replacement::read).transpose()?;
    let workspace = Workspace::load(&site, &cache, replacement.as_ref())?;
    let disk = Worktree::new(&site.worktree);
    let component = component::resolve_or_deleted(&subject.component, &site, &workspace, &disk)?;
    let zones = Zones::of(Task {
        workspace: &workspace,
        component: &component,
        role: &subject.role,
        with_dependencies: false,
    })?;
    if let Some(file) = &subject.config {
        let relative = |path: &Path| path.strip_prefix(&site.worktree).map(Path::to_owned);
        plan::check_config(file, |path| relative(path).is_ok_and(|it| zones.is_writable(&it)))?;
    }

    let patch = git::take_patch(&site, &cache, &zones)?;
    warn_of_submodules(&site, &workspace, &zones);
    let outside = format!("left out, being outside what {} writes for {component}", subject.role);
    for (what, paths) in [
        (outside.as_str(), &patch.outside),
        ("left out, since git stores nothing under such a name", &patch.unstorable),
        ("taken as they are on disk, without their git filter", &patch.unfiltered),
    ] {
        if !paths.is_empty() {
            output::warn(format_args!("{what}: {}", words::some_of(paths)));
        }
    }
    if command.format == Format::Diff {
        out.map(|file| store::write_file(&file, &patch.bytes)).transpose()?;
        return print(&patch.bytes).map(|()| Outcome::Yes);
    }
    let patch_digest = Digest::of(&patch.bytes);
    let patch_file = out.map_or_else(|| in_state_dir(patch_digest), Ok)?;
    store::write_file(&patch_file, &patch.bytes)?;
    output::progress(format_args!("{} changed", words::count(patch.files.len(), "file")));
    let record = PatchRecord {
        schema: PatchTag,
        repository: site.origin().to_owned(),
        worktree: Some(site.worktree.clone()),
        component: Some(component),
        base: site.head.clone(),
        tree: Some(patch.tree),
        patch_file,
        patch_digest,
        files: patch.files,
        outside: [patch.outside, patch.unstorable].concat(),
    };
    output::document(&record).map(|()| Outcome::Yes)
}

/// A sandbox wrote the text, so a terminal gets none of its control codes.
fn print(patch: &[u8]) -> Result<()> {
    if std::io::stdout().is_terminal() {
        return output::bytes(output::printable(&String::from_utf8_lossy(patch)).as_bytes());
    }
    output::bytes(patch)
}

/// The file is put in place by renaming, which must not befall a device or `/dev/stdout`.
fn destination(out: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(out).at("resolve", out)?;
    let dir = absolute.parent().map(path::real).unwrap_or_default();
    let is_special = input::is_stdin(out)
        || out.metadata().is_ok_and(|found| !found.is_file())
        || dir == Path::new("/dev")
        || dir.starts_with("/proc");
    match absolute.file_name().filter(|_| !is_special) {
        Some(name) if dir.is_dir() => Ok(dir.join(name)),
        Some(_) => Err(Error::invalid(format!("--out: {} is not a directory", path::text(dir)))),
        None => Err(Error::invalid(format!("--out {} is not a regular file", path::text(out)))
            .with_hint("to print the patch itself, use --format diff")),
    }
}

fn in_state_dir(digest: Digest) -> Result<PathBuf> {
    let dir = store::state_dir()?.join("patches");
    store::make_private_dir(&dir)?;
    Ok(dir.join(format!("{}.patch", digest.hex())))
}

fn warn_of_submodules(site: &Site, workspace: &Workspace, zones: &Zones<'_>) {
    let mut checked_out = workspace
        .submodules
        .iter()
        .filter(|path| {
            zones.is_writable(path.as_path()) && path.under(&site.worktree).join(".git").exists()
        })
        .peekable();
    if checked_out.peek().is_some() {
        let paths = words::some_of(checked_out);
        output::warn(format_args!("any changes inside submodules are not in the patch: {paths}"));
    }
}
