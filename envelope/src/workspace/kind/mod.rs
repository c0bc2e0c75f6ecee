//! The kinds of workspace, behind one interface. A new kind is one more file here.

mod cargo;
mod go;
mod javascript;
mod toml_file;
mod uv;

use std::path::Path;

use sb_shared::Result;
use sb_shared::path::RelativePath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::declaration::Declaration;
use crate::git::Tree;

/// Where a package is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// `workspaces` in `package.json`, for npm and yarn.
    Npm,
    /// `pnpm-workspace.yaml`.
    Pnpm,
    /// `[workspace]` in `Cargo.toml`.
    Cargo,
    /// `go.work`.
    Go,
    /// `[tool.uv.workspace]` in `pyproject.toml`.
    Uv,
    /// `components` in `sb.json`, and nowhere else.
    Sb,
}

impl Kind {
    /// Those that have manifests. Of two with the same manifest, the first that lists a package has it.
    pub(crate) const WITH_MANIFESTS: [Self; 5] =
        [Self::Pnpm, Self::Npm, Self::Cargo, Self::Go, Self::Uv];

    pub(crate) fn format(self) -> Option<&'static dyn Format> {
        Some(match self {
            Self::Npm => &javascript::JavaScript::Npm,
            Self::Pnpm => &javascript::JavaScript::Pnpm,
            Self::Cargo => &cargo::Cargo,
            Self::Go => &go::Go,
            Self::Uv => &uv::Uv,
            Self::Sb => return None,
        })
    }
}

/// What never varies within a kind.
pub(crate) struct Traits {
    /// The file in each package's directory.
    pub(crate) manifest: &'static str,
    /// The root's file that lists the packages, where the root's manifest does not.
    pub(crate) index: Option<&'static str>,
    /// The profile that is on by itself.
    pub(crate) profile: &'static str,
    /// What every hidden package shows beside its manifest.
    pub(crate) published: &'static [&'static str],
    /// What a dependency shows, where the toolchain can do without its source.
    pub(crate) of_dependency: Option<&'static [&'static str]>,
    /// Directories at the root in which the toolchain keeps what it made of every package's source.
    pub(crate) shared_outputs: &'static [&'static str],
    /// Caches that its tools write beside a configuration file, which may lie above the component.
    pub(crate) caches: &'static [&'static str],
    /// Whether whatever a member depends on by path is a member too.
    pub(crate) adopts_dependencies: bool,
}

pub(crate) trait Format {
    fn traits(&self) -> &'static Traits;

    /// Reads the manifest of the package in `dir`. `name` is for messages.
    fn parse(&self, dir: &Path, name: &str, bytes: Vec<u8>) -> Result<Manifest>;

    /// Reads the file that [`Traits::index`] names, and gives what [`Manifest::members`] would.
    fn parse_index(&self, _name: &str, _bytes: Vec<u8>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Dependencies that only the source tells: each file with a name that it imports, of which a
    /// package's name is the part up to some slash.
    fn imports(&self, _tree: &Tree) -> Result<Vec<(RelativePath, Want)>> {
        Ok(Vec::new())
    }
}

/// All that a manifest says about what is visible and writable.
#[derive(Debug, Default, Hash)]
pub(crate) struct Manifest {
    pub(crate) name: Option<String>,
    /// At the root: globs of packages. One that starts with `!` excludes, and the last match decides.
    pub(crate) members: Vec<String>,
    /// More names for packages. Those for other packages count only at the root.
    pub(crate) aliases: Vec<(String, RelativePath)>,
    pub(crate) wants: Vec<Want>,
    /// What it publishes, in the form of npm's `files`.
    pub(crate) files: Vec<String>,
    /// Globs of the files without which the toolchain cannot load the package.
    pub(crate) targets: Vec<String>,
    pub(crate) declaration: Declaration,
}

/// A dependency, which may or may not be a package of the workspace.
#[derive(Debug, Hash)]
pub(crate) struct Want {
    pub(crate) target: Target,
    /// Only the package's own tests need it.
    pub(crate) dev: bool,
}

#[derive(Debug, Hash)]
pub(crate) enum Target {
    Name(String),
    Path(RelativePath),
}
