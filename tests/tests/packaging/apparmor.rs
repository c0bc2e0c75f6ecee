//! The AppArmor profiles, and the package's scripts that turn them on. Nothing is loaded into the kernel.

use sb_tests::{Run, World, has_programs, project_root};

use crate::make;

const ALL: &str = "sb-envelope\nsb-runtime\nsb-verify";

/// A world whose working directory stands for the root of a host with the package unpacked.
fn host() -> Option<World> {
    let world = has_programs(&["apparmor_parser-3", "apparmor_parser-4"]).then(World::new)?;
    make(&world, "install").env("PREFIX", world.path("usr")).run().ok();
    world.mkdir("etc/apparmor.d");
    Some(world)
}

/// Runs one of the package's scripts under an AppArmor version, and lists the profiles that are then on.
fn after(world: &World, script: &str, action: &str, version: u8) -> String {
    let mut link =
        world.shell(r#"ln -sf "$(command -v "apparmor_parser-$1")" ../bin/apparmor_parser"#);
    link.arg(version.to_string()).run().ok();
    let mut script = world.command(project_root().join("packaging/deb").join(script));
    script.arg(action).env("DPKG_ROOT", world.path(".")).run().ok();
    world.sh("ls etc/apparmor.d").ok().text().to_owned()
}

#[test]
fn apparmor_4_compiles_a_profile_for_each_tool_that_makes_sandboxes() {
    let Some(world) = host() else { return };
    let parser = "apparmor_parser-4 --skip-kernel-load --skip-cache";
    world.sh(&format!("{parser} usr/share/sb/apparmor/*")).ok();
    assert_eq!(
        world.sh(&format!("{parser} --names usr/share/sb/apparmor/* | sort")).ok().text(),
        ALL
    );
}

#[test]
fn the_profiles_are_on_only_while_the_parser_knows_userns() {
    let Some(world) = host() else { return };
    assert_eq!(after(&world, "postinst", "configure", 3), "");
    assert_eq!(after(&world, "postinst", "triggered", 4), ALL);
    assert_eq!(after(&world, "prerm", "upgrade", 4), ALL);
    assert_eq!(after(&world, "postinst", "configure", 4), ALL);
    assert_eq!(after(&world, "postinst", "triggered", 3), "");
}

#[test]
fn an_administrator_s_own_profile_outlasts_the_package() {
    let Some(world) = host() else { return };
    world.write("etc/apparmor.d/sb-verify", "mine");
    assert_eq!(after(&world, "postinst", "configure", 4), ALL);
    assert_eq!(after(&world, "prerm", "remove", 4), "sb-verify");
    assert_eq!(world.read("etc/apparmor.d/sb-verify"), "mine");
}
