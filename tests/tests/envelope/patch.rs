//! `patch` is exact, takes only what the role could write, and runs nothing that a sandbox wrote.

use sb_tests::{Run, World, for_each_user};
use serde_json::{Value, json};

use crate::repo::{NPM, Repo};

/// The tree that git itself gets by applying a record's patch to its base.
pub fn applied(repo: &Repo, record: &Value) -> String {
    let script = r#"cd app; export GIT_INDEX_FILE="$TMPDIR/index"; git read-tree "$1"
        git apply --cached --allow-empty "$2"; git write-tree"#;
    let fields = ["base", "patchFile"].map(|key| record[key].as_str().unwrap());
    repo.world.shell(script).args(fields).run().ok().text().to_owned()
}

/// The tree that git itself makes of the worktree, with changes taken from `dir`.
pub fn added(repo: &Repo, dir: &str) -> String {
    let script = format!(
        r#"export GIT_INDEX_FILE="$TMPDIR/index"; git read-tree HEAD; git add -A {dir}; git write-tree"#
    );
    repo.host(&script).text().to_owned()
}

#[test]
fn every_kind_of_change_is_taken_exactly() {
    for_each_user(|world| {
        let repo = Repo::new(
            world,
            &[
                NPM,
                &[("packages/a/gone", "x"), ("packages/a/mode", "x"), ("packages/a/dir/f", "x")],
            ],
        );
        let work = r#"cd packages/a; rm gone; chmod +x mode; touch empty; printf '\0\1\377' > binary
            printf 'a\r\nb\r\n' > crlf; printf 'caf\351' > "$(printf 'caf\351')"; ln -s src link
            rm -r dir; echo file > dir; echo ignored > debug.log; echo more >> src/index.js; git add .; git commit -qm x"#;
        repo.run("packages/a", work).ok();
        let git_dir = || world.sh("find app/.git -type f -exec cksum {} + | sort").ok().stdout;
        let before = git_dir();
        let record = repo.patch("packages/a");
        assert_eq!(git_dir(), before, "the repository is not touched");

        let files = record["files"].as_array().unwrap().iter();
        let files: Vec<_> = files
            .map(|it| {
                format!("{} {}", it["status"].as_str().unwrap(), it["path"].as_str().unwrap())
            })
            .collect();
        let expected = [
            "added binary",
            r#"added "caf\351""#,
            "added crlf",
            "added dir",
            "deleted dir/f",
            "added empty",
            "deleted gone",
            "added link",
            "modified mode",
            "modified src/index.js",
        ];
        assert_eq!(
            files.iter().map(|it| it.replace("packages/a/", "")).collect::<Vec<_>>(),
            expected
        );
        assert_eq!(record["tree"], applied(&repo, &record));
        assert_eq!(record["tree"], added(&repo, "."));
        assert_eq!(record["repository"], json!(world.path("app")));
        assert_eq!(
            (&record["worktree"], &record["component"]),
            (&json!(world.path("task")), &json!("packages/a"))
        );
        let file = record["patchFile"].as_str().unwrap();
        assert!(file.starts_with(world.home().join(".local/state/sb").to_str().unwrap()));
        let sum = world.command("sha256sum").arg(file).run().ok().stdout;
        assert_eq!(record["patchDigest"], format!("sha256:{}", &sum[..64]));
    });
}

#[test]
fn no_change_is_an_empty_patch() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    let record = repo.patch("packages/a");
    assert_eq!((&record["files"], &record["outside"]), (&json!([]), &json!([])));
    assert_eq!(record["tree"], repo.host("git rev-parse HEAD^{tree}").text());
}

#[test]
fn changes_that_the_role_could_not_make_are_listed_and_left_out() {
    let world = World::new();
    let repo =
        Repo::new(&world, &[NPM, &[("apps/fx/package.json", r#"{"sb": {"fixtures": true}}"#)]]);
    repo.host("touch packages/a/new apps/fx/new; echo x >> README.md; rm packages/b/src/x");
    let record = repo.command("patch", "packages/a").run().ok().complains("left out").json();
    assert_eq!(record["outside"], json!(["README.md", "apps/fx/new", "packages/b/src/x"]));
    assert_eq!(applied(&repo, &record), added(&repo, "packages/a"));
    assert_eq!(
        repo.patch("packages/a --role testwriter")["tree"],
        added(&repo, "packages/a apps/fx")
    );
}

#[test]
fn a_deleted_component_is_a_change_like_any_other() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    repo.run("tools", "rm -r tools").ok();
    assert_eq!(
        repo.patch("tools")["files"],
        json!([{"path": "tools/lint.sh", "status": "deleted"}])
    );
}

#[test]
fn the_patch_can_be_printed_or_put_in_a_named_file() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    repo.write("packages/a/new", "new\n");
    let printed = repo
        .command("patch", "packages/a --format diff")
        .run()
        .ok()
        .prints("+++ b/packages/a/new\n");
    assert_eq!(
        repo.patch("packages/a --out change.diff")["patchFile"],
        json!(world.path("change.diff"))
    );
    assert_eq!(world.read("change.diff"), printed.stdout);
    for out in ["-", "task", "absent/file"] {
        repo.command("patch", &format!("packages/a --out {out}")).run().exits(2).error("invalid");
    }
}

#[test]
fn a_terminal_gets_no_control_code_from_a_patch() {
    if !sb_tests::has_programs(&["script"]) {
        return;
    }
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    repo.write("packages/a/new", "\x1b[2Jtext\n");
    let command = "sb-envelope patch task packages/a --format diff";
    world.sh(command).ok().prints("+\x1b[2Jtext");
    world.command("script").args(["-qec", command, "/dev/null"]).run().ok().prints("+text");
}

#[test]
fn a_nested_repository_is_refused_wherever_it_was_made() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    for dir in ["packages/a/fresh", "packages/a/src"] {
        repo.run("packages/a", &format!("git init -q {dir}")).ok();
        repo.command("patch", "packages/a")
            .run()
            .exits(2)
            .complains(&format!("nested repository: {dir}"));
        repo.host(&format!("rm -rf {dir}/.git"));
    }
    repo.run("packages/a", "git init -q packages/a/node_modules/ignored").ok();
    assert_eq!(repo.patch("packages/a")["files"], json!([]));
}

#[test]
fn attributes_that_a_sandbox_wrote_make_the_host_run_nothing() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    repo.host(
        r#"for key in filter.f.clean diff.f.textconv diff.f.command core.fsmonitor; do
        git config $key "touch '$PWD/../ran'; cat"; done"#,
    );
    repo.run(
        "packages/a",
        "cd packages/a; echo '* filter=f diff=f' > .gitattributes; echo x > new",
    )
    .ok();
    assert_eq!(repo.patch("packages/a")["files"].as_array().unwrap().len(), 2);
    repo.run(".", "true").ok();
    assert!(!world.path("ran").exists());
    repo.host("git -c core.fsmonitor= add packages/a/new; test -e ../ran");
}

#[test]
fn a_directory_that_cannot_be_read_is_not_passed_over() {
    let world = World::of(sb_tests::User::ordinary());
    let repo = Repo::new(&world, &[NPM]);
    repo.run("packages/a", "cd packages/a; mkdir shut; touch shut/file; chmod 0 shut").ok();
    repo.command("patch", "packages/a").run().exits(3).complains("could be incomplete");
}

#[test]
fn an_ignored_file_is_taken_if_it_is_staged() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM, &[("packages/a/.gitignore", "dist\n")]]);
    repo.host("cd packages/a; mkdir -p dist; touch dist/kept dist/gone dist/not; git add -f dist/kept dist/gone; rm dist/gone");
    let record = repo.patch("packages/a");
    assert_eq!(record["files"], json!([{"path": "packages/a/dist/kept", "status": "added"}]));
    assert_eq!(record["tree"], applied(&repo, &record));
}

#[test]
fn a_filtered_file_is_taken_only_if_it_was_touched_and_then_with_a_warning() {
    let world = World::new();
    world
        .sh("for way in clean smudge; do git config --global filter.rot.$way 'tr a-z n-za-m'; done")
        .ok();
    let secret = [(".gitattributes", "*.enc filter=rot\n"), ("packages/a/s.enc", "password\n")];
    let repo = Repo::new(&world, &[NPM, &secret]);
    assert_eq!(repo.patch("packages/a")["files"], json!([]));
    repo.write("packages/a/s.enc", "passw0rd\n");
    let ran = repo.command("patch", "packages/a").run().ok().complains("without their git filter");
    assert_eq!(ran.json()["files"], json!([{"path": "packages/a/s.enc", "status": "modified"}]));
}

#[test]
fn a_file_whose_name_git_refuses_is_listed_as_left_out() {
    let world = World::new();
    let repo = Repo::new(&world, &[NPM]);
    repo.host("cd packages/a; mkdir .GIT; touch .GIT/file other");
    let record = repo.command("patch", "packages/a").run().ok().complains("such a name").json();
    assert_eq!(record["outside"], json!(["packages/a/.GIT/file"]));
    assert_eq!(record["files"], json!([{"path": "packages/a/other", "status": "added"}]));
}
