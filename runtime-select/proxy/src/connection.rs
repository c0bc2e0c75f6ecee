//! Decides what becomes of one client's connection.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::dial::dial;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::host::Target;
use crate::http::request::{Asked, unreadable};
use crate::refusal::Record;
use crate::tls::Tls;
use crate::upstream::Traffic;
use crate::{Broker, Config, Refusal, relay};

/// The first byte that a TLS client sends. No HTTP method starts with it.
const TLS_HANDSHAKE: u8 = 0x16;

/// What all connections share.
pub(crate) struct Service {
    pub(crate) config: Config,
    /// There if any host is brokered.
    pub(crate) tls: Option<Tls>,
    pub(crate) refused: Record,
}

type Client<'a> = BufReader<&'a TcpStream>;

impl Service {
    pub(crate) fn serve(&self, mut socket: &TcpStream) {
        if let Err(failure) = self.answer(relay::reader(socket), None) {
            // Recorded first: the client may end, and the record be read, as soon as it is told.
            if let Some(refusal) = &failure.refusal {
                self.refused.add(refusal.clone());
            }
            let _ = socket.write_all(failure.response().as_bytes());
        }
        relay::hang_up(socket);
    }

    fn answer(&self, mut client: Client<'_>, tunnel: Option<&Target>) -> Result<(), Failure> {
        let (socket, bounds) = (*client.get_ref(), self.config.bounds);
        relay::tune(socket, bounds.head).map_err(unreadable)?;
        let asked = Asked::read(&mut client, tunnel, Instant::now() + bounds.head)?;
        relay::tune(socket, bounds.idle).map_err(unreadable)?;
        let request = match asked {
            Asked::Tunnel(target) => return self.tunnel(client, &target),
            Asked::Request(request) => request,
        };
        let exchange = Exchange { config: &self.config, client, request };
        match self.broker(&exchange.request.target) {
            Some((broker, tls)) => exchange.broker(broker, tls),
            None => self.admit(&exchange.request.target).and_then(|()| exchange.forward()),
        }
    }

    fn tunnel(&self, mut client: Client<'_>, target: &Target) -> Result<(), Failure> {
        let is_brokered = self.broker(target).is_some();
        if is_brokered {
            // Some clients, node's fetch among them, tunnel plain HTTP too.
            establish(&client)?;
            if client.fill_buf().map_err(unreadable)?.first() != Some(&TLS_HANDSHAKE) {
                return self.answer(client, Some(target));
            }
        }
        self.admit(target)?;
        let server = dial(&self.config, target, Traffic::Tunnel)?;
        if !is_brokered {
            establish(&client)?;
        }
        relay::tunnel(client, &server);
        Ok(())
    }

    fn broker(&self, target: &Target) -> Option<(&Broker, &Tls)> {
        self.brokers().find(|broker| broker.inside == *target).zip(self.tls.as_ref())
    }

    fn brokers(&self) -> impl Iterator<Item = &Broker> {
        self.config.brokers.iter().map(|(broker, _)| broker)
    }

    /// This comes before any look-up: a name in a DNS query is a way out too.
    fn admit(&self, target: &Target) -> Result<(), Failure> {
        if self.config.allows(target) {
            return Ok(());
        }
        let why = match self.brokers().find(|broker| broker.outside == *target) {
            Some(broker) => format!(
                "{target} is brokered as {}, and not allowed otherwise",
                broker.url_inside()
            ),
            None => format!("{target} is not allowed"),
        };
        Err(Failure::refused(Refusal::new(target, target), why))
    }
}

fn establish(client: &Client<'_>) -> Result<(), Failure> {
    let mut socket = *client.get_ref();
    socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").map_err(unreadable)
}
