//! `list`: the workspace's packages.

use sb_shared::path::RelativePath;
use sb_shared::{Outcome, Result, output};
use schemars::JsonSchema;
use serde::Serialize;

use crate::cache::Cache;
use crate::cli::ListCommand;
use crate::disk::Worktree;
use crate::site::Site;
use crate::workspace::{Kind, Replacement, Uncommitted, Workspace};

sb_shared::schema_tag!(ListingTag = "sb.envelope.list/1");

/// The packages at HEAD, without the root's.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    schema: ListingTag,
    components: Vec<Component>,
}

#[derive(Serialize, JsonSchema)]
struct Component {
    /// From the worktree.
    path: RelativePath,
    /// The name in its manifest, else that of its folder.
    name: String,
    kind: Kind,
}

pub(crate) fn list(command: &ListCommand) -> Result<Outcome> {
    let site = Site::open(&command.worktree)?;
    let replacement = command.config.as_deref().map(Replacement::read).transpose()?;
    let workspace = Workspace::load(&site, &Cache::open(&site.worktree)?, replacement.as_ref())?;
    workspace.warn(Uncommitted::find(&workspace, &site.worktree), &Worktree::new(&site.worktree));
    let components = workspace.members().map(|package| Component {
        path: package.path.clone(),
        name: package.name(),
        kind: package.kind(),
    });
    let listing = Listing { schema: ListingTag, components: components.collect() };
    output::document(&listing).map(|()| Outcome::Yes)
}
