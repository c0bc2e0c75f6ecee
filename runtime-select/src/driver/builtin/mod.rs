//! The builtin driver: namespaces and the new mount API, called directly. The launcher works out
//! every step beforehand; an init, cloned into the namespaces, only carries them out.

mod copy;
mod identity;
mod protocol;
pub(crate) mod seccomp;
pub(crate) mod steps;
pub(crate) mod steward;
pub(crate) mod sys;
mod trouble;

use std::ffi::CString;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::process::{Pid, Signal};
use sb_shared::{Error, IoContext, Result};

use self::protocol::{Channel, Message};
use self::sys::init::{Init, Script};
use super::{Driver, Ending, Event, Exit, Sandbox, Streams, Whom};
use crate::Job;
use crate::limits::{self, Confinement, Enforcement};
use crate::plan::NetworkMode;

pub(crate) struct Builtin;

impl Driver for Builtin {
    fn has_overlays(&self) -> bool {
        true
    }

    fn check(&self, job: &Job) -> Result<Enforcement> {
        trouble::check_mount_count(job.layout.entries.len())?;
        Ok(Enforcement {
            limits: limits::survey(&job.limits),
            host_sockets_closed: sys::landlock::Abi::of_kernel().closes_sockets(),
        })
    }

    fn create(&self, job: &Job, streams: Streams) -> Result<Box<dyn Sandbox>> {
        launch(job, streams, Tenant::Command)
    }
}

/// What runs in the namespaces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tenant {
    Command,
    /// A runtime that builds a sandbox of its own in them, and so keeps its powers there.
    Runtime,
}

pub(crate) fn launch(job: &Job, streams: Streams, tenant: Tenant) -> Result<Box<dyn Sandbox>> {
    let confinement = Confinement::create(&job.limits, &job.enforcement, 1)?;
    let terminal = streams.terminal.as_ref().map(|terminal| terminal.path.as_path());
    let mut steps = steps::of(&job.layout, terminal)?;
    // A runtime writes id maps, and may mount a /proc of its own only where none is covered.
    steps.retain(|step| tenant == Tenant::Command || !step.guards_proc());
    let script = Script {
        steps,
        confined: tenant == Tenant::Command,
        cwd: steps::c_string(&job.cwd)?,
        argv: job.argv.iter().map(steps::c_string).collect::<Result<_>>()?,
        env: environment(job)?,
        own_network: job.network.mode != NetworkMode::Host,
        cgroup_doors: confinement.doors()?,
        rlimits: confinement.rlimits.clone(),
        landlock: sys::landlock::Abi::of_kernel(),
        granted_sockets: steps::granted_sockets(&job.layout)?,
        filter: seccomp::filter()?,
        streams,
    };
    let (channel, inits) = Channel::pair().doing("make a socket pair")?;
    let init = Init::spawn(&script, inits).map_err(trouble::no_namespaces)?;
    let mut sandbox = Namespaces { init, channel, confinement, ending: None };
    identity::map(sandbox.init.pid(), job.user)?;
    // If init has failed already, its own message says more than the closed channel.
    let _ = sandbox.channel.send(Message::Proceed);
    match sandbox.receive()? {
        Some(Message::Ready) => sandbox.confinement.adopt(sandbox.init.pid())?,
        Some(Message::Failed { stage, errno }) => {
            return Err(trouble::explain(&script, stage, errno));
        }
        _ => return Err(trouble::vanished(sandbox.confinement.out_of_memory())),
    }
    Ok(Box::new(sandbox))
}

/// Each variable as `NAME=VALUE`.
fn environment(job: &Job) -> Result<Vec<CString>> {
    let default_path = job.default_path().map(|path| ("PATH".as_ref(), path.as_ref()));
    let variables = job.env.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()));
    let joined =
        variables.chain(default_path).map(|(name, value)| [name, value].join("=".as_ref()));
    joined.map(steps::c_string).collect()
}

/// The fields drop in this order: the cgroups can go only once init has been reaped.
struct Namespaces {
    init: Init,
    channel: Channel,
    confinement: Confinement,
    ending: Option<Ending>,
}

impl Namespaces {
    fn receive(&self) -> Result<Option<Message>> {
        self.channel.receive().doing("hear from the sandbox's init")
    }
}

impl Sandbox for Namespaces {
    fn start(&mut self) -> Result<()> {
        self.channel.send(Message::Proceed).doing("start the sandbox")
    }

    fn signal(&mut self, signal: Signal, whom: Whom) -> Result<()> {
        // An init that has gone took everything with it, and `wait` says so.
        let _ = self
            .channel
            .send(Message::Signal { number: signal.as_raw(), group: whom == Whom::Group });
        Ok(())
    }

    fn events(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }

    fn wait(&mut self) -> Result<Event> {
        if let Some(ending) = &self.ending {
            return Ok(Event::Ended(ending.clone()));
        }
        let (exit, peak_kib) = match self.receive()? {
            Some(Message::Stopped) => return Ok(Event::Stopped),
            Some(Message::Ended { exit, peak_kib }) => (exit, Some(peak_kib)),
            Some(Message::Failed { errno, .. }) => {
                return Err(Error::io("start the command", errno));
            }
            // Init was killed, which ends its namespace.
            _ => {
                self.init.end();
                (Exit::Signal(9), None)
            }
        };
        let peak_memory_bytes =
            self.confinement.peak_memory_bytes().or(peak_kib.map(|kib| u64::from(kib) << 10));
        let ending = Ending {
            exit,
            out_of_memory: self.confinement.out_of_memory(),
            peak_memory_bytes,
            duration: None,
        };
        Ok(Event::Ended(self.ending.insert(ending).clone()))
    }

    fn remove(self: Box<Self>) -> Result<()> {
        Ok(())
    }

    fn network_process(&self) -> Option<Pid> {
        Some(self.init.pid())
    }
}
