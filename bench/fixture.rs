//! Generated repositories.

use sb_tests::World;

/// `NAME/main` and its worktree `NAME/task`: an npm workspace of `packages/own` and `others` more
/// packages, each with `files` source files and a built `dist`. Gives the start of a command for it.
pub fn monorepo(world: &World, name: &str, others: usize, files: usize) -> String {
    let packages = || (0..others).map(|number| format!("p{number}")).chain(["own".to_owned()]);
    world.write(format!("{name}/main/package.json"), r#"{"workspaces": ["packages/*"]}"#);
    world.write(format!("{name}/main/.gitignore"), "dist\nnode_modules\n");
    for package in packages() {
        let dir = format!("{name}/main/packages/{package}");
        world.write(format!("{dir}/package.json"), format!(r#"{{"name": "{package}"}}"#));
        for file in 0..files {
            world
                .write(format!("{dir}/src/{file}.js"), format!("// {package} {file}\n").repeat(20));
        }
    }
    world.sh(&format!("cd {name}/main; git init -q; git add .; git -c gc.auto=0 commit -qm first; git gc -q; git worktree add -q ../task")).ok();
    for package in packages() {
        world.write(format!("{name}/task/packages/{package}/dist/index.js"), "");
    }
    // Otherwise the kernel writes the fixture out during the measurement.
    world.sh("sync -f .").ok();
    format!("sb-envelope run {name}/task packages/own")
}

/// `change.json`, a small patch to a small repository, and `checks.json`.
pub fn patch_and_checks(world: &World, checks: &serde_json::Value) {
    monorepo(world, "small", 10, 1);
    world.write("small/task/packages/own/new.js", "// new\n");
    world.sh("sb-envelope patch small/task packages/own >change.json").ok();
    world.write("checks.json", checks.to_string());
}

/// Bare repositories `served/rN.git` of three commits each.
pub fn served(world: &World, count: usize) {
    world
        .sh(&format!(
            "git init -q origin; cd origin; for n in 1 2 3; do seq $((n * 1000)) >file$n; git add .; git commit -qm $n; done
            for n in $(seq 0 {}); do git clone -q --bare . ../served/r$n.git; done",
            count - 1
        ))
        .ok();
}
