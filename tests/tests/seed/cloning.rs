//! What a clone holds, and what a failed one leaves.

use sb_tests::{Run, User, has_programs};
use serde_json::json;

use crate::farm::{Farm, states};

#[test]
fn a_repository_is_cloned_once_and_then_present() {
    for user in [User::ordinary()].into_iter().chain(User::root()) {
        let farm = Farm::of(user);
        farm.remote("lib");
        farm.want(json!([{"name": "lib", "dir": "src/lib", "depth": 2}, {}]));
        assert_eq!(states(farm.seed("status").run().exits(1)), ["missing", "missing"]);
        assert!(!farm.path("ws").exists());
        let row = |name: &str, dir| {
            let commit = farm.id(&format!("remotes/{name}"), "main");
            json!({"name": name, "path": farm.path(dir), "status": "cloned", "commit": commit})
        };
        let expected = json!({
            "schema": "sb.seed.report/1",
            "digest": farm.sh("sb-seed digest seed.json").json()["digest"],
            "repositories": [row("lib", "ws/src/lib"), row("app", "ws/app")],
        });
        assert_eq!(farm.ensure().ok().json(), expected);
        assert_eq!(
            farm.at("ws/app", "git rev-list --count HEAD; git status -s; cat file"),
            "1\napp two"
        );
        assert_eq!(farm.at("ws/src/lib", "git rev-list --count HEAD"), "2");
        assert_eq!(states(farm.ensure().ok()), ["present", "present"]);
        assert_eq!(states(farm.seed("status").run().ok()), ["present", "present"]);
    }
}

#[test]
fn with_nothing_to_do_no_git_is_started_and_nothing_is_written() {
    let farm = Farm::new();
    let pin = farm.id("remotes/app", "v1");
    let url = farm.server.url("app");
    farm.want(json!([{}, {"name": "b", "url": url, "ref": "v1"}, {"name": "c", "url": url, "commit": pin}]));
    let without_git = || farm.seed("ensure").env("PATH", farm.root().join("bin")).run();
    without_git().exits(3).error("tool-missing");
    farm.ensure().ok();
    let before = farm.snapshot("ws");
    assert_eq!(states(without_git().ok()), ["present"; 3]);
    assert!(before == farm.snapshot("ws"));
}

#[test]
fn any_branch_or_tag_is_a_plain_name() {
    let farm = Farm::new();
    farm.at("remotes/app", "git branch 0246 v1; git tag v4.1.0+fixes main~; git branch é/x v1");
    for name in ["v1", "0246", "v4.1.0+fixes", "é/x"] {
        farm.want(json!({"ref": name}));
        let ran = farm.ensure().ok();
        assert_eq!((ran.stderr.clone(), states(ran)), (String::new(), vec!["cloned".into()]));
        assert_eq!(farm.id("ws/app", "HEAD"), farm.id("remotes/app", "v1"));
        assert_eq!(states(farm.ensure().ok()), ["present"]);
        farm.at(".", "rm -r ws/.sb");
        assert_eq!(states(farm.ensure().ok()), ["present"]);
        farm.at(".", "rm -rf ws");
    }
}

#[test]
fn a_branch_beats_a_tag_of_its_name_with_a_warning() {
    let farm = Farm::new();
    farm.at("remotes/app", "git branch v1 main");
    farm.want(json!({"ref": "v1"}));
    farm.ensure().ok().complains("both a branch and a tag");
    assert_eq!(farm.id("ws/app", "HEAD"), farm.id("remotes/app", "main"));
}

#[test]
fn a_pin_beats_the_ref_and_is_cloned_whole_and_detached() {
    let farm = Farm::new();
    let pin = farm.id("remotes/app", "v1");
    farm.at("remotes/app", "git branch other");
    farm.want(json!({"commit": pin, "ref": "absent"}));
    assert_eq!(farm.ensure().ok().json()["repositories"][0]["commit"], pin);
    assert_eq!(farm.at("ws/app", "git branch --show-current; git status -s; cat file"), "app one");
    for name in ["origin/HEAD", "origin/other"] {
        assert_eq!(farm.id("ws/app", name), farm.id("remotes/app", "main"));
    }
}

#[test]
fn a_pin_on_no_branch_is_fetched() {
    let farm = Farm::new();
    let pin = farm.id("remotes/app", "main");
    farm.at("remotes/app", "git update-ref refs/pull/1/head main; git reset -q --hard v1");
    farm.want(json!({"commit": pin}));
    assert_eq!(farm.ensure().ok().json()["repositories"][0]["commit"], pin);
}

#[test]
fn what_the_remote_lacks_fails_with_its_cause_and_leaves_nothing() {
    let farm = Farm::new();
    farm.remote("headless");
    farm.at("remotes", "git init -q empty; git -C headless symbolic-ref HEAD refs/heads/gone");
    let (absent, tag) = ("a".repeat(40), farm.at("remotes/app", "git rev-parse v1"));
    for (mut entry, cause) in [
        (json!({"commit": absent}), "has no commit"),
        (json!({"commit": tag}), "has no commit"),
        (json!({"commit": "a".repeat(64)}), "has no commit"),
        (json!({"ref": "absent"}), "absent not found"),
        (json!({"name": "nowhere"}), "not found"),
        (json!({"name": "headless"}), "default branch does not exist"),
        (json!({"name": "empty"}), "is empty"),
        (json!({"name": "empty", "ref": "main"}), "is empty"),
        (json!({"name": "empty", "commit": absent}), "is empty"),
    ] {
        entry["dir"] = json!("deep/down/app");
        farm.want(entry);
        let ran = farm.ensure().exits(3).complains(cause);
        ran.error("clone-failed");
        assert!(!ran.stderr.contains("trying again"), "{ran:?}");
        assert_eq!(farm.names("ws"), [""; 0]);
    }
}

#[test]
fn the_default_branch_is_the_remotes_own() {
    let farm = Farm::new();
    farm.at("remotes/app", "git branch -m trunk");
    farm.ensure().ok();
    assert_eq!(farm.at("ws/app", "git branch --show-current"), "trunk");
    farm.at(".", "rm -rf ws; git -C remotes/app checkout -q v1");
    assert_eq!(
        farm.ensure().ok().json()["repositories"][0]["commit"],
        farm.id("remotes/app", "v1")
    );
    farm.at(".", "rm -r ws/.sb");
    assert_eq!(states(farm.ensure().ok()), ["present"]);
}

#[test]
fn finished_clones_stay_and_are_recorded_when_another_fails() {
    let farm = Farm::new();
    farm.want(json!([{"name": "lib"}, {}]));
    assert_eq!(
        farm.seed("ensure --jobs 1").run().exits(3).error("clone-failed")["repository"],
        "lib"
    );
    farm.at("ws/app", "git commit -q --allow-empty -m mine");
    farm.remote("lib");
    assert_eq!(states(farm.ensure().ok()), ["cloned", "present"]);
}

#[test]
fn sha256_repositories_work_by_ref_and_by_pin() {
    let farm = Farm::new();
    let script = "git init -q --object-format=sha256 new; cd new; git commit -q --allow-empty -m one; git rev-parse HEAD";
    let pin = farm.at("remotes", script);
    farm.want(json!([{"name": "new"}, {"url": farm.server.url("new"), "commit": pin}]));
    assert_eq!(farm.ensure().ok().json()["repositories"][0]["commit"].as_str().unwrap().len(), 64);
    farm.seed("status").env("PATH", farm.root().join("bin")).run().ok();
    farm.at("ws/app", "git commit -q --allow-empty -m mine");
    assert_eq!(states(farm.ensure().ok()), ["present", "present"]);
}

#[test]
fn urls_are_stored_as_written_and_a_local_clone_shares_no_file() {
    let farm = Farm::new();
    let path = farm.path("remotes/app").display().to_string();
    for url in
        [farm.server.url("app").replace("http", "HTTP"), format!("file://{path}"), path + "/"]
    {
        farm.want(json!({"url": url}));
        farm.seed("ensure --allow-local").run().ok();
        assert_eq!(
            farm.at(
                "ws/app",
                "git fetch -q; git config remote.origin.url; find . -type f -links +1"
            ),
            url
        );
        assert_eq!(states(farm.seed("status --allow-local").run().ok()), ["present"]);
        farm.at(".", "rm -rf ws");
    }
}

#[test]
fn lfs_pointers_get_a_warning() {
    let farm = Farm::new();
    farm.at(
        "remotes/app",
        "mkdir art; echo '*.png filter=lfs' > art/.gitattributes; git add .; git commit -qm lfs",
    );
    assert_eq!(farm.ensure().ok().stderr, "");
    let script = "echo version https://git-lfs.github.com/spec/v1 > art/a.png; git add .; git commit -qm art";
    farm.at("remotes/app", script);
    farm.sh("sb-seed ensure seed.json --root other").ok().complains("LFS").complains("art/a.png");
}

#[test]
fn odd_paths_no_home_and_a_hooks_variables_change_nothing() {
    let farm = Farm::new();
    let script = r#"root=$(printf 'a b:\n\351'); unset HOME
        export GIT_DIR=$PWD/remotes/app/.git GIT_INDEX_FILE=$PWD/index GIT_WORK_TREE=$PWD
        sb-seed ensure seed.json --root "$root" --cache "$root-cache" >&2
        test -f "$root/app/file"; test ! -e index
        sb-seed status seed.json --root "$root""#;
    assert_eq!(states(farm.sh(script).ok()), ["present"]);
    farm.sh("sb-seed ensure seed.json --root seed.json").exits(2).complains("not a directory");
}

#[test]
fn a_terminal_sees_each_repositorys_progress() {
    if has_programs(&["script"]) {
        let farm = Farm::new();
        let script = "TERM=xterm script -qec 'stty cols 80 rows 24; sb-seed ensure seed.json --root ws >/dev/null' /dev/null";
        farm.sh(script).ok().prints("cloning app").prints("1 cloned");
    }
}
