//! A repository's packages and declarations, as they are at HEAD. Working files decide nothing here.

mod declaration;
mod discover;
mod kind;
mod members;
mod uncommitted;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sb_shared::digest::Digest;
use sb_shared::input;
use sb_shared::path::RelativePath;
use sb_shared::{Result, output};
use serde::{Deserialize, Serialize};

pub(crate) use declaration::{Config, Declaration, Role};
pub(crate) use kind::{Kind, Traits};
pub(crate) use uncommitted::Uncommitted;

use crate::cache::{Cache, Key, Name};
use crate::disk::Disk;
use crate::pattern::{Patterns, Selection};
use crate::site::Site;

/// The root's own file of declarations.
const CONFIG_FILE: &str = "sb.json";

sb_shared::schema_tag!(WorkspaceTag = "sb.envelope.workspace/1");

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Workspace {
    schema: WorkspaceTag,
    /// Sorted by path. The root is always among them, so it is the first.
    pub(crate) packages: Vec<Package>,
    /// What every package publishes.
    pub(crate) publish: Vec<RelativePath>,
    /// What is empty and sealed, and whether HEAD has anything there.
    pub(crate) sealed: BTreeMap<RelativePath, bool>,
    pub(crate) roles: BTreeMap<String, Role>,
    /// The symbolic links at HEAD, with what each says.
    pub(crate) links: BTreeMap<RelativePath, String>,
    pub(crate) submodules: Vec<RelativePath>,
    /// Untracked directories that hold something of every package's source.
    pub(crate) shared_outputs: Vec<RelativePath>,
    /// The toolchains' profiles.
    pub(crate) profiles: BTreeSet<String>,
    /// For each kind of manifest, the names by which one package can ask for another.
    names: BTreeMap<String, members::Names>,
    /// Each list of packages' globs, with the name of the manifest that makes a directory a package.
    globs: Vec<(String, Vec<String>)>,
    /// The root's files that list packages, each with a checksum if it exists.
    indexes: BTreeMap<String, Option<u64>>,
    warnings: Vec<String>,
    #[serde(skip)]
    unsaved: Option<Name>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Package {
    pub(crate) path: RelativePath,
    /// One for each kind of workspace that lists it.
    pub(crate) facets: Vec<Facet>,
    /// Paths and globs from the package.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) publish: Vec<RelativePath>,
    /// Paths and globs from the root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reads: Vec<RelativePath>,
    /// Paths from the root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scratch: Vec<RelativePath>,
    /// Its directories in which HEAD has a file that `files` leaves out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) partial: Vec<RelativePath>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) fixtures: bool,
}

/// A package as one of its manifests describes it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Facet {
    pub(crate) kind: Kind,
    pub(crate) name: Option<String>,
    /// The packages that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    /// Paths from the root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) stand_ins: Vec<RelativePath>,
    /// Checksums of the manifest's bytes and of what they declare, to notice an uncommitted change.
    checksums: (u64, u64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Need {
    pub(crate) path: RelativePath,
    /// Only the package's own tests need it.
    pub(crate) dev: bool,
}

/// A file that takes the place of `sb.json`.
pub(crate) struct Replacement {
    config: Config,
    digest: Digest,
}

impl Replacement {
    pub(crate) fn read(file: &Path) -> Result<Self> {
        let bytes = input::read(file, input::MAX_DOCUMENT)?;
        let digest = Digest::of(&bytes);
        Ok(Self { config: Config::parse(input::name(file), bytes)?, digest })
    }
}

impl Workspace {
    /// Takes the workspace from the cache, else from git. It writes nothing.
    pub(crate) fn load(site: &Site, cache: &Cache, file: Option<&Replacement>) -> Result<Self> {
        let key = Key::of_commit("workspace", &site.head);
        let key = key.with(file.map(|file| file.digest.hex()).unwrap_or_default()).finish();
        if let Some(workspace) = cache.load(&key) {
            return Ok(workspace);
        }
        let workspace = discover::discover(site.tree()?, file.map(|file| &file.config))?;
        Ok(Self { unsaved: Some(key), ..workspace })
    }

    /// Keeps what git was asked, for the next run.
    pub(crate) fn remember(&self, cache: &Cache) -> Result<()> {
        self.unsaved.as_ref().map_or(Ok(()), |key| cache.save(key, self))
    }

    /// Warns of declarations that have no effect: faulty ones, and uncommitted ones.
    pub(crate) fn warn(&self, changed: Uncommitted, disk: &impl Disk) {
        self.warnings.iter().for_each(output::warn);
        uncommitted::warn(self, changed, disk);
    }

    pub(crate) fn package(&self, path: &Path) -> Option<&Package> {
        let index = self.packages.binary_search_by(|package| package.path.as_path().cmp(path));
        index.ok().map(|index| &self.packages[index])
    }

    /// Every package but the root.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| !package.path.is_root())
    }

    /// The deepest package that is or holds a path, the root apart.
    pub(crate) fn owner(&self, path: &Path) -> Option<&Package> {
        path.ancestors().find_map(|dir| self.package(dir)).filter(|it| !it.path.is_root())
    }
}

impl Package {
    pub(crate) fn kind(&self) -> Kind {
        self.facets.first().map_or(Kind::Sb, |facet| facet.kind)
    }

    /// The name in its manifest, else that of its folder.
    pub(crate) fn name(&self) -> String {
        let named = self.facets.iter().find_map(|facet| facet.name.clone());
        named.unwrap_or_else(|| {
            sb_shared::path::text(self.path.as_path().file_name().unwrap_or_default())
        })
    }

    pub(crate) fn is_javascript(&self) -> bool {
        self.facets.iter().any(|facet| matches!(facet.kind, Kind::Npm | Kind::Pnpm))
    }

    /// What npm's `files` names. A pattern is anchored at the package, but one that leaves out a bare
    /// name does so at any depth.
    pub(crate) fn files(&self, patterns: &mut Patterns) -> Selection {
        let mut selection = Selection::default();
        let mut entries = self.facets.iter().flat_map(|facet| &facet.files).peekable();
        if entries.peek().is_none() {
            return selection;
        }
        for entry in entries.filter(|entry| !entry.is_empty()) {
            let glob = entry.trim_start_matches('!');
            let Ok(path) = RelativePath::new(glob.trim_start_matches('/')) else { continue };
            match (entry.starts_with('!'), glob.trim_end_matches('/').contains('/')) {
                (false, _) => selection.take(patterns, path.as_path()),
                (true, true) => selection.leave(patterns, path.as_path()),
                (true, false) => selection.leave(patterns, Path::new("**").join(path.as_path())),
            }
        }
        // npm never packs these, whatever `files` says.
        selection.leave(patterns, "node_modules");
        selection.leave(patterns, ".npmrc");
        selection
    }
}

impl Facet {
    pub(crate) fn traits(&self) -> Option<&'static Traits> {
        self.kind.format().map(|format| format.traits())
    }
}
