//! The tree under test is the base plus the patch, exactly.

use sb_tests::{Run, World, for_each_user};
use serde_json::json;

use crate::project::{Project, evidence, outcomes, preview, sh};

const LISTING: &str = "find . ! -name .git ! -type d | LC_ALL=C sort | while IFS= read -r f; do
    stat -c '%A %N' \"$f\"; test -L \"$f\" || cksum < \"$f\"; done | cksum";

/// Git refreshes the time of an object that it was about to write and found there already.
const SNAPSHOT: &str =
    r"find repo task -printf '%p %m %s' ! -path '*/objects/*' -printf ' %T@' , -printf '\n' | sort";

fn new_file(path: &str) -> String {
    format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n")
}

#[test]
fn line_endings_binaries_modes_links_and_odd_names_arrive_exactly() {
    for_each_user(|world| {
        let base = r"printf 'a\r\nb\r\n' > crlf; echo a > gone; echo a > tool; seq 50 > moved";
        let project = Project::new(world, base);
        project.change(
            r#"printf 'a\r\nc\r\n' > crlf; printf '\0\1\377' > binary; printf x > no-newline; : > empty
            rm gone; chmod +x tool; ln -s tool link; mkdir 'a b'; mv moved "a b/$(printf 'caf\351')""#,
        );
        let expected =
            world.sh(&format!("cd task; LC_ALL=C; export LC_ALL; {LISTING}")).ok().stdout;
        project.check(sh(LISTING));
        let found = evidence(
            world.sh("umask 077; sb-verify run --checks checks.json patch.json"),
            "passed",
        );
        assert_eq!(preview(&found, 0), expected);
        assert_eq!(found["tree"], project.record()["tree"]);
    });
}

#[test]
fn attributes_do_not_rewrite_the_files() {
    let world = World::new();
    let project = Project::new(&world, "echo '$Id$' > a");
    project.change("echo '* text eol=crlf ident' > .gitattributes 2>/dev/null");
    assert_eq!(preview(&project.check(sh("cat a")).gives("passed"), 0), "$Id$\n");
}

#[test]
fn a_patch_that_does_not_apply_fails_and_nothing_runs() {
    let world = World::new();
    let project = Project::new(&world, "printf '1\n2\n3\n' > a");
    project.check(sh("true"));
    let hunk =
        |context: &str| format!("--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n {context}\n-2\n+two\n 3\n");
    project.patch(hunk("1")).gives("passed");
    for patch in [
        hunk("one"),
        hunk("1 "),
        new_file("b/b") + &hunk("one"),
        new_file("b/a"),
        new_file("b/a/b"),
    ] {
        let found = project.patch(&patch).gives("does-not-apply");
        assert_eq!((&found["checks"], &found["tree"]), (&json!([]), &json!(null)), "{patch}");
    }
}

#[test]
fn mail_headers_and_trimmed_newlines_are_fine() {
    let world = World::new();
    let project = Project::new(&world, "echo old > a");
    project.check(sh("true"));
    for change in ["echo new > a", "printf new > a", r"printf '\0new' > z", "chmod +x a"] {
        let tree = project.change(change).record()["tree"].clone();
        let diff = world.read("patch.diff");
        let mail = format!(
            "From 0 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] x\n\nWhy\n---\n{diff}-- \n2.39\n"
        );
        for patch in [&mail, diff.trim_end(), &diff[..diff.len() - 1]] {
            assert_eq!(project.patch(patch).gives("passed")["tree"], tree, "{patch}");
        }
    }
}

#[test]
fn a_series_of_mails_gives_the_tree_of_its_last_commit() {
    let world = World::new();
    let project = Project::new(&world, r"seq 20 > a; seq 20 40 > b; printf 'x\r\n' > crlf");
    let series = r"cd task; base=$(git rev-parse HEAD)
        echo more | tee -a a b > new; printf 'y\r\n' >> crlf; git add -A; git commit -qm 1 -m 'From here'
        git rm -q a new; git mv b c; git commit -qm 2
        git format-patch --cover-letter --stdout $base > ../series; git rev-parse HEAD^{tree}";
    let tree = world.sh(series).ok();
    let evidence = project.check(sh("ls")).patch(world.read("series")).gives("passed");
    assert_eq!(evidence["tree"], tree.text());
    assert_eq!(evidence["checks"][0]["outputPreview"], "c\ncrlf\n");
    let twice = world.read("series").repeat(2);
    project.patch(twice).gives("does-not-apply");
}

#[test]
fn a_patch_that_deletes_the_checks_own_program_fails() {
    let world = World::new();
    let project =
        Project::new(&world, "mkdir t; touch t/keep; echo '#!/bin/sh' > t/run; chmod +x t/run");
    let running = |program: &str| json!({"kind": "command", "argv": [program], "cwd": "t"});
    project.check(running("./run")).change("touch other").gives("passed");
    project.change("rm t/run").gives("exit");
    project.check(running("./never-there")).gives("unavailable");
}

#[test]
fn paths_that_leave_the_tree_or_enter_git_and_empty_patches_are_invalid() {
    let world = World::new();
    let project = Project::new(&world, "echo old > a; ln -s .. up");
    project.check(sh("true")).patch(new_file("b/inside")).gives("passed");
    let absolute = world.path("outside").display().to_string();
    let paths = ["b/../outside", "b/.git/config", "b/x/.GIT/y", "b/up/outside", &absolute];
    let others = [
        "--- a/../outside\n+++ b/../outside\n@@ -1 +1 @@\n-x\n+y\n",
        "diff --git a/../x b/b\nsimilarity index 100%\nrename from ../x\nrename to b\n",
        "--- a/a\n+++ b/a\n@@ -1,5 +1,5 @@\n-old\n",
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+old\n",
        "diff --git a/b b/b\nnew  file mode 100644\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x\n",
        "",
        "\n",
        "hello\n",
    ];
    for patch in paths.map(new_file).into_iter().chain(others.map(str::to_owned)) {
        println!("{patch}");
        project.patch(patch).run().exits(2).error("invalid");
    }
    assert!(!world.path("outside").exists());
}

#[test]
fn a_patch_must_have_the_digest_and_give_the_tree_that_its_document_claims() {
    let world = World::new();
    let project = Project::plain(&world);
    project.check(sh("true")).gives("passed");
    let mut record = project.record();
    record["tree"] = world.sh("git -C repo rev-parse HEAD^{tree}").text().into();
    world.write("patch.json", record.to_string());
    project.run().exits(2).complains("gives the tree").error("invalid");
    project.change("echo new > a");
    world.sh("sed -i s/+new/+bad/ patch.diff").ok();
    project.run().exits(2).complains("has the digest").error("invalid");
}

#[test]
fn a_plain_diff_gets_the_same_identity_as_its_document() {
    let world = World::new();
    let project = Project::plain(&world);
    let identity = project.check(sh("grep -x new a")).gives("passed")["identity"].clone();
    for script in [
        "sb-verify run --checks checks.json --repo repo --base main --patch patch.diff",
        "cat patch.diff | sb-verify run --checks checks.json --repo task --base HEAD --patch -",
        "git clone -q --bare repo 'a b.git'; sb-verify run --checks - --repo 'a b.git' --base main --patch patch.diff < checks.json",
        "cat patch.json | sb-verify run --checks checks.json -",
    ] {
        assert_eq!(evidence(world.sh(script), "passed")["identity"], identity);
    }
}

#[test]
fn a_sha256_repository_works() {
    let world = World::new();
    let project =
        Project::new(&world, "rm -rf .git; git init -q --object-format=sha256; echo old > a");
    project.change("echo new > a").check(sh("grep -x new a")).gives("passed");
}

#[test]
fn nothing_untracked_helps_and_the_repository_is_left_alone() {
    for_each_user(|world| {
        let project = Project::new(world, "echo old > a; echo help > .gitignore");
        project.change("echo new > a; touch help ../repo/help ../beside");
        let at = |path: &str| world.path(path).display().to_string();
        let (beside, task, repo) = (at("beside"), at("task/help"), at("repo/help"));
        project.check(sh(&format!(
            "for f in help {beside} {task} {repo}; do ls $f 2>/dev/null || :; done"
        )));
        let snapshot = || world.sh(SNAPSHOT).ok().stdout;
        let before = snapshot();
        let plain = "sb-verify run --checks checks.json --repo repo --base main --patch patch.diff";
        assert_eq!(preview(&evidence(world.sh(plain), "passed"), 0).trim(), beside);
        assert_eq!(preview(&project.gives("passed"), 0).trim(), beside);
        assert_eq!((snapshot(), project.leftovers()), (before, String::new()));
    });
}

#[test]
fn the_diff_check_finds_faults_in_new_files_by_the_attributes_of_the_base() {
    let world = World::new();
    let project =
        Project::new(&world, "echo '*.md -whitespace' > .gitattributes; seq -f '%g ' 30 > old");
    project.check(json!({"kind": "git-diff-check"}));
    for (change, verdict, says) in [
        ("echo 'x ' > new", "exit", "new:1: trailing whitespace"),
        ("echo '<<<<<<< ours' > new", "exit", "conflict marker"),
        ("echo 'x ' > new; echo '* -whitespace -diff' > .gitattributes", "exit", "new:1"),
        ("echo 'x ' > new.md; rm .gitattributes", "passed", ""),
        ("mv old moved", "passed", ""),
    ] {
        assert!(preview(&project.change(change).gives(verdict), 0).contains(says), "{change}");
    }
    project.checks(json!({"checks": [{"kind": "git-diff-check"}], "limits": {"output": 100}}));
    let found = project.change("seq -f '%g ' 100 200 > new").gives("output_limit");
    assert_eq!(found["checks"][0]["capturedOutputBytes"], 100);
}

#[test]
fn the_repositorys_filters_and_drivers_do_not_run() {
    let world = World::new();
    let project = Project::new(&world, "echo old > a; echo 'a filter=f diff=d' > .gitattributes");
    project
        .change("echo new > a")
        .checks(json!({"checks": [{"kind": "git-diff-check"}, sh("grep new a")]}));
    let configure = r#"for key in filter.f.smudge filter.f.clean diff.d.textconv diff.d.command core.fsmonitor; do
        git -C repo config $key "touch $PWD/ran; cat"; git config --global $key "touch $PWD/ran; cat"; done"#;
    world.sh(configure).ok();
    project.gives("passed");
    assert!(!world.path("ran").exists());
    world.command("git").args(["-C", "task", "diff", "HEAD"]).run();
    assert!(world.path("ran").exists());
}

#[test]
fn a_patch_outside_its_scope_fails_before_anything_runs() {
    let world = World::new();
    let project =
        Project::new(&world, "mkdir a b; echo 1 > a/x; seq 50 > b/x; echo {} > a/package.json");
    let protect = ["**/package.json", "**/conftest.py", "a/.cargo/config.toml"];
    project
        .checks(json!({"checks": [sh("true")], "allowPaths": ["a/**"], "protectPaths": protect}));
    project.change("echo 2 > a/x; echo 3 > a/.y").gives("passed");
    for (change, reason, path) in [
        ("echo 2 > b/x", "out-of-scope", "b/x"),
        ("mv b/x a/y", "out-of-scope", "b/x"),
        ("chmod +x b/x", "out-of-scope", "b/x"),
        ("echo > a/conftest.py", "protected-path", "a/conftest.py"),
        ("rm a/package.json", "protected-path", "a/package.json"),
        ("ln -s . a/.cargo", "protected-path", "a/.cargo"),
    ] {
        let found = project.change(change).gives(reason);
        assert!(outcomes(&found).is_empty() && found["detail"].as_str().unwrap().contains(path));
    }
}

#[test]
fn a_base_that_lacks_a_file_is_no_verdict_on_the_patch() {
    let world = World::new();
    let project = Project::new(&world, "echo old > a; echo other > b");
    project.change("echo new > a").check(sh("true")).gives("passed");
    for file in ["b", "a"] {
        let remove = "cd repo; rm -f .git/objects/$(git rev-parse HEAD:$1 | sed 's|..|&/|')";
        world.shell(remove).arg(file).run().ok();
        project.run().exits(3).error("tool-failed");
    }
}
