//! A program under the home is the same version inside, and brings nothing else along.

use sb_tests::{World, for_each_user, has_programs};

use crate::{caller, in_home, program, repository, toolchain};

#[test]
fn node_from_a_folder_under_the_home_is_the_same_inside() {
    if !has_programs(&["node"]) {
        return;
    }
    for_each_user(|world| {
        repository(world);
        let script = r#"
            mkdir -p ~/tools/node/bin; cp "$(command -v node)" ~/tools/node/bin
            PATH=~/tools/node/bin:$PATH
            inside -- node -p process.execPath
            inside -- sh -c 'node -p process.execPath'
            sb-runtime exec -- node -p process.execPath"#;
        let expected = format!("{}/tools/node/bin/node\n", world.home().display());
        assert_eq!(caller(world, script).ok().stdout, expected.repeat(3));
    });
}

#[test]
fn each_managers_installation_is_shown_read_only_and_its_other_versions_are_not() {
    let world = World::new();
    for layout in [
        ".nvm/versions/node/@",
        ".local/share/fnm/node-versions/@/installation",
        ".volta/tools/image/node/@",
        ".asdf/installs/nodejs/@",
        ".local/share/mise/installs/node/@",
        ".pyenv/versions/@",
        ".local/share/uv/python/@",
        ".rustup/toolchains/@",
    ] {
        let (used, other) = (layout.replace('@', "1"), layout.replace('@', "2"));
        toolchain(&world, &other, "tool", "two");
        let script = format!(
            "#!/bin/sh\ncat ~/{used}/lib/version; ! touch ~/{used}/lib/new && ! ls ~/{other}"
        );
        toolchain(&world, &used, "tool", "one");
        program(&world, world.home().join(&used).join("bin/tool"), &script);
        let ran = caller(&world, &format!("PATH=~/{used}/bin:$PATH sb-runtime exec -- tool"));
        assert_eq!(ran.ok().text(), "one", "{layout}");
    }
}

#[test]
fn a_directory_of_path_may_be_a_link_in_the_runtime_directory() {
    let world = World::new();
    toolchain(&world, ".local/share/fnm/node-versions/v1/installation", "tool", "one");
    let script = r#"
        export XDG_RUNTIME_DIR=$W/../run; mkdir -p $XDG_RUNTIME_DIR/shells
        ln -s ~/.local/share/fnm/node-versions/v1/installation $XDG_RUNTIME_DIR/shells/7
        PATH=$XDG_RUNTIME_DIR/shells/7/bin:$PATH sb-runtime exec -- tool"#;
    assert_eq!(caller(&world, script).ok().text(), "one");
}

#[test]
fn a_scripts_interpreter_comes_along() {
    let world = World::new();
    toolchain(&world, ".nvm/versions/node/v1", "node", "nvm's node");
    program(&world, world.home().join(".local/bin/by-name"), "#!/usr/bin/env node\n");
    program(&world, "in-project", "#!/usr/bin/env -S node --flag\n");
    for command in ["by-name", "./in-project"] {
        let script = format!(
            "PATH=~/.local/bin:~/.nvm/versions/node/v1/bin:$PATH sb-runtime exec -- {command}"
        );
        assert_eq!(caller(&world, &script).ok().text(), "nvm's node");
    }
}

#[test]
fn a_program_of_no_known_layout_comes_alone() {
    let world = World::new();
    in_home(&world, ".local/share/private", "private");
    in_home(&world, "project/lib/private", "private");
    for dir in [".local", "project"] {
        program(&world, world.home().join(dir).join("bin/tool"), "#!/bin/sh\ncd; find . -type f");
        let ran = caller(&world, &format!("PATH=~/{dir}/bin:$PATH sb-runtime exec -- tool"));
        assert_eq!(ran.ok().text(), format!("./{dir}/bin/tool"));
    }
}

#[test]
fn an_installations_registry_token_stays_outside() {
    let world = World::new();
    let prefix = ".nvm/versions/node/v1";
    in_home(&world, &format!("{prefix}/etc/npmrc"), "_authToken=marker");
    in_home(&world, &format!("{prefix}/etc/other"), "harmless marker");
    program(&world, world.home().join(prefix).join("bin/tool"), "#!/bin/sh\ngrep -rh 'marke[r]' ~");
    let ran = caller(&world, &format!("sb-runtime exec -- ~/{prefix}/bin/tool"));
    assert_eq!(ran.ok().text(), "harmless marker");
}

#[test]
fn a_shim_chooses_inside_what_it_chooses_outside() {
    let world = World::new();
    for version in ["global", "above", "named"] {
        toolchain(&world, &format!(".pyenv/versions/{version}"), "tool", version);
    }
    in_home(&world, ".pyenv/version", "global");
    let shim = r#"#!/bin/sh
        chosen=${PYENV_VERSION:-$(cat ../.python-version ~/.pyenv/version 2>/dev/null | head -1)}
        exec ~/.pyenv/versions/$chosen/bin/tool"#;
    program(&world, world.home().join(".pyenv/shims/tool"), shim);
    let script = r#"
        PATH=~/.pyenv/shims:$PATH; mkdir -p ~/src/app; cd ~/src/app
        both() { tool; echo -n =; sb-runtime exec -- tool; echo; }
        both
        echo above > ../.python-version; both
        export PYENV_VERSION=named; both"#;
    assert_eq!(caller(&world, script).ok().text(), "global=global\nabove=above\nnamed=named");
}

#[test]
fn rustups_proxies_find_their_toolchains_by_either_kind_of_link() {
    for link in ["ln", "ln -s"] {
        let world = World::new();
        toolchain(&world, "elsewhere/toolchains/stable", "cargo", "stable cargo");
        in_home(&world, "elsewhere/settings.toml", "stable");
        in_home(&world, ".cargo/credentials.toml", "token");
        let proxy = r#"#!/bin/sh
            test ! -e ~/.cargo/credentials.toml && test -x ~/.cargo/bin/rustc &&
            exec $RUSTUP_HOME/toolchains/$(cat $RUSTUP_HOME/settings.toml)/bin/${0##*/}"#;
        program(&world, world.home().join(".cargo/bin/rustup"), proxy);
        let script = format!(
            "(cd ~/.cargo/bin; {link} rustup cargo; {link} rustup rustc)
             RUSTUP_HOME=~/elsewhere PATH=~/.cargo/bin:$PATH sb-runtime exec -- cargo"
        );
        assert_eq!(caller(&world, &script).ok().text(), "stable cargo");
    }
}

#[test]
fn a_shim_whose_choice_lies_in_a_file_with_secrets_needs_that_file_named() {
    let world = World::new();
    in_home(&world, ".config/mise/config.toml", "chosen");
    let shim = "#!/bin/sh\ncat ~/.config/mise/config.toml || echo the system version";
    program(&world, world.home().join(".local/share/mise/shims/tool"), shim);
    let run = |flags: &str| {
        caller(
            &world,
            &format!("PATH=~/.local/share/mise/shims:$PATH sb-runtime exec {flags} -- tool"),
        )
    };
    run("").exits(125).complains("--read").complains("mise/config.toml");
    assert_eq!(run("--read ~/.config/mise/config.toml").ok().text(), "chosen");
}

#[test]
fn a_virtual_environment_under_the_home_works_without_its_pip_configuration() {
    if !has_programs(&["python3"]) {
        return;
    }
    for_each_user(|world| {
        let script = r#"
            python3 -m venv --without-pip ~/env; . ~/env/bin/activate
            echo 'print("imported")' > $(echo ~/env/lib/*/site-packages)/mine.py
            echo token > ~/env/pip.conf
            sb-runtime exec -- python -c 'import mine, os, sys; print(os.path.exists(sys.prefix + "/pip.conf"))'"#;
        assert_eq!(caller(world, script).ok().text(), "imported\nFalse");
    });
}

#[test]
fn a_home_that_is_a_link_changes_nothing() {
    let world = World::new();
    toolchain(&world, ".nvm/versions/node/v1", "tool", "one");
    let script = r#"ln -s home ../way; HOME=$(dirname $W)/way
        PATH=~/.nvm/versions/node/v1/bin:$PATH sb-runtime exec -- tool"#;
    assert_eq!(caller(&world, script).ok().text(), "one");
}

#[test]
fn a_sealed_home_still_holds_the_toolchain() {
    let world = World::new();
    repository(&world);
    toolchain(&world, ".nvm/versions/node/v1", "node", "one");
    let script = "PATH=~/.nvm/versions/node/v1/bin:$PATH
        inside --seal-home -- sh -c 'node; ! touch ~/new'";
    assert_eq!(caller(&world, script).ok().text(), "one");
}
