//! The answer of a selection, as every report and piece of evidence carries it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use sb_shared::{input, path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::host::Platform;
use crate::plan::NetworkMode;
use crate::policy::Policy;

sb_shared::schema_tag!(pub(super) SelectionTag = "sb.runtime/1");

/// Which runtime a run gets, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    pub(super) schema: SelectionTag,
    pub(super) runtime: RuntimeName,
    /// Where the choice of runtime came from.
    pub(super) source: Source,
    pub(super) platform: Platform,
    /// Whether the runtime works through user namespaces, for a caller who is not root.
    pub(super) rootless: bool,
    pub(super) settings: Settings,
    /// What the policy's file said. A selection that was read back from a document has none.
    #[serde(skip)]
    pub(super) policy: Option<Policy>,
}

/// A setting that has no value is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) struct Settings {
    /// The runtime's program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binary: Option<PathSetting>,
    /// The directory that stands in for the host's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rootfs: Option<PathSetting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Setting<String>>,
    /// The runsc store, where something was taken from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<PathSetting>,
    /// The site policy's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PathSetting>,
    /// A mode that is not named gives way to the plan's.
    pub network: Setting<NetworkMode>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Setting<T> {
    pub value: T,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct PathSetting {
    #[serde(with = "path::json")]
    #[schemars(with = "String")]
    pub value: PathBuf,
    pub source: Source,
}

/// Where a value came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Flag,
    Environment,
    Store,
    #[default]
    Default,
}

impl Source {
    /// Whether the caller said so.
    pub(crate) fn is_named(self) -> bool {
        matches!(self, Self::Flag | Self::Environment)
    }
}

impl Selection {
    pub fn runtime(&self) -> RuntimeName {
        self.runtime
    }

    /// Where the choice of runtime came from.
    pub fn source(&self) -> Source {
        self.source
    }

    pub fn rootless(&self) -> bool {
        self.rootless
    }

    /// The runtime's program, as an absolute path. Only `builtin` has none.
    pub fn binary(&self) -> Option<&Path> {
        self.settings.binary.as_ref().map(|setting| setting.value.as_path())
    }

    /// An absolute path, which may be or lie behind a link. `None` is the host's root.
    pub fn rootfs(&self) -> Option<&Path> {
        let named = self.settings.rootfs.as_ref().map(|setting| setting.value.as_path());
        // The host's root under another name must still have its homes hidden.
        named.filter(|dir| dir.canonicalize().ok().as_deref() != Some(Path::new("/")))
    }

    pub fn image(&self) -> Option<&str> {
        self.settings.image.as_ref().map(|setting| setting.value.as_str())
    }

    pub(crate) fn with_image(mut self, value: String) -> Self {
        self.settings.image = Some(Setting { value, source: Source::Default });
        self
    }

    /// The mode, if a flag or a variable named one.
    pub fn network(&self) -> Option<NetworkMode> {
        let network = &self.settings.network;
        network.source.is_named().then_some(network.value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeName {
    Builtin,
    Bwrap,
    Runsc,
    Docker,
    Podman,
}

impl RuntimeName {
    pub const ALL: [Self; 5] =
        [Self::Builtin, Self::Bwrap, Self::Runsc, Self::Docker, Self::Podman];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Builtin => "builtin",
            Self::Bwrap => "bwrap",
            Self::Runsc => "runsc",
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }

    /// Whether it runs images, and makes its own networks.
    pub fn is_engine(self) -> bool {
        matches!(self, Self::Docker | Self::Podman)
    }
}

impl FromStr for RuntimeName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_named = |name: &Self| name.as_str().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let slip = input::nearest(text.trim(), Self::ALL.map(Self::as_str));
            let slip = slip.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default();
            format!(
                "unknown runtime \"{text}\"{slip}: expected builtin, bwrap, runsc, docker or podman"
            )
        })
    }
}

impl fmt::Display for RuntimeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

sb_shared::json_string!(RuntimeName, "builtin, bwrap, runsc, docker or podman");
