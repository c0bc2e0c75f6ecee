//! The command's identity under gVisor.

use std::fs::File;
use std::io::Write;

use sb_shared::{IoContext, Result};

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
