//! Accepts connections, a bounded number at a time, and gives each a thread.

use std::io::{self, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crate::connection::Service;
use crate::failure::Failure;
use crate::host::Target;
use crate::refusal::Record;
use crate::tls::Tls;
use crate::{Broker, Credential, Refusal, Rule, Upstream};

const STACK_BYTES: usize = 512 << 10;
const BACKLOG: i32 = 1024;

/// What a proxy lets through, and by which way.
#[derive(Clone, Debug)]
pub struct Config {
    rules: Vec<Rule>,
    pub(crate) brokers: Vec<(Broker, Credential)>,
    pub(crate) upstream: Upstream,
    pub(crate) bounds: Bounds,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub(crate) connections: usize,
    /// For a client to say what it wants.
    pub(crate) head: Duration,
    /// Without a byte in either direction. A model's API may think for ten minutes.
    pub(crate) idle: Duration,
}

impl Config {
    pub fn new(rules: Vec<Rule>, upstream: Upstream) -> Self {
        let (head, idle) = (Duration::from_secs(30), Duration::from_secs(15 * 60));
        let bounds = Bounds { connections: 1024, head, idle };
        Self { rules, brokers: Vec::new(), upstream, bounds }
    }

    /// A host may have several, each for a header of its own.
    pub fn add_broker(&mut self, broker: Broker, credential: Credential) {
        self.brokers.push((broker, credential));
    }

    pub(crate) fn allows(&self, target: &Target) -> bool {
        self.rules.iter().any(|rule| rule.allows(target))
    }
}

/// A running proxy. Dropping it stops new connections; open ones end with their clients.
pub struct Proxy {
    listener: Arc<TcpListener>,
    service: Arc<Service>,
}

impl Proxy {
    /// Root certificates are read now, before any client could change them.
    pub fn start(listener: TcpListener, config: Config) -> io::Result<Self> {
        let tls = (!config.brokers.is_empty()).then(Tls::new).transpose()?;
        let service = Arc::new(Service { config, tls, refused: Record::default() });
        rustix::net::listen(&listener, BACKLOG)?;
        let listener = Arc::new(listener);
        let proxy = Self { listener: listener.clone(), service: service.clone() };
        worker().spawn(move || accept(&listener, &service))?;
        Ok(proxy)
    }

    /// The hosts refused so far, in order of name.
    pub fn refused(&self) -> Vec<Refusal> {
        self.service.refused.list()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // This wakes the thread that waits in `accept`.
        let _ = rustix::net::shutdown(&*self.listener, rustix::net::Shutdown::Read);
    }
}

pub(crate) fn worker() -> thread::Builder {
    thread::Builder::new().name("proxy".into()).stack_size(STACK_BYTES)
}

/// One of the bounded number of connections, until it is dropped.
struct Slot(Arc<AtomicUsize>);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

fn accept(listener: &TcpListener, service: &Arc<Service>) {
    let (open, most) = (Arc::new(AtomicUsize::new(0)), service.config.bounds.connections);
    loop {
        match listener.accept() {
            Ok((socket, _)) if open.load(Ordering::Relaxed) >= most => turn_away(socket, most),
            Ok((socket, _)) => {
                open.fetch_add(1, Ordering::Relaxed);
                let (slot, service) = (Slot(open.clone()), service.clone());
                // If no thread can be had, the connection is closed with the closure.
                let _ = worker().spawn(move || {
                    service.serve(&socket);
                    drop(slot);
                });
            }
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => return,
            // Out of descriptors or memory: clients wait in the backlog until some are free.
            Err(_) => thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn turn_away(mut socket: TcpStream, most: usize) {
    let why = format!("{most} connections are open, which is the limit");
    // A new socket has room for this, so the write does not wait.
    let _ = socket.write_all(Failure::new("503 Service Unavailable", why).response().as_bytes());
}
