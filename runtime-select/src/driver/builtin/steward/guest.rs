//! What a steward does about gVisor's kernel.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use rustix::io::Errno;
use sb_shared::{Error, IoContext, Result};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::driver::builtin::sys::adopted;

/// runsc shows the caller as root. A user namespace of gVisor's own gives that user other ids, so
/// that the caller's files are still the command's.
pub(super) fn become_user((user, group): (u32, u32)) -> Result<()> {
    if (user, group) == (0, 0) {
        return Ok(());
    }
    adopted::enter_new_user_namespace().doing("change the user")?;
    let write = |name: &str, text: String| {
        let file = format!("/proc/self/{name}");
        File::options().write(true).open(&file)?.write_all(text.as_bytes())
    };
    // Older versions have no such file, and do without.
    let _ = write("setgroups", "deny".into());
    write("uid_map", format!("{user} 0 1\n")).doing("map the user")?;
    write("gid_map", format!("{group} 0 1\n")).doing("map the group")?;
    adopted::drop_capabilities().doing("drop capabilities")
}

/// The gVisor of Debian 12 refuses a flag that `ls` and `stat` always pass. Told that there is no
/// `statx`, the C library uses the older call.
pub(super) fn hide_broken_statx() -> Result<()> {
    if statx(CWD, "/", AtFlags::NO_AUTOMOUNT, StatxFlags::TYPE).err() != Some(Errno::INVAL) {
        return Ok(());
    }
    let install = || -> Result<(), seccompiler::Error> {
        let calls = BTreeMap::from([(libc::SYS_statx, Vec::new())]);
        let absent = SeccompAction::Errno(libc::ENOSYS as u32);
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, absent, architecture)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    install().map_err(|cause| Error::unavailable(format!("hide statx: {cause}")))
}
