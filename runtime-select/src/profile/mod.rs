//! Profiles: what a toolchain or an agent needs from outside the repository, as data.
//!
//! This is on the path of every start, so it only looks at files: no program is run.

mod definition;
mod grants;
mod installation;
mod managers;
mod program;
mod sight;
mod template;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sb_shared::Result;

use self::definition::{Loaded, Profile};
use self::program::Resolver;
use self::sight::Sight;
use self::template::Variables;
use crate::plan::Plan;

/// What a plan needs from outside the repository.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub purpose: Purpose<'a>,
    /// The profiles that are on by themselves.
    pub automatic: &'a [&'a str],
    /// Names of profiles, or their files.
    pub named: &'a [PathBuf],
    /// The programs that the sandbox will be told to start.
    pub commands: &'a [&'a OsStr],
    /// The real paths of trees that a sandbox could write, beside those that the plan and the
    /// purpose name.
    pub untrusted: &'a [PathBuf],
    /// The root is an image's, so the host's programs are not looked for.
    pub foreign_root: bool,
}

/// What the sandbox is for, which decides how much of a profile it gets.
#[derive(Clone, Copy, Debug, Default)]
pub enum Purpose<'a> {
    /// A command on its own, in the plan's directory.
    #[default]
    Command,
    /// Work on a component: all of each profile.
    Work(Work<'a>),
    /// A check of a patch: toolchains, readable caches and their variables. Relative commands are
    /// from `tree`, a directory of the host.
    Check { tree: &'a Path },
}

/// Where work is done, and by whom. The paths are real.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub worktree: &'a Path,
    pub main_tree: Option<&'a Path>,
    pub role: &'a str,
    /// A directory that lasts for this worktree and component. It is made if a profile uses it.
    pub build_dir: &'a Path,
}

/// Adds profiles and the installations of programs to a plan, and gives the real path of each
/// command that the host has. What the plan already says wins, so call this after the flags.
pub fn apply(plan: &mut Plan, request: &Request) -> Result<Vec<Option<PathBuf>>> {
    let variables = Variables::new(request.purpose);
    let mut sight = Sight::new(plan, request)?;
    let profiles = definition::load(request, &sight)?;
    grants::add(&profiles, request.purpose, &variables, &mut sight)?;
    // A profile may have made its own file, or another's, writable.
    profiles.iter().try_for_each(|loaded: &Loaded| loaded.check_trust(&sight))?;

    let found = if request.foreign_root {
        vec![None; request.commands.len()]
    } else {
        Resolver::new(&mut sight, &variables, request.purpose).show(&profiles, request.commands)?
    };
    sight.into_additions().add_to(plan);
    Ok(found)
}

/// The schema of a profile's file.
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(Profile)
}
