//! What the caller named: each flag, else its variable.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::str::FromStr;

use sb_shared::{Error, Result};

use super::host::Host;
use super::selection::{PathSetting, Setting};
use super::{RuntimeName, SelectOptions, Source};
use crate::plan::NetworkMode;

/// A path may be relative here, or empty to say "none".
pub(crate) struct Request {
    pub runtime: Option<Setting<RuntimeName>>,
    pub binary: Option<PathSetting>,
    pub rootfs: Option<PathSetting>,
    pub image: Option<Setting<String>>,
    pub store: Option<PathSetting>,
    pub policy: Option<PathSetting>,
    pub network: Option<Setting<NetworkMode>>,
    pub require_named: bool,
}

impl Request {
    pub(crate) fn read(options: &SelectOptions, host: &dyn Host) -> Result<Self> {
        let image = word::<String>(host, &options.image, "SB_IMAGE")?;
        Ok(Self {
            runtime: word(host, &options.runtime, "SB_RUNTIME")?,
            binary: path(host, &options.binary, "SB_RUNTIME_BINARY"),
            rootfs: path(host, &options.rootfs, "SB_ROOTFS"),
            image: image.filter(|image| !image.value.is_empty()),
            store: path(host, &options.store, "SB_STORE"),
            policy: path(host, &options.policy, "SB_POLICY"),
            network: word(host, &options.network, "SB_NETWORK")?,
            require_named: options.require_named || switch(host, "SB_REQUIRE_NAMED")?,
        })
    }

    pub(super) fn moved_to(self, runtime: RuntimeName) -> Self {
        let is_named = self.runtime.as_ref().is_some_and(|named| named.value == runtime);
        Self {
            runtime: Some(Setting { value: runtime, source: Source::Flag }),
            binary: self.binary.filter(|_| is_named),
            rootfs: self.rootfs.filter(|_| is_named),
            image: self.image.filter(|_| runtime.is_engine()),
            network: None,
            ..self
        }
    }
}

fn named(host: &dyn Host, flag: Option<&OsStr>, variable: &str) -> Option<(OsString, Source)> {
    let flag = flag.map(|value| (value.to_owned(), Source::Flag));
    flag.or_else(|| Some((host.variable(variable)?, Source::Environment)))
}

pub(crate) fn path(
    host: &dyn Host,
    flag: &Option<OsString>,
    variable: &str,
) -> Option<PathSetting> {
    let (value, source) = named(host, flag.as_deref(), variable)?;
    Some(PathSetting { value: PathBuf::from(value), source })
}

fn word<T: FromStr<Err: ToString>>(
    host: &dyn Host,
    flag: &Option<String>,
    variable: &str,
) -> Result<Option<Setting<T>>> {
    let Some((text, source)) = named(host, flag.as_deref().map(OsStr::new), variable) else {
        return Ok(None);
    };
    match text.to_string_lossy().trim().parse::<T>() {
        Ok(value) => Ok(Some(Setting { value, source })),
        Err(reason) if source == Source::Flag => Err(Error::invalid(reason.to_string())),
        Err(reason) => Err(Error::invalid(reason.to_string())
            .within(variable)
            .with_hint(format!("correct {variable}, or unset it"))),
    }
}

fn switch(host: &dyn Host, variable: &str) -> Result<bool> {
    let Some(value) = host.variable(variable) else { return Ok(false) };
    match value.to_string_lossy().trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(Error::invalid(format!("{variable} is neither true nor false"))
            .with_hint("set it to 1 or 0")),
    }
}
