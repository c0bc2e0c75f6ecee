//! What only the builtin driver promises, and the base that it is first to run.

mod hosts;
mod isolation;
mod lifetime;
mod mounts;
mod terminal;

use std::process::Command;

use sb_tests::{Ran, Run, World};
use serde_json::{Value, json};

/// `sb-runtime exec FLAGS -- sh -c SCRIPT`, not yet run.
fn exec(world: &World, flags: &[&str], script: &str) -> Command {
    let mut command = world.command("sb-runtime");
    command.arg("exec").args(flags).args(["--", "sh", "-c", script]);
    command
}

/// Runs a script under a plan of these mounts, whose relative paths are from the work directory.
fn under(world: &World, mut mounts: Value, script: &str) -> Ran {
    for mount in mounts.as_array_mut().unwrap() {
        mount["path"] = json!(world.path(mount["path"].as_str().unwrap()));
    }
    let plan = json!({"schema": "sb.plan/1", "cwd": world.path("."), "mounts": mounts});
    let file = world.write(world.root().join("plan.json"), plan.to_string());
    exec(world, &["--plan", file.to_str().unwrap()], script).run()
}

fn report(world: &World, name: &str) -> Value {
    serde_json::from_str(&world.read(name)).unwrap()
}
