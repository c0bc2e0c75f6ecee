//! Hosts that are set up in other ways, each made in namespaces of the test's own.

use sb_tests::{User, World};

fn on_host(namespaces: &str, setup: &str, then: &str) -> Option<sb_tests::Ran> {
    let world = World::of(User::root()?);
    world.write("script", format!("{setup}\n{then}"));
    Some(world.sh(&format!("unshare {namespaces} sh -e script")))
}

#[test]
fn resolv_conf_may_link_into_run() {
    let setup = "mount -t tmpfs none /run; mkdir /run/resolve; echo 'search example' >/run/resolve/stub; touch /run/other
        cp -a /etc etc; ln -sf ../run/resolve/stub etc/resolv.conf; mount --bind etc /etc";
    let Some(ran) =
        on_host("-m", setup, "sb-runtime exec -- sh -c 'cat /etc/resolv.conf; ls /run'")
    else {
        return;
    };
    assert_eq!(ran.ok().text(), "search example\nresolve");
}

#[test]
fn a_masked_proc_is_refused_with_the_remedy() {
    let setup = "sb-runtime exec -- echo unmasked; mount --bind /dev/null /proc/loadavg";
    let Some(ran) = on_host("-m", setup, "sb-runtime exec -- echo masked") else { return };
    assert_eq!(
        ran.exits(125).complains("mount /proc").complains("systempaths=unconfined").text(),
        "unmasked"
    );
}

#[test]
fn a_host_that_forbids_user_namespaces_is_refused_with_the_remedy() {
    let setup = "sb-runtime exec -- echo allowed; echo 0 >/proc/sys/user/max_user_namespaces";
    let Some(ran) = on_host("-Ur", setup, "sb-runtime exec -- echo forbidden") else { return };
    assert_eq!(ran.exits(125).complains("user.max_user_namespaces=").text(), "allowed");
}

#[test]
fn a_host_that_forbids_network_namespaces_is_refused_unless_its_own_network_is_asked_for() {
    let setup = "echo 0 >/proc/sys/user/max_net_namespaces
        sb-runtime exec --network host -- echo shared";
    let Some(ran) = on_host("-Ur", setup, "sb-runtime exec -- echo isolated") else { return };
    assert_eq!(ran.exits(125).complains("user.max_*_namespaces").text(), "shared");
}

#[test]
fn a_mount_that_the_host_makes_later_stays_out() {
    let setup = "mount --make-rshared /; mkdir ../later";
    let then = "sb-runtime exec -- sh -c 'touch started; until [ -e mounted ]; do sleep 0.05; done; ls ../later; touch ../later/new' &
        until [ -e started ]; do sleep 0.05; done
        mount -t tmpfs none ../later; touch ../later/file mounted; wait $!";
    let Some(ran) = on_host("-m", setup, then) else { return };
    assert_eq!(ran.exits(1).complains("Read-only").text(), "");
}
