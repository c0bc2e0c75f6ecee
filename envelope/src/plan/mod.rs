//! From a command line to a whole plan: gathers the facts, calls the planner, and adds the rest.

mod guard;
mod lasting;
mod survey;
mod watch;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sb_runtime::plan::Plan;
use sb_runtime::profile::{self, Purpose, Request, Work};
use sb_runtime::select::Selection;

use sb_shared::{Error, Result, output, path};

pub(crate) use guard::check_config;

use self::lasting::{Lasting, TMPDIR};
use self::watch::Watch;
use crate::cache::Cache;
use crate::cli::EnvelopeOptions;
use crate::disk::{Disk, Found, Worktree};
use crate::git::{self, Mode};
use crate::layout::{self, Layout, Task};
use crate::sight::Sight;
use crate::site::Site;
use crate::workspace::{Kind, Replacement, Uncommitted, Workspace};
use crate::{component, words};

/// A plan, and what the banner says about it.
pub(crate) struct Envelope {
    pub(crate) plan: Plan,
    pub(crate) hidden_packages: usize,
    pub(crate) git: Mode,
    pub(crate) watch: Watch,
    /// Keeps `gc` from what the plan mounts.
    _cache: Cache,
}

impl Envelope {
    /// Every refusal about the worktree and the component comes before the cache is written.
    pub(crate) fn build(
        options: &EnvelopeOptions,
        selection: &Selection,
        program: Option<&OsStr>,
    ) -> Result<Self> {
        let subject = &options.subject;
        let site = Site::open(&subject.worktree)?;
        if !site.repository.is_linked_worktree() && !options.allow_main_tree {
            return Err(main_tree_refusal(&site));
        }
        let cache = Cache::open(&site.worktree)?;
        let replacement = subject.config.as_deref().map(Replacement::read).transpose()?;
        let workspace = Workspace::load(&site, &cache, replacement.as_ref())?;
        let disk = Worktree::new(&site.worktree);
        let component = component::resolve(&subject.component, &site.worktree, &workspace, &disk)?;
        let task = Task {
            workspace: &workspace,
            component: &component,
            role: &subject.role,
            with_dependencies: options.with_dependencies,
        };
        let lasting = Lasting::of(&site.worktree, &cache, &component);
        let lay_out = || layout::lay_out(task, &disk, &site.worktree, &lasting.empty_file());
        let (uncommitted, layout) = Uncommitted::find_during(&workspace, &site.worktree, lay_out);
        let mut layout = layout?;

        let mut plan = Plan::new(&site.worktree);
        plan.add(std::mem::take(&mut layout.mounts).into_iter().chain([lasting.tmpdir()]));
        plan.env.set("TMPDIR", TMPDIR);
        plan.env.set(
            "SB_COMPONENT",
            if component.is_root() { Path::new(".") } else { component.as_path() },
        );
        plan.env.set("SB_ROLE", task.role);
        let granted = grant(&mut plan, options, &site)?;
        survey::survey(&mut plan, task, &site.worktree)?;
        check_config_in(&plan, options)?;

        workspace.remember(&cache)?;
        let build_dir = lasting.make(&cache, &[&layout.sources[..], &granted].concat())?;
        add_profiles(&mut plan, options, &site, task, &build_dir, program, selection)?;
        let others = guard::hide_other_trees(&mut plan, &site)?;
        check_config_in(&plan, options)?;
        let git =
            options.git.unwrap_or(if layout.hides_source { Mode::Private } else { Mode::History });
        git::add_view(&mut plan, git, &site, &cache)?;
        if options.seal_home {
            guard::seal_home(&mut plan)?;
        }
        options.network.apply(selection.network(), &mut plan.network)?;
        options.limits.apply(&mut plan.limits);

        workspace.warn(uncommitted, &disk);
        warn(&layout, git, task, &disk)?;
        let watch =
            Watch::begin(&plan, &site, others, &workspace, &disk, has_foreign_root(selection))?;
        Ok(Self { plan, hidden_packages: layout.hidden_packages, git, watch, _cache: cache })
    }
}

fn main_tree_refusal(site: &Site) -> Error {
    Error::invalid(format!("{} is the repository's main tree", path::text(&site.worktree)))
        .with_hint("give the agent its own with `git worktree add DIR`, or pass --allow-main-tree")
}

fn has_foreign_root(selection: &Selection) -> bool {
    selection.runtime().is_engine() || selection.rootfs().is_some()
}

/// The trees in which a sandbox could have left a link.
fn untrusted(site: &Site) -> Result<Vec<PathBuf>> {
    let mut trees = site.other_worktrees()?;
    trees.extend(site.own_trees().map(Path::to_owned));
    Ok(trees)
}

/// Adds `--read`, `--write` and `--env`, and then what no grant may undo. Gives the paths that
/// were granted inside the worktree.
fn grant(plan: &mut Plan, options: &EnvelopeOptions, site: &Site) -> Result<Vec<PathBuf>> {
    options.grants.apply(plan, &untrusted(site)?)?;
    let in_worktree = Sight::of(plan).within(&site.worktree).iter();
    let granted = in_worktree
        .filter(|mount| matches!(&*mount.why, "--read" | "--write") && mount.path != site.worktree);
    let granted: Vec<_> = granted.map(|mount| mount.path.clone()).collect();
    guard::drop_needless_stand_ins(plan, &granted);
    guard::refuse_git_grants(plan, site)?;
    guard::hide_other_trees(plan, site)?;
    Ok(granted)
}

fn check_config_in(plan: &Plan, options: &EnvelopeOptions) -> Result<()> {
    let file = options.subject.config.as_deref();
    file.map_or(Ok(()), |file| check_config(file, |path| guard::can_write(plan, path)))
}

fn add_profiles(
    plan: &mut Plan,
    options: &EnvelopeOptions,
    site: &Site,
    task: Task<'_>,
    build_dir: &Path,
    program: Option<&OsStr>,
    selection: &Selection,
) -> Result<()> {
    let automatic: Vec<_> = task.workspace.profiles.iter().map(String::as_str).collect();
    let work = Work {
        worktree: &site.worktree,
        main_tree: site.repository.main_tree(),
        role: task.role,
        build_dir,
    };
    let request = Request {
        purpose: Purpose::Work(work),
        automatic: &automatic,
        named: &options.profile,
        commands: program.as_slice(),
        untrusted: &untrusted(site)?,
        foreign_root: has_foreign_root(selection),
    };
    profile::apply(plan, &request)?;
    guard::refuse_git_grants(plan, site)
}

fn warn(layout: &Layout, git: Mode, task: Task<'_>, disk: &impl Disk) -> Result<()> {
    layout.warnings.iter().for_each(output::warn);
    if git == Mode::History && layout.hides_source {
        let what = match layout.hidden_packages {
            0 => "what is hidden".to_owned(),
            count => words::count(count, "hidden package"),
        };
        output::warn(format_args!("--git history: the source of {what} can be read through git"));
    }
    let component = task.component;
    if task.workspace.package(component.as_path()).is_some()
        || task.workspace.members().next().is_none()
    {
        return Ok(());
    }
    let mut looks_like_package = task.workspace.owner(component.as_path()).is_some();
    for format in Kind::WITH_MANIFESTS.into_iter().filter_map(Kind::format) {
        looks_like_package |=
            disk.find(&component.as_path().join(format.traits().manifest))? == Found::File;
    }
    if looks_like_package {
        output::warn(format_args!(
            "{component} is not a package at HEAD, so packages that are not beside it are visible and writable"
        ));
    }
    Ok(())
}
