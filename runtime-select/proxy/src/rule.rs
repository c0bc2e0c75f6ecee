//! One entry of the allowlist.

use std::str::FromStr;

use crate::Invalid;
use crate::host::{Host, Target};

/// `api.example.org`, `*.example.org` or an address, each with an optional port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    hosts: Hosts,
    /// Without one, 80 and 443.
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    One(Host),
    Under(String),
}

impl Rule {
    pub(crate) fn allows(&self, target: &Target) -> bool {
        self.covers(&target.host)
            && self.port.map_or(target.has_web_port(), |port| port == target.port)
    }

    /// Whether the rule is about `host`, on whatever port.
    pub fn names(&self, host: &str) -> bool {
        host.parse().is_ok_and(|host| self.covers(&host))
    }

    fn covers(&self, host: &Host) -> bool {
        match &self.hosts {
            Hosts::One(one) => one == host,
            Hosts::Under(domain) => host.is_under(domain),
        }
    }
}

impl FromStr for Rule {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains('/') {
            return Err(Invalid::new("a host has no scheme, path or prefix length"));
        }
        let domain = text.strip_prefix("*.");
        let (host, port) = Host::with_port(domain.unwrap_or(text))?;
        let hosts = match (domain, host) {
            (None, host) => Hosts::One(host),
            (Some(_), Host::Name(domain)) => Hosts::Under(domain),
            (Some(_), Host::Address(_)) => return Err(Invalid::new("*. goes before a name")),
        };
        Ok(Self { hosts, port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_allows_its_hosts_and_ports_and_no_others() {
        let table = [
            ("A.example", "a.example:80 A.EXAMPLE.:443", "a.example:22 b.a.example ba.example"),
            ("a.example:22", "a.example:22", "a.example:80 a.example:443"),
            ("*.a.example", "b.a.example c.b.a.example", "a.example ba.example b.a.example.org"),
            ("127.0.0.1:81", "127.0.0.1:81 [::ffff:7f00:1]:81", "127.0.0.2:81 localhost:81"),
            ("[::1]", "[0::1]:443", "[::2] 127.0.0.1"),
        ];
        for (text, allowed, others) in table {
            let rule: Rule = text.parse().unwrap();
            let allows = |target: &str| rule.allows(&Target::parse(target, 80).unwrap());
            assert!(allowed.split(' ').all(allows), "{text}");
            assert!(!others.split(' ').any(allows), "{text}");
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_no_rule() {
        let texts = "|*|*.|a.*.b|*a.b|*.10.0.0.1|a..b|.a|-a|a b|a:|a:0|a:+1|a:65536|a:1:2|::1|[a]\
            |[fe80::1%eth0]|u@a|https://a|10.0.0.0/8|127.1|0x7f000001|2130706433|010.0.0.1|é.example";
        for text in texts.split('|') {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}
