//! `--allow-host` and `--broker`.

use clap::Args;
use sb_shared::{Error, Result};

use crate::plan::{Broker, Network, NetworkMode};

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Network")]
pub struct NetworkOptions {
    /// Let the command reach a host: api.example.org, *.example.org or host:port
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<String>,
    /// Reach HOST over TLS with HEADER set from VARIABLE, which stays outside the sandbox
    #[arg(long, value_name = "HOST=HEADER:VARIABLE")]
    broker: Vec<String>,
}

impl NetworkOptions {
    /// Adds the flags' hosts to those that profiles or a plan gave, and settles the mode: `named`,
    /// from `--network` or `SB_NETWORK`, else `allow` where there are hosts.
    pub fn apply(&self, named: Option<NetworkMode>, network: &mut Network) -> Result<()> {
        network.allow_hosts.extend(self.allow_host.iter().cloned());
        for flag in &self.broker {
            network.brokers.push(broker(flag)?);
        }
        let has_hosts = !network.allow_hosts.is_empty() || !network.brokers.is_empty();
        network.mode = match (named, network.mode) {
            (Some(mode), _) => mode,
            (None, NetworkMode::None) if has_hosts => NetworkMode::Allow,
            (None, mode) => mode,
        };
        Ok(())
    }
}

fn broker(flag: &str) -> Result<Broker> {
    let parts = flag.split_once('=').and_then(|(host, rest)| Some((host, rest.split_once(':')?)));
    let (host, (header, variable)) =
        parts.ok_or_else(|| Error::invalid("--broker takes HOST=HEADER:VARIABLE"))?;
    Ok(Broker { host: host.to_owned(), header: header.to_owned(), variable: variable.to_owned() })
}
