//! One request and its response, on a connection to the server that carries nothing else.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::dial::dial;
use crate::failure::Failure;
use crate::host::{HTTP_PORT, HTTPS_PORT};
use crate::http::body::Framing;
use crate::http::request::{Request, unreadable};
use crate::http::response::Response;
use crate::mask::Mask;
use crate::relay::Flow;
use crate::tls::Tls;
use crate::upstream::Traffic;
use crate::{Broker, Config};

const RESPONSE_BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Exchange<'a> {
    pub(crate) config: &'a Config,
    pub(crate) client: BufReader<&'a TcpStream>,
    pub(crate) request: Request,
}

impl Exchange<'_> {
    /// Passes the request on as it is.
    pub(crate) fn forward(mut self) -> Result<(), Failure> {
        let target = &self.request.target;
        let socket = dial(self.config, target, Traffic::PlainRequest)?;
        let (host, mut origin) = (target.authority(HTTP_PORT), String::new());
        if let Some(parent) = self.config.upstream.parent(target, Traffic::PlainRequest) {
            origin = format!("http://{host}");
            if let Some(login) = &parent.login {
                self.request.fields.set("Proxy-Authorization", login);
            }
        }
        self.send(&self.request.head(&origin, &host), &mut &socket)?;
        let (server, response) = self.receive(&socket)?;
        let mut client = *self.client.get_ref();
        let passed = client.write_all(&response.head()).and_then(|()| {
            match response.body(&self.request.method) {
                Framing::Length(length) => Flow::new(server, client).run(length),
                Framing::Unstated => Flow::new(server, client).run(u64::MAX),
                Framing::Chunked => {
                    Flow::new(server, client).run_while_wanted(self.config.bounds.idle)
                }
            }
        });
        self.end(&passed);
        Ok(())
    }

    /// Makes the request over TLS, with the credentials of the host that `broker` is for.
    pub(crate) fn broker(mut self, broker: &Broker, tls: &Tls) -> Result<(), Failure> {
        let mask = self.add_credentials(broker)?;
        let socket = dial(self.config, &broker.outside, Traffic::Tunnel)?;
        let mut server = tls.secure(&broker.outside.host, socket).map_err(|cause| {
            Failure::gateway(format_args!("TLS with {}", broker.outside), &cause)
        })?;
        self.send(&self.request.head("", &broker.outside.authority(HTTPS_PORT)), &mut server)?;
        let (server, mut response) = self.receive(server)?;
        let location = response.fields.values("location").next();
        if let Some(inside) = location.and_then(|url| broker.translate(str::from_utf8(url).ok()?)) {
            response.fields.set("Location", &inside);
        }
        let mut head = response.head();
        mask.cover(&mut head);
        let (mut client, framing) = (*self.client.get_ref(), response.body(&self.request.method));
        self.end(&client.write_all(&head).and_then(|()| pass(framing, server, client, mask)));
        Ok(())
    }

    /// Returns the mask that keeps them out of the response.
    fn add_credentials(&mut self, broker: &Broker) -> Result<Mask, Failure> {
        if ["TRACE", "TRACK"].iter().any(|echo| self.request.method.eq_ignore_ascii_case(echo)) {
            let why = "this method would echo the credential";
            return Err(Failure::new("405 Method Not Allowed", why));
        }
        // The mask cannot see into a compressed body.
        self.request.fields.set("Accept-Encoding", "identity");
        let mut secrets = Vec::new();
        for (other, credential) in &self.config.brokers {
            if other.inside == broker.inside && other.outside == broker.outside {
                self.request.fields.set(&other.header, credential.value());
                secrets.extend(credential.secrets());
            }
        }
        Ok(Mask::new(secrets))
    }

    /// Sends the head and streams the body. A server that stops listening is no failure yet: it may
    /// have answered early.
    fn send(&mut self, head: &[u8], server: &mut impl Write) -> Result<(), Failure> {
        let framing = self.request.framing;
        if server.write_all(head).and_then(|()| server.flush()).is_err()
            || framing == Framing::Unstated
        {
            return Ok(());
        }
        if self.request.expects_continue {
            let mut client = *self.client.get_ref();
            client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").map_err(unreadable)?;
        }
        let mut is_deaf = false;
        let sent = framing.read(&mut self.client, |piece| {
            framing.write(server, piece).inspect_err(|_| is_deaf = true)
        });
        match sent {
            Err(cause) if !is_deaf => return Err(unreadable(cause)),
            Err(_) => {}
            Ok(()) => drop(framing.finish(server)),
        }
        Ok(())
    }

    fn receive<S: Read>(&self, server: S) -> Result<(BufReader<S>, Response), Failure> {
        let mut server = BufReader::with_capacity(RESPONSE_BUFFER_BYTES, server);
        match Response::read(&mut server, Instant::now() + self.config.bounds.idle) {
            Ok(response) => Ok((server, response)),
            Err(cause) => {
                Err(Failure::gateway(format_args!("the answer of {}", self.request.target), &cause))
            }
        }
    }

    /// A response that broke off must not look whole, even if only the close would mark its end.
    fn end(&self, passed: &io::Result<()>) {
        if passed.is_err() {
            // This dissolves the connection with a reset.
            let _ = rustix::net::connect_unspec(self.client.get_ref());
        }
    }
}

fn pass(
    framing: Framing,
    mut server: impl BufRead,
    mut client: &TcpStream,
    mut mask: Mask,
) -> io::Result<()> {
    framing.read(&mut server, |piece| framing.write(&mut client, &mask.push(piece)))?;
    framing.write(&mut client, &mask.finish())?;
    framing.finish(&mut client)
}
