//! Selection, the store, the site policy and `doctor`, and what is peculiar to bwrap and runsc.

mod doctor;
mod drivers;
mod policy;
mod select;
mod store;

use sb_tests::World;

/// Where the store goes in a world.
const STORE: &str = "$HOME/.local/share/sb/runsc";

/// Makes `root` in `work`: busybox alone, with no C library, and a file that tells it from the host's.
fn busybox_root(world: &World) {
    world
        .sh(r#"mkdir -p root/bin; cp "$(command -v busybox)" root/bin/busybox; echo small > root/name
               for applet in sh cat ls id touch true; do ln -s busybox root/bin/$applet; done"#)
        .ok();
}
