//! The kinds of drift, each with what was expected, what was found and what can be done.

use sb_shared::git::ObjectId;
use schemars::JsonSchema;
use serde::Serialize;

use crate::manifest::{Wanted, url};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Reason {
    /// Something other than a git repository is at the path, or a link is on the way to it.
    Occupied,
    /// The origin is not the manifest's URL.
    Origin,
    /// The pin is not the recorded one, and HEAD is not exactly the pin.
    Pin,
    /// The recorded commit is neither HEAD nor its ancestor.
    History,
    /// There is no record, and HEAD is not exactly what the ref names.
    Ref,
}

#[derive(Debug)]
pub(crate) struct Drift {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    pub(crate) remedy: String,
}

impl Drift {
    fn new(reason: Reason, expected: &str, found: &str, remedy: &str) -> Self {
        let message = url::redact(&format!("expected {expected}, found {found}"));
        Self { reason, message, remedy: format!("{remedy}, or move it away to get a new clone") }
    }

    pub(super) fn occupied(by: &str) -> Self {
        Self::new(Reason::Occupied, "a git repository", by, "choose another dir in the manifest")
    }

    pub(super) fn origin(url: &str, found: Option<&str>) -> Self {
        let verb = if found.is_some() { "set-url" } else { "add" };
        let remedy =
            format!("change url in the manifest, run `git remote {verb} origin {url}` in it");
        // A guest chose this text, and its length.
        let found = format!("{:.300}", url::redact(found.unwrap_or("no origin")));
        Self::new(Reason::Origin, &format!("the origin {url}"), &found, &remedy)
    }

    pub(super) fn history(held: &ObjectId, head: Option<&ObjectId>) -> Self {
        let expected = format!("HEAD at {held} or on top of it");
        let remedy =
            format!("check out a commit that builds on {held:.12}, pin HEAD with `sb-seed lock`");
        Self::new(Reason::History, &expected, &describe(head), &remedy)
    }

    /// Without a record, HEAD is not at `tip`: what `wanted` names in the repository.
    pub(super) fn elsewhere(
        wanted: Wanted,
        tip: Option<&ObjectId>,
        head: Option<&ObjectId>,
    ) -> Self {
        let (reason, what) = match wanted {
            Wanted::Pin(_) => (Reason::Pin, "the pinned commit".to_owned()),
            Wanted::Ref(name) => (Reason::Ref, format!("the ref {name}")),
            Wanted::DefaultBranch => (Reason::Ref, "the default branch, origin/HEAD".to_owned()),
        };
        let (expected, step) = match tip {
            Some(tip) => (format!("HEAD at {what} ({tip})"), format!("check out {tip:.12}")),
            None => {
                (format!("HEAD at {what} (not in this clone)"), "fetch it and check it out".into())
            }
        };
        Self::new(
            reason,
            &expected,
            &describe(head),
            &format!("{step}, pin HEAD with `sb-seed lock`"),
        )
    }
}

fn describe(head: Option<&ObjectId>) -> String {
    head.map_or_else(|| "no commit".to_owned(), |head| format!("HEAD at {head}"))
}
