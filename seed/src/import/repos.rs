//! Reads a vcstool `.repos` file as vcstool does, but in its order and with every version as text.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use sb_shared::input::{self, Document};
use sb_shared::{Error, Result};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::DuplicateKeyPolicy;
use serde_saphyr::Error::Budget;
use serde_saphyr::budget::BudgetBreach;

use crate::manifest::{MAX_REPOSITORIES, url};

#[derive(Deserialize)]
struct File {
    repositories: Option<Sources>,
}

#[derive(Default, Deserialize)]
pub(super) struct Source {
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) url: Option<String>,
    pub(super) version: Option<String>,
}

/// Gives each source with its key, which is its path.
pub(super) fn read(file: &Path) -> Result<Vec<(String, Source)>> {
    let name = input::name(file);
    let text = input::decode(&name, input::read(file, input::MAX_DOCUMENT)?)?;
    // An earlier command's error is YAML too.
    if let Err(error) =
        Document::from_bytes(&name, text.clone().into())?.parse::<serde::de::IgnoredAny>()
        && error.detail("earlierCode").is_some()
    {
        return Err(error);
    }
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let read: File = serde_saphyr::from_str_with_options(&text, options).map_err(|fault| {
        // The parser's own bound on its memory leaves room for twice as many as sb takes.
        if matches!(fault.without_snippet(), Budget { breach: BudgetBreach::Nodes { .. }, .. }) {
            return too_many(&name);
        }
        Error::invalid(url::redact(&format!("{name}: {}", fault.without_snippet())))
            .with_hint("a .repos file has `repositories:`, and under it each path with its type, url and version")
    })?;
    let sources = read.repositories.map(|sources| sources.0).unwrap_or_default();
    if sources.len() > MAX_REPOSITORIES { Err(too_many(&name)) } else { Ok(sources) }
}

fn too_many(name: &str) -> Error {
    Error::invalid(format!("{name} holds more than the limit of {MAX_REPOSITORIES} repositories"))
        .with_hint("split the file")
}

struct Sources(Vec<(String, Source)>);

impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Sources {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping from paths to repositories")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        let mut places = HashMap::new();
        while let Some((key, source)) = map.next_entry::<String, Option<Source>>()? {
            let place = *places.entry(key.clone()).or_insert(self.0.len());
            match self.0.get_mut(place) {
                Some(earlier) => earlier.1 = source.unwrap_or_default(),
                None => self.0.push((key, source.unwrap_or_default())),
            }
        }
        Ok(self)
    }
}
