//! Nothing that a sandbox could write widens a later one, or makes the host run anything.

use sb_tests::World;

use crate::{caller, in_home, program, repository, toolchain};

#[test]
fn a_link_in_the_worktree_brings_only_what_lies_under_a_known_root() {
    let world = World::new();
    repository(&world);
    toolchain(&world, ".pyenv/versions/3", "tool", "known");
    toolchain(&world, "private", "tool", "private");
    let script = "cd task/packages/a
        ln -s ~/.pyenv/versions/3/bin/tool known; ln -s ~/private/bin/tool other";
    caller(&world, script).ok();

    assert_eq!(caller(&world, "inside -- packages/a/known").ok().text(), "known");
    caller(&world, "inside -- packages/a/other").exits(125).complains("--read");
    let granted = caller(&world, "inside --read ~/private -- packages/a/other");
    assert_eq!(granted.ok().text(), "private");
}

#[test]
fn a_link_to_a_managers_root_does_not_show_what_lies_beside_the_installations() {
    let world = World::new();
    toolchain(&world, ".nvm/private", "tool", "private");
    let script = "ln -s ~/.nvm/private/bin/tool tool; sb-runtime exec -- ./tool";
    caller(&world, script).exits(125).complains("a sandbox could have written");
}

#[test]
fn pyvenv_cfg_brings_only_what_lies_under_a_known_root() {
    let world = World::new();
    toolchain(&world, ".local/share/uv/python/3", "python3", "known");
    toolchain(&world, "private", "python3", "private");
    in_home(&world, "private/lib/python3.12/os.py", "");
    program(&world, ".venv/bin/python", "#!/bin/sh\ncat ~/.local/share/uv/python/3/lib/version");
    let run = |base: &str| {
        let script = format!(
            "echo home = $HOME/{base}/bin > .venv/pyvenv.cfg; sb-runtime exec -- .venv/bin/python"
        );
        caller(&world, &script)
    };
    assert_eq!(run(".local/share/uv/python/3").ok().text(), "known");
    run("private").exits(125).complains("pyvenv.cfg");
}

#[test]
fn a_scripts_first_line_brings_only_what_lies_under_a_known_root() {
    let world = World::new();
    toolchain(&world, "private", "tool", "private");
    program(&world, "script", &format!("#!{}/private/bin/tool\n", world.home().display()));
    caller(&world, "sb-runtime exec -- ./script").exits(125).complains("--read");
    assert_eq!(
        caller(&world, "sb-runtime exec --read ~/private -- ./script").ok().text(),
        "private"
    );
}

#[test]
fn a_profiles_program_that_cannot_be_shown_gets_a_warning() {
    let world = World::new();
    repository(&world);
    toolchain(&world, "private", "python", "private");
    let script = "mkdir -p task/.venv/bin; ln -s ~/private/bin/python task/.venv/bin/python
        inside --profile python -- sh -c 'echo ran; ! ls ~/private'";
    caller(&world, script).ok().prints("ran").complains("warning").complains("private/bin/python");
}

#[test]
fn a_program_in_the_hidden_main_tree_is_refused_rather_than_replaced_by_the_systems() {
    let world = World::new();
    repository(&world);
    program(&world, "main/tools/ls", "#!/bin/sh\necho the projects own");
    let run =
        |flags: &str| caller(&world, &format!("PATH=$W/main/tools:$PATH; inside {flags} -- ls"));
    run("").exits(125).complains("hides");
    run("--read main/tools").ok().prints("the projects own");
}

#[test]
fn no_toolchain_is_run_on_the_host_and_a_toolchain_file_shows_nothing() {
    let world = World::new();
    repository(&world);
    let trace = world.path("ran-on-the-host");
    let script = format!("#!/bin/sh\ntouch {}\n", trace.display());
    for name in ["rustup", "rustc", "node", "npm", "go", "python3"] {
        program(&world, world.home().join(".cargo/bin").join(name), &script);
    }
    toolchain(&world, "private", "cargo", "private");
    in_home(&world, ".rustup/settings.toml", "");
    let choice = format!("[toolchain]\npath = '{}/private'\n", world.home().display());
    world.write("task/rust-toolchain.toml", choice);
    let script = "ln ~/.cargo/bin/rustup ~/.cargo/bin/cargo; PATH=~/.cargo/bin:$PATH
        inside --profile cargo --profile go --profile python -- sh -c 'ls ~/.rustup; ! ls ~/private'";
    caller(&world, script).ok().prints("settings.toml");
    assert!(!trace.exists());
}

#[test]
fn a_version_file_that_is_a_link_in_the_worktree_shows_nothing() {
    let world = World::new();
    in_home(&world, "private", "private");
    program(&world, world.home().join(".pyenv/shims/tool"), "#!/bin/sh\necho ran; ! cat ~/private");
    let script = "ln -s ~/private .python-version; sb-runtime exec -- ~/.pyenv/shims/tool";
    assert_eq!(caller(&world, script).ok().text(), "ran");
}

#[test]
fn a_pipe_in_place_of_pyvenv_cfg_does_not_stall_the_start() {
    let world = World::new();
    program(&world, ".venv/bin/python", "#!/bin/sh\necho ran");
    caller(&world, "mkfifo .venv/pyvenv.cfg; sb-runtime exec -- .venv/bin/python")
        .ok()
        .prints("ran");
}

#[test]
fn a_profile_that_a_sandbox_could_write_is_refused() {
    let world = World::new();
    repository(&world);
    for file in ["task/packages/a/p.json", "task/p.json", "shared/p.json", "safe/p.json"] {
        world.write(file, "{}");
    }
    world.write("own/p.json", format!(r#"{{"write": ["{}"]}}"#, world.path("own").display()));
    caller(&world, "ln -s $W/safe/p.json task/link.json; inside --profile safe/p.json -- true")
        .ok();
    for flags in [
        "--profile task/packages/a/p.json",
        "--profile task/p.json",
        "--profile task/link.json",
        "--profile shared/p.json --write shared",
        "--profile own/p.json",
    ] {
        let ran = caller(&world, &format!("inside {flags} -- true"));
        ran.exits(125).complains("a sandbox could write");
    }
}

#[test]
fn a_link_left_in_a_writable_grant_is_not_followed_by_the_next_run() {
    let world = World::new();
    repository(&world);
    in_home(&world, "private/key", "private");
    in_home(
        &world,
        ".config/sb/profiles/p.json",
        r#"{"write": ["~/state/"], "read": ["~/state/conf"]}"#,
    );
    caller(&world, "inside --profile p -- sh -c 'ln -s ~/private ~/state/conf'").ok();
    caller(&world, "inside --profile p -- true").exits(125).complains("a sandbox could have made");
}
