//! `sb-runtime store init`, and runs from the store.

use sb_tests::{World, for_each_user, has_programs};

use crate::{STORE, busybox_root};

#[test]
fn a_new_store_becomes_the_default_and_runs_leave_it_unchanged() {
    if !has_programs(&["runsc", "busybox"]) {
        return;
    }
    for_each_user(|world| {
        busybox_root(world);
        let made =
            world.sh("sb-runtime store init --rootfs root").ok().complains("now the default");
        assert_eq!(made.json()["replaced"], false);
        let selected = world.sh("rm -r root; sb-runtime select").ok().json();
        assert_eq!(selected["runtime"], "runsc");
        for setting in ["binary", "rootfs", "policy"] {
            assert_eq!(selected["settings"][setting]["source"], "store");
            assert_eq!(selected["settings"][setting]["value"], made.json()[setting]);
        }
        let listing = || world.sh(&format!("find {STORE} | sort")).ok().stdout;
        let before = listing();
        world.sh("sb-runtime exec -- sh -c 'cat /name > copied; ! touch /name /bin/new'").ok();
        assert_eq!(world.read("copied"), "small\n");
        assert_eq!(listing(), before);
    });
}

#[test]
fn a_second_init_replaces_the_root_and_keeps_the_policy() {
    if !has_programs(&["runsc", "busybox"]) {
        return;
    }
    for_each_user(|world| {
        busybox_root(world);
        world.sh("tar -C root -cz . > a:b.tgz; sb-runtime store init --rootfs a:b.tgz").ok();
        let policy = r#"{"networks":[]}"#;
        world.sh(&format!("echo '{policy}' > {STORE}/policy.json; mv root/name root/other")).ok();
        let again = world.sh("tar -C root -c . | sb-runtime store init --rootfs -").ok();
        assert_eq!(again.json()["replaced"], true);
        let found =
            world.sh(&format!("cd {STORE}; cat policy.json; ls -A .. images/default | xargs"));
        assert_eq!(found.ok().text(), format!("{policy}\n..: runsc images/default: bin other"));
    });
}

#[test]
fn a_failed_init_leaves_no_store() {
    if !has_programs(&["runsc"]) {
        return;
    }
    let world = World::new();
    world.sh("mkdir empty; seq 1000 > text").ok();
    for flags in [
        "--rootfs gone",
        "--rootfs empty",
        "--rootfs text",
        "--rootfs ..",
        "--rootfs . --binary ./text",
        "--rootfs . --store relative",
    ] {
        world.sh(&format!("sb-runtime store init {flags}")).exits(2).error("invalid");
        assert_eq!(world.sh("find $HOME -path '*/sb/*'").ok().text(), "", "{flags}");
    }
}
