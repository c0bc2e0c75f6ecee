//! `sb-runtime select` on the real host. Its rules are tested as tables, in the library.

use sb_tests::{User, World, for_each_user, has_programs};
use serde_json::{Value, json};

use crate::STORE;

fn states(error: &Value) -> Vec<String> {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let problems = error["problems"].as_array().unwrap().iter();
    problems.map(|it| format!("{}:{}", word(&it["id"]), word(&it["state"]))).collect()
}

#[test]
fn with_no_store_the_default_is_builtin() {
    for_each_user(|world| {
        let expected = json!({
            "schema": "sb.runtime/1", "runtime": "builtin", "source": "default", "platform": "linux",
            "rootless": !world.user.is_root(),
            "settings": {"network": {"value": "none", "source": "default"}},
        });
        assert_eq!(world.sh("SB_RUNTIME=' ' sb-runtime select").ok().json(), expected);
        assert_eq!(world.sh("HOME=/dev/null sb-runtime select").ok().json(), expected);
    });
}

#[test]
fn a_run_reports_the_selection_that_select_gives() {
    if !has_programs(&["bwrap"]) {
        return;
    }
    let world = World::new();
    let script = "export SB_RUNTIME=BWRAP; sb-runtime exec --report r -- true; sb-runtime select";
    let selected = world.sh(script).ok().json();
    assert_eq!(
        (&selected["runtime"], &selected["source"]),
        (&json!("bwrap"), &json!("environment"))
    );
    assert_eq!(serde_json::from_str::<Value>(&world.read("r")).unwrap()["runtime"], selected);
}

#[test]
fn a_damaged_store_refuses_runs_with_every_obstacle_and_no_fallback() {
    let world = World::of(User::ordinary());
    let damage = format!(
        "s={STORE}; mkdir -p $s/bin $s/images/default; : > $s/bin/runsc; echo {{}} > $s/policy.json
         chmod 0 $s/images $s/policy.json"
    );
    world.sh(&damage).ok();
    let refusal = world.sh("sb-runtime select").exits(1).complains("--runtime builtin");
    let expected =
        ["bin/runsc:not-executable", "images/default:not-examinable", "policy.json:unreadable"];
    assert_eq!(states(&refusal.error("unavailable")), expected);
    world.sh("sb-runtime exec -- touch ran").exits(125);
    assert!(!world.path("ran").exists());
    world.sh("sb-runtime exec --runtime builtin -- touch ran").ok();
    assert!(world.path("ran").exists());
}

#[test]
fn an_unknown_name_is_bad_input_and_a_missing_program_a_refusal() {
    let world = World::new();
    world.sh("sb-runtime select --runtime podmn").exits(2).complains("podman?").error("invalid");
    let refusal = world.sh("PATH=$HOME/../bin sb-runtime select --runtime bwrap --network private");
    let error = refusal.exits(1).complains("bubblewrap").complains("passt").error("unavailable");
    assert_eq!(states(&error), ["binary:missing", "pasta:"]);
    world.sh("SB_REQUIRE_NAMED=1 sb-runtime select").exits(1).error("unavailable");
}
