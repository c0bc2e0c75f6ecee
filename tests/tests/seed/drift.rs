//! The drift table, the records behind it, and `lock`.

use sb_tests::{Run, User, project_root};
use serde_json::json;

use crate::farm::{Farm, states};

const MARKER: &str = "ws/.sb/seed/team.json";

#[test]
fn whatever_is_not_a_repository_occupies_the_place() {
    let farm = Farm::new();
    farm.want(json!({"dir": "src/app"}));
    farm.sh("sb-seed ensure seed.json --root good").ok();
    for script in [
        "mkdir -p src/app",
        "mkdir src; echo mine > src/app",
        "echo mine > src",
        "mkdir -p src/app/.git",
        "git init -q .; mkdir -p src/app",
        "git clone -q --bare ../good/src/app src/app",
        "ln -s ../good/src src",
        "mkdir src; ln -s ../../good/src/app src/app",
        "mkdir src; ln -s nowhere src/app",
        "cp -r ../good/src .; echo '[' >> src/app/.git/config",
    ] {
        farm.at(".", &format!("rm -rf ws; mkdir ws; cd ws; {script}"));
        let before = farm.snapshot("ws");
        assert_eq!(states(farm.ensure().exits(1)), ["occupied"], "{script}");
        assert!(before == farm.snapshot("ws"));
    }
}

#[test]
fn the_stored_origin_counts_however_it_is_written() {
    let farm = Farm::new();
    farm.ensure().ok();
    let url = farm.server.url("app");
    for (script, state) in [
        (format!("sed -i 's|url = .*|url = \"{url}\" ; why|' .git/config"), "present"),
        (format!("git config url.{url}.insteadOf x; git config remote.origin.url x"), "origin"),
        (format!("git config --add remote.origin.url {url}"), "origin"),
        ("git remote remove origin".to_owned(), "origin"),
    ] {
        farm.at("ws/app", &script);
        assert_eq!(states(farm.seed("status").run()), [state], "{script}");
    }
    farm.at("ws/app", "git remote add origin https://me:hunter2@git.example.org/a");
    let ran = farm.ensure().exits(1).complains("git.example.org/a");
    assert!(!format!("{ran:?}").contains("hunter2"));
}

#[test]
fn local_commits_are_fine_and_lost_history_is_explained() {
    let farm = Farm::new();
    farm.want(json!({"depth": 2}));
    farm.ensure().ok();
    let held = farm.id("ws/app", "HEAD");
    farm.at("ws/app", "git commit -q --allow-empty -m mine");
    assert_eq!(farm.ensure().ok().json()["repositories"][0]["commit"], farm.id("ws/app", "HEAD"));
    farm.at("ws/app", "git commit -q --allow-empty --amend -m better; git gc -q");
    assert_eq!(states(farm.ensure().ok()), ["present"]);
    farm.at("ws/app", "git reset -q --hard HEAD~2");
    let found = format!("found HEAD at {}", farm.id("ws/app", "HEAD"));
    let ran =
        farm.ensure().exits(1).complains(&held).complains(&found).complains("hint: check out");
    assert_eq!(states(ran), ["history"]);
}

#[test]
fn a_record_counts_only_for_what_it_came_from() {
    let farm = Farm::new();
    let old = farm.id("remotes/app", "v1");
    for (first, second, reason) in [
        (json!({"ref": "main", "depth": 2}), json!({"ref": "v1"}), "ref"),
        (json!({"commit": old}), json!({}), "ref"),
        (json!({"commit": old, "ref": "main"}), json!({"ref": "main"}), "ref"),
        (json!({"depth": 2}), json!({"commit": old}), "pin"),
    ] {
        farm.at(".", "rm -rf ws");
        farm.want(first);
        farm.ensure().ok();
        farm.want(second);
        assert_eq!(states(farm.ensure().exits(1)), [reason]);
    }
}

#[test]
fn refusing_writes_nothing_and_reporting_keeps_the_record() {
    let farm = Farm::new();
    let url = farm.server.url("app");
    farm.want(json!([{}, {"name": "b", "url": url}]));
    farm.ensure().ok();
    farm.at("ws/app", "git commit -q --allow-empty -m mine");
    farm.want(json!([{"ref": "v1"}, {"name": "c", "url": url}, {"name": "b"}]));
    let before = farm.snapshot("ws");
    let ran = farm.ensure().exits(1);
    ran.error("drift");
    assert_eq!(states(ran), ["ref", "origin"]);
    assert_eq!(states(farm.seed("status").run().exits(1)), ["ref", "missing", "origin"]);
    assert!(before == farm.snapshot("ws"));
    let ran = farm.seed("ensure --on-drift report").run().ok().complains("app has drifted");
    assert_eq!(states(ran), ["ref", "cloned", "origin"]);
    farm.want(json!({}));
    assert_eq!(states(farm.ensure().ok()), ["present"]);
}

#[test]
fn a_removed_clone_takes_its_record_with_it() {
    let farm = Farm::new();
    farm.ensure().ok();
    farm.at(".", "rm -rf ws/app; git -C remotes/app commit -q --allow-empty -m three");
    assert_eq!(states(farm.ensure().ok()), ["cloned"]);
    assert_eq!(states(farm.ensure().ok()), ["present"]);
}

#[test]
fn a_damaged_marker_is_no_record() {
    let farm = Farm::new();
    farm.ensure().ok();
    let (good, held) = (farm.read(MARKER), farm.id("ws/app", "HEAD"));
    for bad in [
        String::new(),
        "[]".into(),
        good.replace("marker/1", "marker/2"),
        good.replace(&held, "HEAD"),
    ] {
        farm.write(MARKER, &bad);
        farm.at("ws/app", "git commit -q --allow-empty -m mine");
        assert_eq!(states(farm.ensure().exits(1)), ["ref"], "{bad}");
        farm.at("ws/app", "git reset -q --hard HEAD~");
        assert_eq!(states(farm.ensure().ok()), ["present"]);
        assert_eq!(farm.read(MARKER), good);
    }
}

#[test]
fn the_stored_sample_of_a_marker_opens() {
    let farm = Farm::new();
    let (url, held) = (farm.server.url("app"), farm.id("remotes/app", "main"));
    farm.want(json!([{}, {"name": "docs", "url": url, "ref": "main"}, {"name": "lib", "url": url, "commit": held}]));
    farm.ensure().ok();
    farm.at("ws", "for dir in *; do git -C $dir commit -q --allow-empty -m mine; done");
    let sample = std::fs::read_to_string(project_root().join("tests/stored/seed/marker-1.json"));
    farm.write(MARKER, sample.unwrap().replace("0123456789abcdef0123456789abcdef01234567", &held));
    assert_eq!(states(farm.seed("status").run().ok()), ["present"; 3]);
}

#[test]
fn another_users_clone_is_checked_like_any_other() {
    if User::root().is_none() {
        return;
    }
    let farm = Farm::of(User::ordinary());
    farm.ensure().ok();
    farm.at("ws/app", "git commit -q --allow-empty -m mine");
    std::process::Command::new("chown").args(["-R", "0:0"]).arg(farm.path("ws")).run().ok();
    farm.sh("git -C ws/app status").exits(128).complains("dubious ownership");
    assert_eq!(states(farm.ensure().ok()), ["present"]);
    farm.want(json!({"ref": "v1"}));
    assert_eq!(states(farm.ensure().exits(1)), ["ref"]);
}

#[test]
fn lock_pins_each_head_and_its_output_is_a_manifest() {
    let farm = Farm::new();
    farm.want(json!({"ref": "main", "depth": 5, "dir": "src/app"}));
    assert_eq!(states(farm.seed("lock").run().exits(1)), ["missing"]);
    farm.ensure().ok();
    let (url, commit) = (farm.server.url("app"), farm.id("ws/src/app", "HEAD"));
    let entry =
        json!({"name": "app", "url": url, "ref": "main", "commit": commit, "dir": "src/app"});
    assert_eq!(farm.seed("lock").run().ok().json()["repositories"], json!([entry]));
    farm.at("remotes/app", "git commit -q --allow-empty -m three");
    farm.sh("sb-seed lock seed.json --root ws | sb-seed ensure - --root copy").ok().prints(&commit);
    farm.at("ws/src/app", "git commit -q --allow-empty --amend -m mine");
    farm.seed("lock").run().ok().prints(&farm.id("ws/src/app", "HEAD")).complains("push it");
    farm.at("ws/src/app", "git remote set-url origin x");
    assert_eq!(states(farm.seed("lock").run().exits(1)), ["origin"]);
}
