//! Carries out the steps that build a sandbox's root. Every path is opened without following links
//! and then used by descriptor, so a link swapped in meanwhile redirects nothing.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::{Errno, Result};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags as Attr, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use rustix::{fs, mount, process};

use super::checked;
use crate::driver::builtin::steps::{Action, Filesystem, Step};

/// Keeps later mounts of the host's, which would be writable, from appearing inside.
pub(super) fn isolate() -> Result<()> {
    mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
}

/// The new root. It is mounted on top of `/`, where it hides nothing: a lookup starts below it.
#[derive(Default)]
pub(super) struct NewRoot(Option<OwnedFd>);

impl NewRoot {
    pub(super) fn apply(&mut self, step: &Step) -> Result<()> {
        let path = step.path.as_c_str();
        let tree = match &step.action {
            Action::Directory { mode } => {
                return self
                    .create(path, |dir, name| fs::mkdirat(dir, name, Mode::from_raw_mode(*mode)));
            }
            Action::EmptyFile => {
                return self.create(path, |dir, name| {
                    fs::mknodat(dir, name, FileType::RegularFile, Mode::from_raw_mode(0o444), 0)
                });
            }
            Action::Link { target } => {
                return self.replace(path, |dir, name| fs::symlinkat(target, dir, name));
            }
            Action::CopyFile { source } => {
                return self.replace(path, |dir, name| copy_file(source, dir, name));
            }
            Action::Seal => return restrict(&self.open(path)?, Attr::MOUNT_ATTR_RDONLY, 0),
            Action::Detach => return self.in_parent(path, detach),
            Action::Bind { source, access } => {
                bind(&open_on_host(source, OFlags::PATH)?, access.writable, access.devices)?
            }
            Action::Rebind { source, writable } => bind(&self.open(source)?, *writable, false)?,
            Action::Filesystem { kind, options } => filesystem(*kind, options)?,
            Action::Overlay { source, upper, work } => {
                overlay([open_on_host(source, OFlags::PATH)?, self.open(upper)?, self.open(work)?])?
            }
        };
        let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
        if self.0.is_some() {
            return mount::move_mount(
                tree,
                c"",
                self.open(path)?,
                c"",
                flags | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH,
            );
        }
        mount::move_mount(&tree, c"", CWD, c"/", flags)?;
        self.0 = Some(tree);
        Ok(())
    }

    /// Makes it the root, and lets go of the host's mounts.
    pub(super) fn enter(self) -> Result<()> {
        process::fchdir(self.0.ok_or(Errno::BADF)?)?;
        process::pivot_root(c".", c".")?;
        mount::unmount(c".", UnmountFlags::DETACH)
    }

    fn open(&self, path: &CStr) -> Result<OwnedFd> {
        let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::IN_ROOT;
        fs::openat2(
            self.0.as_ref().ok_or(Errno::BADF)?,
            path,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            resolve,
        )
    }

    fn in_parent(
        &self,
        path: &CStr,
        act: impl FnOnce(BorrowedFd<'_>, &CStr) -> Result<()>,
    ) -> Result<()> {
        let slash = path.to_bytes().iter().rposition(|&byte| byte == b'/').ok_or(Errno::INVAL)?;
        let mut buffer = [0; libc::PATH_MAX as usize];
        let parent = buffer.get_mut(..slash + 2).ok_or(Errno::NAMETOOLONG)?;
        parent[..=slash].copy_from_slice(&path.to_bytes()[..=slash]);
        let parent = self.open(CStr::from_bytes_with_nul(parent).map_err(|_| Errno::INVAL)?)?;
        act(parent.as_fd(), &path[slash + 1..])
    }

    /// Makes a mount point, which a copy or an overlay may have already.
    fn create(
        &self,
        path: &CStr,
        make: impl FnOnce(BorrowedFd<'_>, &CStr) -> Result<()>,
    ) -> Result<()> {
        match self.in_parent(path, make) {
            Err(Errno::EXIST) => Ok(()),
            made => made,
        }
    }

    /// Makes a file or a link in the sandbox's memory, in place of one that a copy or an overlay has.
    fn replace(
        &self,
        path: &CStr,
        make: impl Fn(BorrowedFd<'_>, &CStr) -> Result<()>,
    ) -> Result<()> {
        self.in_parent(path, |dir, name| match make(dir, name) {
            Err(Errno::EXIST) => {
                fs::unlinkat(dir, name, AtFlags::empty()).and_then(|()| make(dir, name))
            }
            made => made,
        })
    }
}

fn open_on_host(path: &CStr, flags: OFlags) -> Result<OwnedFd> {
    fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn bind(source: &OwnedFd, writable: bool, devices: bool) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(source, c"", flags)?;
    let mut attributes = Attr::MOUNT_ATTR_NOSUID;
    attributes.set(Attr::MOUNT_ATTR_RDONLY, !writable);
    attributes.set(Attr::MOUNT_ATTR_NODEV, !devices);
    restrict(&tree, attributes, libc::AT_RECURSIVE)?;
    Ok(tree)
}

pub(super) fn restrict(mount: &OwnedFd, attributes: Attr, flags: i32) -> Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes.bits().into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let (fd, flags) = (mount.as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the call only reads the empty path and `change`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })
    .map(drop)
}

fn filesystem(kind: Filesystem, options: &[(&CStr, CString)]) -> Result<OwnedFd> {
    let (name, attributes) = match kind {
        Filesystem::Memory { noexec: false } => (c"tmpfs", Attr::MOUNT_ATTR_NODEV),
        Filesystem::Memory { noexec: true } => {
            (c"tmpfs", Attr::MOUNT_ATTR_NODEV | Attr::MOUNT_ATTR_NOEXEC)
        }
        Filesystem::Proc => (c"proc", Attr::MOUNT_ATTR_NODEV | Attr::MOUNT_ATTR_NOEXEC),
        Filesystem::Terminals => (c"devpts", Attr::MOUNT_ATTR_NOEXEC),
    };
    new_mount(name, attributes, |context| {
        options.iter().try_for_each(|(key, value)| mount::fsconfig_set_string(context, *key, value))
    })
}

fn overlay(layers: [OwnedFd; 3]) -> Result<OwnedFd> {
    new_mount(c"overlay", Attr::MOUNT_ATTR_NODEV, |context| {
        for (key, layer) in [c"lowerdir", c"upperdir", c"workdir"].into_iter().zip(&layers) {
            // By descriptor, which also spares escaping the commas and colons of a path.
            let mut name = [0; 32];
            write!(&mut name[..], "/proc/self/fd/{}", layer.as_raw_fd())
                .map_err(|_| Errno::NAMETOOLONG)?;
            mount::fsconfig_set_string(
                context,
                key,
                CStr::from_bytes_until_nul(&name).map_err(|_| Errno::INVAL)?,
            )?;
        }
        // The `trusted.` attributes that an overlay uses otherwise are closed to a user namespace.
        mount::fsconfig_set_flag(context, c"userxattr")
    })
}

fn new_mount(
    name: &CStr,
    attributes: Attr,
    configure: impl FnOnce(&OwnedFd) -> Result<()>,
) -> Result<OwnedFd> {
    let context = mount::fsopen(name, FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_set_string(&context, c"source", name)?;
    configure(&context)?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(context, FsMountFlags::FSMOUNT_CLOEXEC, attributes | Attr::MOUNT_ATTR_NOSUID)
}

fn detach(dir: BorrowedFd<'_>, name: &CStr) -> Result<()> {
    process::fchdir(dir)?;
    mount::unmount(name, UnmountFlags::DETACH | UnmountFlags::NOFOLLOW)?;
    fs::unlinkat(dir, name, AtFlags::REMOVEDIR)
}

/// Keeps the mode, and the time: git trusts an index only as far as its own time allows.
fn copy_file(source: &CStr, dir: BorrowedFd<'_>, name: &CStr) -> Result<()> {
    let from = open_on_host(source, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?;
    let stat = fs::fstat(&from)?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Err(Errno::INVAL);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let to = fs::openat(dir, name, flags, Mode::from_raw_mode(stat.st_mode & 0o777))?;
    while fs::sendfile(&to, &from, None, 1 << 30)? > 0 {}
    let time = Timespec { tv_sec: stat.st_mtime as _, tv_nsec: stat.st_mtime_nsec as _ };
    fs::futimens(&to, &Timestamps { last_access: time, last_modification: time })
}
