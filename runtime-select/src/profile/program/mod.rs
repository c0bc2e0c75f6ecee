//! Finds programs as the caller's shell would, and shows their installations.
//!
//! With the home emptied, a search of `PATH` would quietly go on to the system's version. So a
//! program is either shown with all that it needs, or reported.

mod shims;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use sb_shared::{Error, Result, output, path};

use super::definition::Loaded;
use super::managers::{MANAGERS, Manager};
use super::sight::Sight;
use super::template::Variables;
use super::{Purpose, installation};
use crate::grant::Chain;

/// A program to look for.
#[derive(Clone)]
struct Wanted {
    name: PathBuf,
    /// The file that names it, if a sandbox could have written that.
    suspect: Option<PathBuf>,
    /// The sandbox is of no use without it.
    required: bool,
}

/// A manager's root that exists.
struct Root {
    manager: &'static Manager,
    chain: Chain,
}

pub(super) struct Resolver<'a, 'p> {
    sight: &'a mut Sight<'p>,
    variables: &'a Variables<'a>,
    purpose: Purpose<'a>,
    cwd: &'a Path,
    search: Vec<PathBuf>,
    roots: OnceCell<Vec<Root>>,
    /// The managers whose shims are in sight.
    managed: Vec<&'static str>,
    queue: VecDeque<Wanted>,
    /// What cannot be shown unless another program brings it into sight.
    obstacles: Vec<(Wanted, PathBuf, String)>,
}

impl<'a, 'p: 'a> Resolver<'a, 'p> {
    pub(super) fn new(
        sight: &'a mut Sight<'p>,
        variables: &'a Variables<'a>,
        purpose: Purpose<'a>,
    ) -> Self {
        let cwd = match purpose {
            Purpose::Check { tree } => tree,
            _ => &sight.plan().cwd,
        };
        let search = sight.search_path().unwrap_or_else(|| "/usr/bin:/bin".into());
        let search = std::env::split_paths(&search).map(|dir| cwd.join(dir)).collect();
        let (roots, managed, queue, obstacles) = Default::default();
        Self { sight, variables, purpose, cwd, search, roots, managed, queue, obstacles }
    }

    /// Shows the profiles' programs and the commands, and gives each command's real path.
    pub(super) fn show(
        mut self,
        profiles: &[Loaded],
        commands: &[&OsStr],
    ) -> Result<Vec<Option<PathBuf>>> {
        let listed = profiles.iter().flat_map(|loaded| &loaded.profile.programs);
        let listed = listed.filter_map(|name| Some((name.expand(self.variables)?.into(), false)));
        let wanted = commands.iter().map(|name| (name.into(), true)).chain(listed);
        self.queue =
            wanted.map(|(name, required)| Wanted { name, suspect: None, required }).collect();

        let mut found = Vec::new();
        let mut done: Vec<Wanted> = Vec::new();
        while let Some(wanted) = self.queue.pop_front() {
            let is_command = found.len() < commands.len();
            if !is_command && done.iter().any(|earlier| earlier.covers(&wanted)) {
                continue;
            }
            let chain = self.find(&wanted.name);
            if let Some(chain) = &chain {
                self.show_program(&wanted, chain);
            }
            found.extend(is_command.then(|| chain.map(|chain| chain.real)));
            done.push(wanted);
        }
        self.report_obstacles().map(|()| found)
    }

    fn find(&self, name: &Path) -> Option<Chain> {
        let is_program =
            |file: &PathBuf| rustix::fs::access(file, Access::EXEC_OK).is_ok() && file.is_file();
        let file = if name.as_os_str().as_bytes().contains(&b'/') {
            Some(self.cwd.join(name)).filter(is_program)
        } else {
            self.search.iter().map(|dir| dir.join(name)).find(is_program)
        };
        Chain::follow(&file?).ok()?
    }

    fn show_program(&mut self, wanted: &Wanted, chain: &Chain) {
        let why = format!("the installation of {}", path::text(&wanted.name));
        let mut wanted = wanted.clone();
        let mut suspected = wanted.suspect.is_some();
        let links = chain.links.iter().map(|(link, _)| link);
        for step in links.chain([&chain.real]) {
            if self.sight.is_untrusted(step) {
                wanted.suspect.get_or_insert_with(|| step.clone());
            }
            if !self.show_step(&wanted, suspected, step, chain, &why) {
                return;
            }
            suspected = wanted.suspect.is_some();
        }
        self.sight.add_links(chain, &why);
        for name in installation::interpreters(&chain.real) {
            let suspect = self.sight.is_untrusted(&chain.real).then(|| chain.real.clone());
            self.queue.push_back(Wanted { name, suspect, required: wanted.required });
        }
    }

    /// Shows what one link of a chain, or its end, belongs to. It is `suspected` if a sandbox could
    /// have chosen it. Returns whether the chain may be followed further.
    fn show_step(
        &mut self,
        wanted: &Wanted,
        suspected: bool,
        step: &Path,
        chain: &Chain,
        why: &str,
    ) -> bool {
        let is_end = step == chain.real;
        let in_tree = matches!(self.purpose, Purpose::Check { tree } if step.starts_with(tree));
        if self.sight.is_withheld(step) && !in_tree {
            self.obstruct(wanted, step, "which this sandbox hides".to_owned());
            return false;
        }
        let known = self.show_shims(wanted, step, is_end) | self.show_known(step, is_end, why);
        let is_unseen = !known && !in_tree && !self.sight.sees(step);
        if let Some(suspect) = wanted.suspect.as_ref().filter(|_| is_unseen && suspected)
            && (is_end || !self.is_on_path(step))
        {
            let suspect = path::text(suspect);
            let reason = format!("by way of {suspect}, which a sandbox could have written");
            self.obstruct(wanted, step, reason);
            return false;
        }
        // In a tree that a sandbox could write, the files around a program prove nothing.
        let may_widen = !suspected && !in_tree && !self.sight.is_untrusted(step);
        let venv = installation::prefix_of(step).filter(|dir| dir.join("pyvenv.cfg").is_file());
        if let Some(venv) = venv {
            if may_widen {
                self.show_installation(venv, why);
            }
            self.want_base_of(venv, wanted.required);
        }
        if is_end && !in_tree && !self.sight.sees(step) {
            let parts = match installation::node_modules(step) {
                _ if !may_widen => vec![step.to_owned()],
                Some(modules) => vec![modules.to_owned()],
                None => installation::around(step, self.home().as_deref()),
            };
            parts.iter().for_each(|part| self.show_installation(part, why));
        }
        true
    }

    fn want_base_of(&mut self, venv: &Path, required: bool) {
        let suspect = self.sight.is_untrusted(venv).then(|| venv.join("pyvenv.cfg"));
        let base = installation::base_interpreters(venv).into_iter().find(|file| file.is_file());
        for name in [venv.join("bin/python")].into_iter().chain(base) {
            self.queue.push_back(Wanted { name, suspect: suspect.clone(), required });
        }
    }

    /// Whether a step lies under a known toolchain root. The installation around an end is shown.
    fn show_known(&mut self, step: &Path, is_end: bool, why: &str) -> bool {
        if self.sight.sees(step) {
            return false;
        }
        let Some(root) = self.roots().iter().find(|root| step.starts_with(&root.chain.real)) else {
            return false;
        };
        if !is_end || root.chain.real == step {
            return !is_end;
        }
        let installs = root.chain.real.join(root.manager.installs);
        let Ok(inside) = step.strip_prefix(&installs) else { return false };
        let version: PathBuf = inside.iter().take(root.manager.depth).collect();
        self.show_installation(&installs.join(version), why);
        true
    }

    fn show_installation(&mut self, dir: &Path, why: &str) {
        if !self.sight.sees(dir) {
            let tokens: Vec<_> = installation::token_files(dir).collect();
            self.show_parts(installation::without(dir.to_owned(), &tokens), why);
        }
    }

    /// Shows paths that the caller's own files name, each with its links.
    fn show_parts(&mut self, parts: impl IntoIterator<Item = PathBuf>, why: &str) {
        for chain in parts.into_iter().filter_map(|part| Chain::follow(&part).ok()?) {
            if !self.sight.is_planted(&chain) && !self.sight.is_withheld(&chain.real) {
                self.sight.add_links(&chain, why);
                self.sight.show(&chain.real, why);
            }
        }
    }

    fn roots(&self) -> &[Root] {
        self.roots.get_or_init(|| MANAGERS.iter().filter_map(|it| self.root_of(it)).collect())
    }

    fn root_of(&self, manager: &'static Manager) -> Option<Root> {
        let dir = self.variables.path(manager.root).filter(|dir| dir.is_dir())?;
        let chain = Chain::follow(&dir).ok()??;
        (!self.sight.is_planted(&chain)).then_some(Root { manager, chain })
    }

    fn home(&self) -> Option<PathBuf> {
        self.variables.path("~")?.canonicalize().ok()
    }

    /// Whether a link is a program on `PATH`, or leads to a directory of `PATH`.
    fn is_on_path(&self, link: &Path) -> bool {
        let chains = self.search.iter().filter_map(|dir| Chain::follow(dir).ok()?);
        chains.filter(|chain| !self.sight.is_planted(chain)).any(|chain| {
            link.parent() == Some(&chain.real) || chain.links.iter().any(|(step, _)| step == link)
        })
    }

    fn obstruct(&mut self, wanted: &Wanted, path: &Path, reason: String) {
        self.obstacles.push((wanted.clone(), path.to_owned(), reason));
    }

    fn report_obstacles(&mut self) -> Result<()> {
        self.obstacles.retain(|(_, path, _)| !self.sight.sees(path));
        self.obstacles.sort_by(|a, b| (!a.0.required, &a.1).cmp(&(!b.0.required, &b.1)));
        self.obstacles.dedup_by(|a, b| a.1 == b.1);
        for (wanted, path, reason) in &self.obstacles {
            let message =
                format!("{} needs {}, {reason}", path::text(&wanted.name), path::text(path));
            let grant = path::text(installation::prefix_of(path).unwrap_or(path));
            let hint = match self.purpose {
                Purpose::Check { .. } => format!("if you trust it, read {grant} in a profile"),
                _ => format!("if you trust it, add --read {grant}"),
            };
            if wanted.required {
                return Err(Error::invalid(message).with_hint(hint));
            }
            output::warn(format_args!("{message}; another version may run in its place: {hint}"));
        }
        Ok(())
    }
}

impl Wanted {
    /// Whether looking for `other` after this one could add nothing.
    fn covers(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.required || !other.required)
            && (self.suspect.is_none() || other.suspect.is_some())
    }
}
