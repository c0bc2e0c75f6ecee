//! Turns a layout into the list of steps that builds it, so that init has nothing to work out.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use sb_shared::{Error, IoContext, Result, path};

use super::copy;
use crate::view::{Content, Entry, Layout};

/// Holds what needs a filesystem but no place in the view. It is detached before the command starts.
const STAGE: &str = "/dev/.stage";

pub(crate) const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

/// One operation at a path of the new root.
#[derive(Debug)]
pub(super) struct Step {
    pub(super) path: CString,
    pub(super) action: Action,
}

/// A `source` is a path of the host's, unless the variant says otherwise.
#[derive(Debug)]
pub(super) enum Action {
    Directory {
        mode: u32,
    },
    EmptyFile,
    Link {
        target: CString,
    },
    CopyFile {
        source: CString,
    },
    Bind {
        source: CString,
        access: BindAccess,
    },
    /// Binds a path of the new root.
    Rebind {
        source: CString,
        writable: bool,
    },
    Filesystem {
        kind: Filesystem,
        options: Vec<(&'static std::ffi::CStr, CString)>,
    },
    /// `upper` and `work` are paths of the new root.
    Overlay {
        source: CString,
        upper: CString,
        work: CString,
    },
    /// Makes the mount read-only, but not those below it.
    Seal,
    /// Unmounts, and removes the mount point.
    Detach,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BindAccess {
    pub(super) writable: bool,
    pub(super) devices: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filesystem {
    Memory { noexec: bool },
    Proc,
    Terminals,
}

pub(crate) fn c_string(text: impl AsRef<OsStr>) -> Result<CString> {
    CString::new(text.as_ref().as_bytes())
        .map_err(|_| Error::invalid("a path or an argument holds a NUL byte"))
}

pub(super) fn of(layout: &Layout, terminal: Option<&Path>) -> Result<Vec<Step>> {
    let mut list = List {
        steps: Vec::with_capacity(3 * layout.entries.len() + 40),
        closing: Vec::new(),
        staged: 0,
    };
    // /dev comes right after the root, because the stage is in it.
    let is_early =
        |entry: &&Entry| entry.path == Path::new("/") || entry.content == Content::Devices;
    let (early, late): (Vec<&Entry>, Vec<&Entry>) = layout.entries.iter().partition(is_early);
    let mut previous = Path::new("/");
    let mut around: Vec<&Entry> = Vec::new();
    for entry in early.into_iter().chain(late) {
        around.retain(|above| entry.path.starts_with(&above.path));
        let parent = around.last();
        if entry.in_memory {
            let is_made = |dir: &&Path| {
                previous.starts_with(dir)
                    || parent.is_some_and(|parent| parent.path == *dir)
                    || *dir == Path::new("/dev")
            };
            let missing: Vec<&Path> =
                entry.path.ancestors().skip(1).take_while(|dir| !is_made(dir)).collect();
            missing
                .into_iter()
                .rev()
                .try_for_each(|dir| list.push(dir, Action::Directory { mode: 0o755 }))?;
        }
        let is_sealed = parent.is_some_and(|parent| parent.content == Content::Sealed);
        list.entry(entry, entry.in_memory && !is_sealed, terminal)?;
        around.push(entry);
        previous = &entry.path;
    }
    list.steps.extend(list.closing.into_iter().rev());
    Ok(list.steps)
}

/// The sockets that a plan names as writable, and so means the command to reach.
pub(super) fn granted_sockets(layout: &Layout) -> Result<Vec<CString>> {
    let is_granted = |entry: &&Entry| match &entry.content {
        Content::Bind { source, writable: true } if !entry.is_directory => {
            source.metadata().is_ok_and(|found| found.file_type().is_socket())
        }
        _ => false,
    };
    layout.entries.iter().filter(is_granted).map(|entry| c_string(&entry.path)).collect()
}

struct List {
    steps: Vec<Step>,
    /// Steps for the end, last first.
    closing: Vec<Step>,
    staged: usize,
}

impl List {
    fn push(&mut self, path: impl AsRef<OsStr>, action: Action) -> Result<()> {
        self.steps.push(Step { path: c_string(path)?, action });
        Ok(())
    }

    fn at_the_end(&mut self, path: impl AsRef<OsStr>, action: Action) -> Result<()> {
        self.closing.push(Step { path: c_string(path)?, action });
        Ok(())
    }

    fn entry(
        &mut self,
        entry: &Entry,
        in_writable_memory: bool,
        terminal: Option<&Path>,
    ) -> Result<()> {
        let path = entry.path.as_path();
        match &entry.content {
            Content::Link { target } => {
                return self.push(path, Action::Link { target: c_string(target)? });
            }
            // In place rather than mounted, so that a program can save the file by renaming.
            Content::Copy { source } if in_writable_memory && !entry.is_directory => {
                return self.push(path, Action::CopyFile { source: c_string(source)? });
            }
            _ if !entry.in_memory => {}
            _ if entry.is_directory => self.push(path, Action::Directory { mode: 0o755 })?,
            _ => self.push(path, Action::EmptyFile)?,
        }
        match &entry.content {
            Content::Link { .. } => Ok(()),
            Content::Bind { source, writable } => self.bind(path, source, *writable),
            Content::Overlay { source } => self.overlay(path, source),
            Content::Copy { source } if entry.is_directory => {
                self.memory(path, mode_of(source)?, None, false)?;
                copy::steps(source, path, &mut self.steps)
            }
            Content::Copy { source } => {
                self.staged_file(path, Action::CopyFile { source: c_string(source)? }, true)
            }
            Content::Scratch { size_bytes, noexec } => {
                self.memory(path, entry.mode(), *size_bytes, *noexec)
            }
            Content::Sealed if entry.is_directory => {
                self.memory(path, 0o755, None, false)?;
                self.at_the_end(path, Action::Seal)
            }
            Content::Sealed => self.staged_file(path, Action::EmptyFile, false),
            Content::Proc => self.proc(),
            Content::Devices => self.devices(terminal),
        }
    }

    fn bind(&mut self, path: &Path, source: &Path, writable: bool) -> Result<()> {
        let access = BindAccess { writable, devices: writable && source.starts_with("/dev") };
        self.push(path, Action::Bind { source: c_string(source)?, access })
    }

    fn memory(
        &mut self,
        path: impl AsRef<OsStr>,
        mode: u32,
        size: Option<u64>,
        noexec: bool,
    ) -> Result<()> {
        let mut options = vec![(c"mode", c_string(format!("{mode:o}"))?)];
        if let Some(size) = size {
            options.push((c"size", c_string(size.to_string())?));
        }
        self.push(path, Action::Filesystem { kind: Filesystem::Memory { noexec }, options })
    }

    /// A new name on the stage.
    fn stage(&mut self) -> Result<String> {
        if self.staged == 0 {
            self.push(STAGE, Action::Directory { mode: 0o755 })?;
            self.memory(STAGE, 0o755, None, false)?;
            self.at_the_end(STAGE, Action::Detach)?;
        }
        self.staged += 1;
        Ok(format!("{STAGE}/{}", self.staged))
    }

    fn staged_file(&mut self, path: &Path, make: Action, writable: bool) -> Result<()> {
        let staged = self.stage()?;
        self.push(&staged, make)?;
        self.push(path, Action::Rebind { source: c_string(staged)?, writable })
    }

    fn overlay(&mut self, path: &Path, source: &Path) -> Result<()> {
        let (upper, work) = (self.stage()?, self.stage()?);
        self.push(&upper, Action::Directory { mode: mode_of(source)? })?;
        self.push(&work, Action::Directory { mode: 0o700 })?;
        self.push(
            path,
            Action::Overlay {
                source: c_string(source)?,
                upper: c_string(upper)?,
                work: c_string(work)?,
            },
        )
    }

    fn proc(&mut self) -> Result<()> {
        self.push("/proc", Action::Filesystem { kind: Filesystem::Proc, options: Vec::new() })?;
        // Root owns the kernel's files there, and needs no capability to write or chmod them.
        if rustix::process::geteuid().is_root() {
            return self.push("/proc", Action::Seal);
        }
        self.push("/proc/sys", Action::Rebind { source: c"/proc/sys".into(), writable: false })
    }

    fn devices(&mut self, terminal: Option<&Path>) -> Result<()> {
        self.memory("/dev", 0o755, None, true)?;
        self.at_the_end("/dev", Action::Seal)?;
        // The command's terminal needs a name inside, for `ttyname`.
        let console = terminal.map(|terminal| ("/dev/console", terminal));
        for (path, source) in
            DEVICES.map(|device| (device, Path::new(device))).into_iter().chain(console)
        {
            self.push(path, Action::EmptyFile)?;
            // A device still takes writes on a read-only mount, but not a new mode or owner.
            let access = BindAccess { writable: false, devices: true };
            self.push(path, Action::Bind { source: c_string(source)?, access })?;
        }
        for (path, target) in DEVICE_LINKS {
            self.push(path, Action::Link { target: c_string(target)? })?;
        }
        self.push("/dev/pts", Action::Directory { mode: 0o755 })?;
        let options = vec![(c"mode", c"620".into()), (c"ptmxmode", c"666".into())];
        self.push("/dev/pts", Action::Filesystem { kind: Filesystem::Terminals, options })
    }
}

/// A directory's permissions, with all of them for its owner, who inside is the command.
pub(crate) fn mode_of(dir: &Path) -> Result<u32> {
    Ok(dir.metadata().at("examine", dir)?.mode() & 0o777 | 0o700)
}

impl Step {
    pub(super) fn guards_proc(&self) -> bool {
        [c"/proc", c"/proc/sys"].contains(&self.path.as_c_str())
            && matches!(self.action, Action::Seal | Action::Rebind { .. })
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = |name: &CString| path::text(OsStr::from_bytes(name.as_bytes()));
        let path = text(&self.path);
        match &self.action {
            Action::Directory { .. } | Action::EmptyFile | Action::Link { .. } => {
                write!(f, "create {path}")
            }
            Action::CopyFile { source } => write!(f, "copy {}", text(source)),
            Action::Bind { source, .. } if *source != self.path => {
                write!(f, "mount {} at {path}", text(source))
            }
            Action::Overlay { .. } => write!(f, "mount an overlay at {path}"),
            Action::Bind { .. } | Action::Rebind { .. } | Action::Filesystem { .. } => {
                write!(f, "mount {path}")
            }
            Action::Seal => write!(f, "make {path} read-only"),
            Action::Detach => write!(f, "unmount {path}"),
        }
    }
}
