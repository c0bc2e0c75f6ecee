//! The engine's command that makes a session's container.

use std::process::Command;

use sb_engine::{Dialect, Engine, Image, Info, Variables, bind_option};
use sb_shared::{Error, Result};

use crate::inside::{INIT, SHELL};
use crate::record::Record;
use crate::spec::{Limits, Log};
use crate::{Bind, Blueprint, Id, Network};

pub(crate) struct Creation<'a> {
    pub engine: &'a Engine,
    pub info: &'a Info,
    pub id: &'a Id,
    pub blueprint: &'a Blueprint,
    pub record: &'a Record,
    pub image: &'a Image,
    pub binds: &'a [Bind],
}

impl Creation<'_> {
    /// The command, and the variables that it reads from stdin.
    pub(crate) fn command(&self) -> Result<(Command, Variables)> {
        let Self { engine, info, id, blueprint, record, .. } = *self;
        let spec = &blueprint.spec;
        let mut command = engine.command(["create", "--pull=never", "--name", &id.container()]);
        command.args(["--cap-drop=ALL", "--security-opt=no-new-privileges"]);
        command.args(spec.capabilities.iter().map(|name| format!("--cap-add={name}")));
        command.args(engine.user_options(info, engine.callers_ids(info)));
        let labels = spec.labels.iter().map(|(name, value)| format!("{name}={value}"));
        command.args(labels.chain(record.labels(id)?).map(|label| format!("--label={label}")));
        command.args(self.network_options());
        command.args(limit_options(&blueprint.limits));
        command.args(log_options(engine.dialect(), &spec.log));
        for Bind { source, target, read_only } in self.binds {
            command.arg(bind_option(source, target, *read_only)?);
        }
        if !self.binds.is_empty() {
            command.arg(format!("--workdir={}", spec.workspace_root));
        }
        let variables = self.variables()?;
        variables.add_to(&mut command);
        variables.forbid_proxies(engine.dialect(), &mut command);
        command.args(["--entrypoint", SHELL, "--", &record.image, "-c", INIT, "sb-runtime"]);
        command.args(&spec.command);
        Ok((command, variables))
    }

    fn network_options(&self) -> Vec<String> {
        let network = &self.record.network;
        let mut options = vec![match (network, self.engine.dialect()) {
            // Without root, podman's own default is not a bridge.
            (Network::Bridge, Dialect::Podman) => "--network=private".to_owned(),
            _ => format!("--network={network}"),
        }];
        let published = self.blueprint.spec.ports.iter().filter(|_| *network == Network::Bridge);
        options.extend(published.map(|port| format!("--publish=127.0.0.1::{port}/tcp")));
        let hosts = self.blueprint.spec.extra_hosts.iter();
        options.extend(hosts.map(|(name, address)| format!("--add-host={name}:{address}")));
        options
    }

    fn variables(&self) -> Result<Variables> {
        let mut env = self.blueprint.spec.env.clone();
        // The image has no account for the caller, and so no home that the caller could write.
        let has_home = self.image.env.iter().any(|pair| pair.starts_with("HOME="));
        if !has_home && self.engine.callers_ids(self.info).0 != 0 {
            env.entry("HOME".to_owned()).or_insert_with(|| "/tmp".to_owned());
        }
        Variables::new(env)
    }
}

/// An engine takes a limit that it cannot enforce with no more than a warning.
pub(crate) fn require_enforceable(engine: &Engine, info: &Info, limits: &Limits) -> Result<()> {
    let lacking = [
        ("memory", limits.memory.is_some() && !info.limits_memory),
        ("pids", limits.pids.is_some() && !info.limits_pids),
        ("cpus", limits.cpus.is_some() && !info.limits_cpus),
    ];
    let lacking: Vec<_> = lacking.iter().filter(|(_, lacks)| *lacks).map(|(key, _)| *key).collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let (name, lacking) = (engine.dialect().name(), lacking.join(" or "));
    Err(Error::unavailable(format!("{name} cannot limit {lacking} on this host"))
        .with_hint("leave that limit out; without root, limits need cgroup v2 and systemd"))
}

fn limit_options(limits: &Limits) -> impl Iterator<Item = String> {
    let options = [
        limits.memory.map(|size| format!("--memory={}", size.0)),
        limits.memory.map(|size| format!("--memory-swap={}", size.0)),
        limits.shm.map(|size| format!("--shm-size={}", size.0)),
        limits.cpus.map(|cpus| format!("--cpus={cpus:.5}")),
        limits.pids.map(|pids| format!("--pids-limit={pids}")),
    ];
    options.into_iter().flatten()
}

fn log_options(dialect: Dialect, log: &Log) -> Vec<String> {
    let driver = if dialect == Dialect::Docker { "json-file" } else { "k8s-file" };
    let mut options = vec![format!("--log-driver={driver}")];
    if let Some(size) = log.max_size.0 {
        options.push(format!("--log-opt=max-size={}", size.0));
        if dialect == Dialect::Docker {
            options.push(format!("--log-opt=max-file={}", log.max_files));
        }
    }
    options
}
