//! The site policy, and the files that no writable mount may hold, against real sandboxes.

use sb_tests::{World, for_each_user, has_programs};
use serde_json::{Value, json};

fn set_policy(world: &World, policy: &Value) {
    world.write(world.home().join(".config/sb/policy.json"), policy.to_string());
}

#[test]
fn never_read_hides_what_the_system_shows_and_refuses_a_grant() {
    if !has_programs(&["bwrap", "runsc"]) {
        return;
    }
    for_each_user(|world| {
        let file = world.write("../site/key", "secret\n");
        let dir = world.write("../site/keys/a", "secret\n").parent().unwrap().to_owned();
        set_policy(world, &json!({"neverRead": [file, dir]}));
        for runtime in ["builtin", "bwrap", "runsc"] {
            let read = |flags: &str| {
                let script = "cat ../site/key ../site/keys/a; echo ran";
                world
                    .sh(&format!("sb-runtime exec --runtime {runtime} {flags} -- sh -c '{script}'"))
            };
            assert_eq!(read("--policy ''").ok().text(), "secret\nsecret\nran");
            assert_eq!(read("").ok().text(), "ran");
            read("--read ../site/keys/a").exits(125).complains("neverRead");
            read("--read ../site").exits(125).complains("neverRead");
        }
    });
}

#[test]
fn never_write_refuses_a_plan_until_it_protects_the_path() {
    for_each_user(|world| {
        set_policy(world, &json!({"neverWrite": [world.mkdir("ci")]}));
        world.sh("sb-runtime exec -- touch ci/job").exits(125).complains("neverWrite");
        world.sh("sb-runtime exec --read ci -- sh -c 'touch ran; touch ci/job'").exits(1);
        assert!(world.path("ran").exists() && !world.path("ci/job").exists());
    });
}

#[test]
fn ceilings_bind_a_plan_that_names_no_limit() {
    let world = World::new();
    set_policy(&world, &json!({"maxLimits": {"timeoutMs": 200}, "networks": ["none"]}));
    world.sh("sb-runtime exec -- sleep 600").exits(124);
    world.sh("sb-runtime exec --timeout 1s -- true").exits(125).complains("maxLimits");
    world
        .sh("sb-runtime exec --allow-host example.org -- true")
        .exits(125)
        .complains("network allow");
}

#[test]
fn a_policy_is_read_as_people_write_it_and_a_slip_is_placed() {
    let world = World::new();
    world.write(
        "../p",
        "\u{feff}// ours\r\n{\"$schema\": \"x\", \"runtimes\": [\" Docker\",],}\r\n",
    );
    world.sh("sb-runtime select --policy ../p").exits(1).complains("--runtime docker");
    world.sh("cat ../p | sb-runtime select --policy -").exits(1).complains("--runtime docker");
    world.write("../p", r#"{"neverReed": []}"#);
    world.sh("sb-runtime select --policy ../p").exits(2).complains("neverRead").error("invalid");
}

#[test]
fn a_stored_policy_still_opens() {
    let world = World::new();
    let sample = sb_tests::project_root().join("tests/stored/runtime/policy-1.json");
    world.write("../p", std::fs::read(sample).unwrap());
    world.sh("sb-runtime select --policy ../p").ok();
    world.sh("sb-runtime select --policy ../p --network host").exits(1).complains("network host");
}

#[test]
fn no_writable_mount_may_hold_what_decides_later_sandboxes() {
    if !has_programs(&["bwrap"]) {
        return;
    }
    let world = World::new();
    let fixtures = r#"echo {} > policy; echo {} > ../policy; ln -s ../policy link; ln -s work/policy ../link
                      ln -s "$(command -v bwrap)" bwrap; mkdir root"#;
    world.sh(fixtures).ok();
    for (run, what) in [
        ("sb-runtime exec --policy policy", "the policy"),
        ("sb-runtime exec --policy link", "the policy"),
        ("sb-runtime exec --policy ../link", "the policy"),
        ("sb-runtime exec --runtime bwrap --binary ./bwrap", "the runtime's binary"),
        ("sb-runtime exec --rootfs root", "the rootfs"),
        ("SB_STATE_DIR=not/yet sb-runtime exec", "the state directory"),
    ] {
        world.sh(&format!("{run} -- touch ran")).exits(125).complains(what).complains("writable");
    }
    assert!(!world.path("ran").exists());
    world.sh("sb-runtime exec --policy ../policy -- touch ran").ok();
    assert!(world.path("ran").exists());
}

#[test]
fn no_sandbox_may_plant_a_store_or_a_profile_for_later_runs() {
    let world = World::new();
    world.sh("mkdir -p $HOME/.local/share $HOME/.config/sb/profiles $HOME/.config/other").ok();
    let write =
        |dir| world.sh(&format!("sb-runtime exec --write $HOME/{dir} -- touch $HOME/{dir}/x"));
    write(".local/share").exits(125).complains("the runsc store");
    write(".config").exits(125).complains("profiles");
    write(".config/sb/profiles").exits(125).complains("profiles");
    write(".config/other").ok();
    assert_eq!(world.sh("cd; find . -name x").ok().text(), "./.config/other/x");
}
