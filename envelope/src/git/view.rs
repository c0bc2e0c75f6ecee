//! The git that a command finds: a small directory of its own in memory, over read-only objects.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use sb_runtime::plan::{Mount, MountKind, Plan};
use sb_shared::git::{ObjectId, Repository, Scratch, records};
use sb_shared::input::read_plain;
use sb_shared::path::RelativePath;
use sb_shared::process::Run;
use sb_shared::{IoContext, Result};

use super::private::Objects;
use super::settings::{GLOBAL_ATTRIBUTES, Settings, append, setting};
use super::{index, terminated};
use crate::cache::{self, Cache, Key};
use crate::sight::{Seen, Sight};
use crate::site::Site;

/// Places inside the sandbox.
const GIT_DIR: &str = "/tmp/.sb/git";
const OBJECTS: &str = "/tmp/.sb/objects";

/// Git would wait for ever on a pipe named `.gitignore`.
const WALK_TIME: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    /// One commit of the visible files; no object holds hidden content
    Private,
    /// The real HEAD and objects, read-only; hidden source can be read from them
    History,
    /// No repository
    None,
}

/// Adds the view to a plan whose mounts in the worktree are settled.
pub(crate) fn add_view(plan: &mut Plan, mode: Mode, site: &Site, cache: &Cache) -> Result<()> {
    if mode == Mode::None {
        return Ok(());
    }
    let sight = Sight::of(plan);
    let visible = sight.describe(&site.worktree, Key::of_commit("view", &site.head)).finish();
    let private = (mode == Mode::Private).then(|| Objects::ensure(site, cache, &visible, &sight));
    let dot_git = site.worktree.join(".git");
    let view = GitDir {
        site,
        sight,
        private: private.transpose()?,
        settings: Settings::of_caller(site, cache)?,
        branch: site.branch(),
        shallow: read_plain(&site.repository.common_dir.join("shallow"))
            .filter(|_| mode == Mode::History),
        inside: if dot_git.is_dir() { dot_git.clone() } else { GIT_DIR.into() },
    };
    let entry = cache.entry(&view.key(visible.as_str()).finish(), |entry| view.fill(entry))?;

    let shown =
        |kind, path: &Path, source: PathBuf, why| Mount::new(kind, path, why).with_source(source);
    let objects = view.objects().objects_dir();
    let mut mounts = vec![
        shown(
            MountKind::Copy,
            &view.inside,
            entry.join("git"),
            "git: a view whose commits are thrown away",
        ),
        shown(MountKind::Read, OBJECTS.as_ref(), objects, "git: the view's objects"),
    ];
    if view.inside != dot_git {
        mounts.push(shown(
            MountKind::Read,
            &dot_git,
            entry.join("pointer"),
            "git: the way to the view",
        ));
    }
    if mode == Mode::History {
        let borrowed = site.borrowed_objects().into_iter();
        mounts
            .extend(borrowed.map(|dir| Mount::new(MountKind::Read, dir, "git: borrowed objects")));
    }
    plan.add(mounts);
    add_variables(plan, site);
    Ok(())
}

fn add_variables(plan: &mut Plan, site: &Site) {
    // What hides a folder is another filesystem, at which git would stop looking for the repository.
    plan.env.set("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
    let caller = rustix::process::geteuid().as_raw();
    let is_anothers = site.worktree.metadata().is_ok_and(|found| found.uid() != caller);
    if is_anothers && !plan.env.set.contains_key("GIT_CONFIG_COUNT") {
        plan.env.set("GIT_CONFIG_COUNT", "1");
        plan.env.set("GIT_CONFIG_KEY_0", "safe.directory");
        plan.env.set("GIT_CONFIG_VALUE_0", &site.worktree);
    }
}

/// All that the view's git directory is made from.
struct GitDir<'a> {
    site: &'a Site,
    sight: Sight<'a>,
    private: Option<Objects>,
    settings: Settings,
    branch: Option<RelativePath>,
    shallow: Option<Vec<u8>>,
    /// Where the sandbox has it.
    inside: PathBuf,
}

impl GitDir<'_> {
    fn key(&self, visible: &str) -> Key {
        let key = Key::of_commit("git", &self.site.head).with(visible);
        let key = key.with([u8::from(self.private.is_some())]).with_path(&self.site.worktree);
        let key = key.with(self.branch.as_ref().map(RelativePath::as_bytes).unwrap_or_default());
        self.settings
            .add_to(key.with(self.shallow.as_deref().unwrap_or_default()).with_path(&self.inside))
    }

    fn objects(&self) -> Repository {
        self.private.as_ref().map_or_else(|| self.site.repository.clone(), Objects::repository)
    }

    fn fill(&self, entry: &Path) -> Result<()> {
        let commit = self.private.as_ref().map_or(Ok(self.site.head.clone()), Objects::commit)?;
        let scratch = super::scratch_beside(entry, &self.objects(), &commit)?;
        self.settings.install(scratch.path())?;
        self.prepare_index(&scratch, &commit)?;
        let ignored = [self.ignored_by_hidden_rules(&scratch)?, self.ignored_as_scratch()];
        append(&scratch.path().join("info/exclude"), &ignored.concat())?;

        let git_dir = entry.join("git");
        fs::rename(scratch.path(), &git_dir).at("create", &git_dir)?;
        cache::write(&git_dir.join("objects/info/alternates"), format!("{OBJECTS}\n"))?;
        append(&git_dir.join("config"), &self.config())?;
        if let Some(branch) = &self.branch {
            cache::write(&branch.under(&git_dir), format!("{commit}\n"))?;
            cache::write(&git_dir.join("HEAD"), [b"ref: ", branch.as_bytes(), b"\n"].concat())?;
        }
        if let Some(shallow) = &self.shallow {
            cache::write(&git_dir.join("shallow"), shallow)?;
        }
        cache::write(&entry.join("pointer"), format!("gitdir: {GIT_DIR}\n"))
    }

    fn config(&self) -> Vec<u8> {
        [
            setting("core.attributesFile", self.inside.join(GLOBAL_ATTRIBUTES)),
            setting("gc.auto", "0"),
            setting("maintenance.auto", "false"),
            // A submodule's git directory is in the real one, which is out of sight.
            setting("diff.ignoreSubmodules", "all"),
        ]
        .concat()
    }

    /// Marks the commit's files that the command cannot see, so that they do not count as deleted.
    fn prepare_index(&self, scratch: &Scratch, commit: &ObjectId) -> Result<()> {
        let worktree = &self.site.worktree;
        let is_kept = |file: &Path| {
            self.private.is_none() || self.sight.of_tracked(&worktree.join(file)) == Seen::Itself
        };
        let notes = index::prepare(scratch, self.site, commit, is_kept)?;
        let absent = self.site.tree()?.entries().iter().filter(|entry| {
            let is_apart = entry.is_submodule() || notes.leaves_out(worktree, entry.path.as_path());
            if self.private.is_some() && !is_apart {
                return false;
            }
            match self.sight.of_tracked(&entry.path.under(worktree)) {
                Seen::Itself => is_apart,
                Seen::Empty | Seen::Nothing => self.private.is_none(),
            }
        });
        let absent = terminated(absent.map(|entry| entry.path.as_bytes()));
        if !absent.is_empty() {
            let mut git = scratch.git_in(worktree);
            git.args(["update-index", "--skip-worktree", "-z", "--stdin"]);
            Run::new(&mut git).input(&absent).stdout()?;
        }
        Ok(())
    }

    /// Exclude lines for what is thrown away, and so is no change.
    fn ignored_as_scratch(&self) -> Vec<u8> {
        let worktree = &self.site.worktree;
        let scratch = self.sight.within(worktree).iter().filter(|it| it.kind == MountKind::Scratch);
        let paths =
            scratch.filter_map(|it| RelativePath::new(it.path.strip_prefix(worktree).ok()?).ok());
        paths.flat_map(|path| exclude_line(&path)).collect()
    }

    /// Exclude lines for what is in sight and ignored by a `.gitignore` that is not, such as a hidden
    /// package's `dist`. The rules themselves may name hidden files, so they cannot come along.
    fn ignored_by_hidden_rules(&self, scratch: &Scratch) -> Result<Vec<u8>> {
        let worktree = &self.site.worktree;
        let files = self.site.tree()?.entries().iter().map(|entry| &entry.path);
        let rules = files.filter(|file| file.as_path().ends_with(".gitignore"));
        let hidden =
            rules.filter(|file| self.sight.of_tracked(&file.under(worktree)) != Seen::Itself);
        let governed: HashSet<&Path> = hidden.filter_map(|file| file.as_path().parent()).collect();
        if governed.is_empty() {
            return Ok(Vec::new());
        }
        let mut git = scratch.git_in(worktree);
        git.args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        let ignored = Run::new(&mut git).timeout(WALK_TIME).stdout()?;
        let paths = records(&ignored).filter_map(|path| RelativePath::from_bytes(path).ok());
        let wanted = paths.filter(|path| {
            path.as_path().ancestors().any(|above| governed.contains(above))
                && self.sight.shows_any_of(&path.under(worktree))
        });
        Ok(wanted.flat_map(|path| exclude_line(&path)).collect())
    }
}

fn exclude_line(path: &RelativePath) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in path.as_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}
