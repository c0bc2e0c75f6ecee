//! What a check of a patch gets from profiles.

use sb_tests::World;
use serde_json::json;

use crate::{caller, in_home, repository, toolchain};

#[test]
fn a_check_gets_toolchains_and_caches_but_no_login_and_nothing_that_lasts() {
    let world = World::new();
    repository(&world);
    toolchain(&world, ".rustup/toolchains/one", "cargo", "one");
    in_home(&world, ".cargo/registry/crate", "crate");
    in_home(&world, ".claude/.credentials.json", "login");
    in_home(&world, ".claude/settings.json", "settings");
    let home = world.home();
    let script = format!(
        r#"test "$(cargo) $(cat $CARGO_HOME/registry/crate)" = "one crate"
        test ! -e {}/.claude; test -z "$ANTHROPIC_API_KEY"
        mkdir -p $CARGO_TARGET_DIR; mkdir $CARGO_TARGET_DIR/built $CARGO_HOME/registry/new"#,
        home.display()
    );
    let check = json!({"kind": "command", "argv": ["sh", "-exc", script]});
    let checks = json!({"profiles": ["cargo", "claude"], "checks": [check]});
    world.write("checks.json", checks.to_string());
    let script = "export ANTHROPIC_API_KEY=made-up PATH=~/.rustup/toolchains/one/bin:$PATH
        echo change > task/packages/a/new; sb-envelope patch task packages/a > patch.json
        for run in 1 2; do sb-verify run --checks checks.json patch.json; done";
    caller(&world, script).ok();
}
