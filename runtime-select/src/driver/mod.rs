//! The one interface behind which every runtime lives.

pub(crate) mod builtin;
mod bwrap;
pub mod container;
mod runsc;

use std::fs::File;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use sb_shared::{Error, IoContext, Result};

use crate::Job;
use crate::limits::Enforcement;
use crate::select::{RuntimeName, Selection};
use crate::view::Root;

pub(crate) fn of(selection: &Selection) -> Result<Box<dyn Driver>> {
    let binary = || {
        let missing = || Error::invalid("the selection names no binary");
        selection.binary().map(PathBuf::from).ok_or_else(missing)
    };
    match selection.runtime() {
        RuntimeName::Builtin => Ok(Box::new(builtin::Builtin)),
        RuntimeName::Docker | RuntimeName::Podman => {
            Ok(Box::new(container::Containers::new(selection)?))
        }
        RuntimeName::Bwrap => Ok(Box::new(bwrap::Bwrap::new(binary()?))),
        RuntimeName::Runsc => Ok(Box::new(runsc::Runsc { binary: binary()? })),
    }
}

pub(crate) trait Driver: Send + Sync {
    /// What its sandboxes have at `/`.
    fn root(&self, selection: &Selection) -> Result<Root> {
        match selection.rootfs() {
            Some(dir) => dir.canonicalize().at("open the root", dir).map(Root::Directory),
            None => Ok(Root::Host),
        }
    }

    /// Whether it can mount a `throwaway` directory.
    fn has_overlays(&self) -> bool;

    /// Refuses, by name, whatever of the job it cannot do, and says how it would enforce the rest.
    /// It makes nothing. A limit that it cannot enforce is `Mechanism::None`, not an error.
    fn check(&self, job: &Job) -> Result<Enforcement>;

    /// Makes a sandbox in which the command has not started.
    fn create(&self, job: &Job, streams: Streams) -> Result<Box<dyn Sandbox>>;

    /// Finds the sandbox that an earlier process made for a job of this name. `None` means that there
    /// is certainly none, as always for a runtime whose sandboxes die with their launcher.
    fn recover(&self, _job: &Job, _streams: Streams) -> Result<Option<Box<dyn Sandbox>>> {
        Ok(None)
    }
}

/// A sandbox that exists. Dropping one ends whatever runs in it.
pub trait Sandbox {
    /// Starts the command, unless this is a recovered sandbox in which it has started already.
    fn start(&mut self) -> Result<()>;

    /// Sends a signal. `KILL` ends everything in the sandbox. One that has ended is no error.
    fn signal(&mut self, signal: Signal, whom: Whom) -> Result<()>;

    /// Becomes readable when [`Self::wait`] has something to say.
    fn events(&self) -> BorrowedFd<'_>;

    /// Waits for the next event. After `Ended`, nothing runs in the sandbox any more.
    fn wait(&mut self) -> Result<Event>;

    /// Removes all that the sandbox consists of.
    fn remove(self: Box<Self>) -> Result<()>;

    /// Told after the command's terminal got a new size, for a runtime that has one more in between.
    fn resized(&mut self) {}

    /// How long the command had been running when the sandbox was recovered.
    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }

    /// A process in the sandbox's network namespace, between `create` and `start`, where the
    /// launcher is the one to connect it.
    fn network_process(&self) -> Option<Pid> {
        None
    }
}

/// Who gets a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whom {
    /// The command's first process, as with `kill`.
    Command,
    /// Its process group, as with a key at a terminal.
    Group,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The command was suspended.
    Stopped,
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub exit: Exit,
    /// The kernel killed something for passing the memory limit.
    pub out_of_memory: bool,
    pub peak_memory_bytes: Option<u64>,
    /// How long it ran, where the runtime keeps its own clock.
    pub duration: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
    NotExecutable,
    NotFound,
}

impl Exit {
    /// The status that a shell would give.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::NotExecutable => 126,
            Self::NotFound => 127,
        }
    }
}

/// The command's stdin, stdout and stderr.
#[derive(Debug)]
pub struct Streams {
    pub(crate) stdio: [OwnedFd; 3],
    /// Its controlling terminal. Those of `stdio` that are terminals are this one.
    pub(crate) terminal: Option<Terminal>,
}

/// The command's end of a pseudo-terminal that the launcher made.
#[derive(Debug)]
pub(crate) struct Terminal {
    pub(crate) device: OwnedFd,
    pub(crate) path: PathBuf,
}

impl Streams {
    /// No input, and stdout and stderr into one pipe, whose other end comes with them.
    pub fn piped() -> Result<(Self, OwnedFd)> {
        let (reader, writer) = std::io::pipe().doing("make a pipe")?;
        let second = writer.try_clone().doing("make a pipe")?;
        let null = File::open("/dev/null").at("open", "/dev/null")?;
        Ok((
            Self { stdio: [null.into(), writer.into(), second.into()], terminal: None },
            reader.into(),
        ))
    }
}
