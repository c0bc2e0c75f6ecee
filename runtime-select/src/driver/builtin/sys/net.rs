//! A network namespace's loopback, and a way for the launcher to listen on it.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::io::{DupFlags, Errno, Result, dup3};
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, listen, socket_with};
use rustix::process::Pid;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{checked, clone, reap};

pub(super) fn raise_loopback() -> Result<()> {
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call only reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags =
            (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as i16;
        checked(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request))
            .map(drop)
    }
}

/// A listener on `127.0.0.1:port` in the network namespace of `process`.
pub(crate) fn listen_inside(process: Pid, port: u16) -> std::io::Result<TcpListener> {
    let network = File::open(format!("/proc/{}/ns/net", process.as_raw_nonzero()))?;
    // SAFETY: the request takes no argument, and returns a new descriptor.
    let owner = unsafe {
        OwnedFd::from_raw_fd(checked(libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS))? as i32)
    };
    // Only a process of one thread can enter a user namespace. This one shares the launcher's
    // descriptors, and leaves the socket in a slot kept for it.
    let mut slot = OwnedFd::from(network.try_clone()?);
    let mut enter_and_listen = || {
        match move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)) {
            // The caller's own namespace cannot be entered again.
            Err(Errno::INVAL) => {}
            entered => entered?,
        }
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        let socket =
            socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        bind(&socket, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, port))?;
        listen(&socket, 4096)?;
        dup3(socket, &mut slot, DupFlags::CLOEXEC)
    };
    // SAFETY: the child makes raw system calls only.
    let helper = unsafe {
        clone(libc::CLONE_FILES, || enter_and_listen().err().map_or(0, Errno::raw_os_error))
    }?;
    match reap(helper)? {
        0 => Ok(slot.into()),
        status if libc::WIFEXITED(status) => {
            Err(std::io::Error::from_raw_os_error(libc::WEXITSTATUS(status)))
        }
        _ => Err(Errno::INTR.into()),
    }
}
