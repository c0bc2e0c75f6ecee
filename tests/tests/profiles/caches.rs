//! Download caches, and the directory in which tools build.

use sb_tests::{World, for_each_user};

use crate::{caller, in_home, repository};

#[test]
fn a_download_cache_is_readable_and_writes_to_it_are_thrown_away() {
    for_each_user(|world| {
        repository(world);
        for (flags, cache) in [
            ("", ".npm/_cacache"),
            ("--profile cargo", ".cargo/registry"),
            ("--profile go", "go/pkg/mod"),
            ("--profile python", ".cache/uv"),
        ] {
            let entry = in_home(world, &format!("{cache}/entry"), "old ");
            let script =
                format!("inside {flags} -- sh -ec 'cd ~/{cache}; echo new >> entry; cat entry'");
            assert_eq!(caller(world, &script).ok().text(), "old new");
            assert_eq!(world.read(entry), "old ");
        }
    });
}

#[test]
fn no_registry_token_is_in_sight() {
    let world = World::new();
    repository(&world);
    for file in [
        ".npmrc",
        ".npm/_logs/log",
        ".yarnrc.yml",
        ".cargo/credentials.toml",
        ".cargo/config.toml",
        ".netrc",
        ".pypirc",
        ".config/pip/pip.conf",
        ".config/go/env",
        ".local/share/uv/credentials/credentials.toml",
    ] {
        in_home(&world, file, "marker");
    }
    in_home(&world, ".cargo/registry/crate", "marker");
    let script = "export NPM_TOKEN=marker CARGO_REGISTRY_TOKEN=marker npm_config__authToken=marker
        inside --profile cargo --profile go --profile python -- sh -c 'cd; grep -rl marker .; env | grep marker; true'";
    assert_eq!(caller(&world, script).ok().text(), "./.cargo/registry/crate");
}

#[test]
fn the_build_directory_lasts_for_one_component_alone() {
    let world = World::new();
    repository(&world);
    let script = r#"
        inside --profile cargo -- sh -ec 'mkdir -p $CARGO_TARGET_DIR; touch $CARGO_TARGET_DIR/built'
        look='cd; find . -name built | wc -l'
        inside --profile cargo -- sh -c "$look"
        sb-envelope run task packages/b --profile cargo -- sh -c "$look""#;
    assert_eq!(caller(&world, script).ok().text(), "1\n0");
}

#[test]
fn install_scripts_are_off_unless_a_flag_says_otherwise() {
    let world = World::new();
    repository(&world);
    let script = "inside -- printenv npm_config_ignore_scripts
        inside --env npm_config_ignore_scripts=false -- printenv npm_config_ignore_scripts";
    assert_eq!(caller(&world, script).ok().text(), "true\nfalse");
}

#[test]
fn shared_caches_and_the_write_flag_really_write() {
    for flags in ["--profile shared-caches --profile node", "--write ~/.npm"] {
        let world = World::new();
        repository(&world);
        let entry = in_home(&world, ".npm/_cacache/entry", "old");
        caller(&world, &format!("inside {flags} -- sh -c 'echo new > ~/.npm/_cacache/entry'")).ok();
        assert_eq!(world.read(entry), "new\n");
    }
}

#[test]
fn shared_caches_points_turbo_at_the_main_trees_cache() {
    let world = World::new();
    repository(&world);
    caller(&world, "inside --profile shared-caches -- sh -c 'echo hit > $TURBO_CACHE_DIR/entry'")
        .ok();
    assert_eq!(world.read("main/.turbo/cache/entry"), "hit\n");
}
