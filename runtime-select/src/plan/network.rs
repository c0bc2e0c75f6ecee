//! What a sandbox can reach over the network.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Network {
    #[serde(default)]
    pub mode: NetworkMode,
    /// For `allow`: `api.example.org`, `*.example.org` or `host:port`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_hosts: Vec<String>,
    /// For `allow`: hosts whose credential stays outside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub brokers: Vec<Broker>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NetworkMode {
    /// A loopback of the sandbox's own, and nothing else.
    #[default]
    None,
    /// The listed hosts, through a proxy in the launcher.
    Allow,
    /// The outside, without the host's loopback.
    Private,
    /// The host's own network.
    Host,
}

impl FromStr for NetworkMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "allow" => Ok(Self::Allow),
            "private" | "bridge" => Ok(Self::Private),
            "host" => Ok(Self::Host),
            _ => Err(format!(
                "unknown network mode \"{text}\": expected none, allow, private or host"
            )),
        }
    }
}

impl fmt::Display for NetworkMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Allow => "allow",
            Self::Private => "private",
            Self::Host => "host",
        })
    }
}

sb_shared::json_string!(NetworkMode, "none, allow, private (also bridge) or host");

/// The proxy sets `header` on requests to `host`, from the launcher's `variable`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Broker {
    pub host: String,
    pub header: String,
    pub variable: String,
}
