//! A sandbox's network namespace, as the launcher holds it from outside.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;

use rustix::process::Pid;
use sb_shared::{Error, IoContext, Result};

pub(super) struct Namespace {
    pub(super) path: String,
    /// The user namespace that owns it, unless that is the launcher's. The process may be in a deeper one.
    pub(super) owner: Option<File>,
}

impl Namespace {
    pub(super) fn of(process: Pid) -> Result<Self> {
        let path = format!("/proc/{}/ns/net", process.as_raw_nonzero());
        let network = File::open(&path).at("open", &path)?;
        if is_ours(&network, "net")? {
            return Err(Error::unavailable("the sandbox has no network namespace of its own"));
        }
        // SAFETY: this request takes no argument.
        let owner = match unsafe { libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS) } {
            ..0 => return Err(io::Error::last_os_error()).at("find the owner of", &path),
            // SAFETY: the descriptor is new, and nothing else owns it.
            owner => unsafe { File::from_raw_fd(owner) },
        };
        Ok(Self { path, owner: (!is_ours(&owner, "user")?).then_some(owner) })
    }
}

fn is_ours(namespace: &File, kind: &str) -> Result<bool> {
    let path = format!("/proc/thread-self/ns/{kind}");
    let (ours, theirs) = (fs::metadata(&path), namespace.metadata());
    let (ours, theirs) = (ours.at("examine", &path)?, theirs.doing("examine a namespace")?);
    Ok((ours.dev(), ours.ino()) == (theirs.dev(), theirs.ino()))
}
