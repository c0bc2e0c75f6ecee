//! The base, and mounts in awkward places.

use sb_tests::{Run, for_each_user};
use serde_json::json;

use crate::{exec, under};

#[test]
fn without_a_plan_only_the_current_directory_is_writable_and_not_its_git() {
    for_each_user(|world| {
        world.sh("git init -q; rm -r .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks; touch .git/a ../a").ok();
        let script = "touch new; touch .git/b || echo git; touch ../b || echo beside; mv .git gone || echo moved";
        assert_eq!(exec(world, &[], script).run().ok().text(), "git\nbeside\nmoved");
        assert!(world.path("new").exists());
    });
}

#[test]
fn a_directory_above_a_protected_path_cannot_be_renamed() {
    for_each_user(|world| {
        world.write("a/b/hidden/secret", "x");
        world.write("a/also/file", "x");
        world.write("free/file", "x");
        let mounts = json!([{"path": ".", "kind": "write"}, {"path": "a/also", "kind": "write"}, {"path": "a/b/hidden", "kind": "hide"}]);
        let script =
            "mv free freed; touch a/b/new a/also/new; mv a z || echo a; mv a/b a/z || echo b";
        assert_eq!(under(world, mounts, script).ok().text(), "a\nb");
        world.sh("test -e freed -a -e a/b/new -a -e a/also/new -a -e a/b/hidden/secret").ok();
    });
}

#[test]
fn a_wider_grant_cannot_move_a_protected_path_aside() {
    for_each_user(|world| {
        let script = "git init -q a/b; mkdir free; cd a/b
            sb-runtime exec --write ../.. -- sh -c 'cd ../..; mv free freed; mv a old || echo kept'";
        assert_eq!(world.sh(script).ok().text(), "kept");
        world.sh("test -d freed -a -d a/b/.git").ok();
    });
}

#[test]
fn one_path_cannot_be_granted_in_two_ways() {
    let world = sb_tests::World::new();
    world
        .sh("mkdir d; sb-runtime exec --write d --read ./d/ -- touch d/new")
        .exits(125)
        .complains("both");
}

#[test]
fn a_link_in_a_mounts_path_is_refused() {
    for_each_user(|world| {
        world.write(world.home().join(".ssh/key"), "x");
        world.sh("ln -s ~/.ssh dist").ok();
        under(world, json!([{"path": "dist", "kind": "read"}]), "ls dist")
            .exits(125)
            .complains("symbolic link");
        exec(world, &["--read", "dist"], "ls dist")
            .run()
            .exits(125)
            .complains("a sandbox could have made");
        world.sh("sb-runtime exec --read ~/.ssh -- ls dist/").ok().prints("key");
    });
}

#[test]
fn a_copied_file_can_be_saved_by_renaming_and_the_hosts_stays() {
    for_each_user(|world| {
        let file = world.write(world.home().join(".settings"), "old\n");
        let script = "cd; cat .settings; echo new >.next; mv .next .settings; cat .settings";
        under(world, json!([{"path": file, "kind": "copy"}]), script).ok().prints("old\nnew\n");
        assert_eq!(world.read(file), "old\n");
    });
}

#[test]
fn a_missing_mount_point_leaves_no_file_on_the_host() {
    for_each_user(|world| {
        let source = world.write("source", "content\n");
        let mounts = json!([
            {"path": "/sb-test-absent/deep/file", "kind": "read", "source": source},
            {"path": "beside", "kind": "read", "source": source},
            {"path": "link", "kind": "link", "source": "source"},
        ]);
        let ran = under(
            world,
            mounts,
            "cat /sb-test-absent/deep/file beside link source; ! touch new /new",
        )
        .ok();
        assert_eq!(ran.stdout, "content\n".repeat(4));
        assert_eq!(world.sh("test ! -e /sb-test-absent; ls").ok().text(), "source");

        let mounts = json!([{"path": ".", "kind": "write"}, {"path": "beside", "kind": "read", "source": source}]);
        under(world, mounts, "true").exits(125).complains("no placeholder");
    });
}

#[test]
fn a_hidden_file_is_empty_and_takes_no_write() {
    for_each_user(|world| {
        world.write("token", "hush");
        let mounts = json!([{"path": ".", "kind": "write"}, {"path": "token", "kind": "hide"}]);
        let ran = under(
            world,
            mounts,
            "touch other; cat token; chmod u+w token || rm -f token || echo kept",
        )
        .ok();
        assert_eq!(ran.text(), "kept");
        assert_eq!(world.read("token"), "hush");
    });
}

#[test]
fn sbs_own_directories_are_out_of_sight_wherever_they_are() {
    for_each_user(|world| {
        for name in ["state", "cache", "other"] {
            world.write(format!("../{name}/file"), name);
        }
        let mut command = exec(world, &[], "cat ../*/file");
        command.env("SB_STATE_DIR", "../state").env("SB_CACHE_DIR", "../cache");
        assert_eq!(command.run().ok().text(), "other");
        world.sh("cd; sb-runtime exec -- true").exits(125).complains("writable").complains("hint:");
    });
}

#[test]
fn thousands_of_mounts_need_few_descriptors() {
    for_each_user(|world| {
        let source = world.write("source", "x");
        let mut mounts = vec![json!({"path": "/tmp/many", "kind": "hide"})];
        mounts.extend((0..3000).map(
            |n| json!({"path": format!("/tmp/many/{n}/file"), "kind": "read", "source": source}),
        ));
        world.write(
            "plan.json",
            json!({"schema": "sb.plan/1", "cwd": "/tmp/many", "mounts": mounts}).to_string(),
        );
        let ran = world
            .sh("ulimit -n 64; sb-runtime exec --plan - -- sh -c 'cat */file | wc -c' <plan.json");
        assert_eq!(ran.ok().text(), "3000");
    });
}

#[test]
fn paths_may_hold_any_bytes() {
    for_each_user(|world| {
        let script = r#"dir=$(printf 'a b,"c":\n\351x'); mkdir "$dir"; cd "$dir"; sb-runtime exec -- touch made; ls"#;
        world.sh(script).ok().prints("made");
        world.write("d,e:f\\/file", "lower");
        let mounts = json!([{"path": "d,e:f\\", "kind": "throwaway"}]);
        under(world, mounts, "cd d,*; echo ' upper' >>file; cat file").ok().prints("lower upper");
    });
}

#[test]
fn a_missing_or_unusable_home_still_gives_an_empty_one() {
    for_each_user(|world| {
        for home in ["/", "/sb-test-absent", "/dev/null"] {
            let mut command = exec(world, &[], "cd; touch file; ls");
            // Otherwise sb's own directories would be made under these homes, outside the world.
            command.env("SB_STATE_DIR", "../state").env("SB_CACHE_DIR", "../cache");
            command.env("HOME", home).run().ok().prints("file");
        }
    });
}
