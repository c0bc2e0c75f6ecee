//! `examples/jq`.

use sb_tests::World;

use crate::{MEND_THE_CART, shop};

fn with_worktree() -> World {
    let world = shop();
    world.sh("git -C app worktree add -q ../task").ok();
    world
}

#[test]
fn a_dry_run_can_write_and_leaves_nothing() {
    let world = with_worktree();
    let through = |filter: &str, component: &str| {
        world.sh(&format!(
            "sb-envelope plan task {component} | {filter} |
             sb-runtime exec --plan - -- sh -c 'echo written >packages/cart/new; cat packages/cart/new'"
        ))
    };
    let dry_run = "jq -f examples/jq/dry-run.jq";
    through(dry_run, "packages/cart").ok().prints("written");
    assert!(!world.path("task/packages/cart/new").exists());
    through("cat", "packages/cart").ok();
    assert!(world.path("task/packages/cart/new").exists());
    through(dry_run, "packages/absent").exits(125).complains("packages/absent");
}

#[test]
fn the_component_is_listed_as_writable_and_its_neighbour_is_not() {
    let script = "sb-envelope plan task packages/cart | jq -r -f examples/jq/writable.jq";
    let ran = with_worktree().sh(script).ok().prints("/task/packages/cart\t");
    assert!(!ran.stdout.contains("money"), "{ran:?}");
}

#[test]
fn failures_are_told_with_their_output_and_a_pass_is_silent() {
    let world = with_worktree();
    let after = |change: &str| {
        let script = "sb-envelope patch task packages/cart | sb-verify run --checks checks.json - |
            jq -r -f examples/jq/failures.jq";
        world.sh(&format!("{change}; {script}")).ok()
    };
    after("true").prints("error: ");
    after("touch task/packages/cart/new").prints("test/total.sh: exit\n3 items at 2.50 cost 2.53");
    assert_eq!(after(MEND_THE_CART).text(), "");
}

#[test]
fn only_missing_and_drifted_repositories_need_attention() {
    let script = r#"git clone -q "$PWD/app" ws/fine; mkdir ws/taken
        jq -n --arg url "$PWD/app" '{name: "a", repositories: [{name: ("fine", "taken", "gone"), url: $url}]}' |
        sb-seed status - --root ws --allow-local | jq -r -f examples/jq/attention.jq"#;
    assert_eq!(shop().sh(script).ok().text(), "taken\toccupied\ngone\tmissing");
}
