//! `examples/parallel-agents`.

use sb_tests::{Ran, Run, World};

use crate::shop;

const CHECKS: &str =
    r#"{"checks": [{"kind": "command", "argv": ["sh", "-c", "! grep -r bad packages"]}]}"#;

/// Each agent waits for the other, which only agents that run side by side can do.
const AGENT: &str = r#"touch "$1/${SB_COMPONENT##*/}"
    until [ -e "$1/cart" ] && [ -e "$1/money" ]; do sleep 0.1; done
    if [ "$SB_COMPONENT" = "$2" ]; then echo bad; else echo good; fi >"$SB_COMPONENT/note""#;

fn make(world: &World, bad_component: &str) -> Ran {
    let meeting = world.mkdir("meeting").display().to_string();
    world.write("meeting/agent.sh", AGENT);
    let mut make = world.command("make");
    make.args(["-j2", "-f", "examples/parallel-agents/Makefile", "REPO=app"]);
    make.arg(format!("OPTIONS=--write {meeting} --timeout 2m"));
    make.arg(format!("AGENT=sh {meeting}/agent.sh {meeting} {bad_component}")).run()
}

#[test]
fn agents_run_side_by_side_and_only_verified_patches_are_applied() {
    let world = shop();
    world.write("checks.json", CHECKS);
    let changes = || world.sh("git -C app status --short").ok().stdout;

    make(&world, "packages/money").exits(2).prints("not applied: packages/money (failed)");
    assert_eq!(changes(), "A  packages/cart/note\n");

    world.sh("rm -r work/packages/money").ok();
    let again = make(&world, "none").ok();
    assert!(!again.stdout.contains("packages/cart"), "{again:?}");
    assert_eq!(changes(), "A  packages/cart/note\nA  packages/money/note\n");
}
