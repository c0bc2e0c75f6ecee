//! Sources, their protected metadata, and staged files.

use std::os::unix::fs::MetadataExt;

use sb_tests::engine::{Engine, Kind};
use sb_tests::{User, World};
use serde_json::json;

use crate::{Session, on, on_each_engine};

const METADATA: [&str; 4] = [".git", ".agents", ".codex", ".claude"];

fn files_made_in_a_source_belong_to_the_caller(session: &Session) {
    let dir = session.world.mkdir(session.world.home().join("a, \"b\": c"));
    session.up(
        json!({"workspaceRoot": "/src/", "sources": [{"name": "app", "path": "~/a, \"b\": c"}]}),
    );
    session.inside("touch app/new /src/app/other ~/home-is-writable").ok();
    assert_eq!(dir.join("new").metadata().unwrap().uid(), session.world.user.uid);
}

#[test]
fn a_source_is_writable_as_the_caller() {
    on_each_engine(files_made_in_a_source_belong_to_the_caller);
    if let Some(engine) = Engine::shared(Kind::Docker) {
        let world = World::of(User::ordinary());
        files_made_in_a_source_belong_to_the_caller(&Session::new(&world, engine));
    }
}

#[test]
fn protected_metadata_cannot_be_written_or_moved() {
    on_each_engine(|session| {
        for name in METADATA {
            session.world.write(format!("guarded/{name}/config"), "");
            session.world.write(format!("open/{name}/config"), "");
        }
        session.up(json!({"sources": [
            {"name": "guarded", "path": "guarded"},
            {"name": "open", "path": "open", "protectMetadata": false},
        ]}));
        let attempts = |source: &str| {
            let script = format!(
                "cd {source}; for name in {}; do
                    (echo x > $name/config) && echo wrote; touch $name/new && echo made
                    mv $name moved$name && echo moved
                done; touch file",
                METADATA.join(" ")
            );
            session.inside(&script).ok().stdout
        };
        assert_eq!(attempts("guarded"), "");
        assert_eq!(attempts("open"), "wrote\nmade\nmoved\n".repeat(4));
    });
}

#[test]
fn the_directory_that_a_git_pointer_names_is_protected_only_inside_the_source() {
    on_each_engine(|session| {
        let world = session.world;
        world.write("outer/app/.git", "gitdir: meta/repo\n");
        world.write("outer/app/meta/repo/config", "");
        world.write("private/key", "marker");
        world.write("other/.git", "gitdir: ../private\n");
        world.sh("ln -s ../private other/.claude").ok();
        let sources = [("app", "outer/app"), ("outer", "outer"), ("other", "other")];
        session.up(
            json!({"sources": sources.map(|(name, path)| json!({"name": name, "path": path}))}),
        );
        let script = "for app in app outer/app; do
                touch $app/meta/beside; (: > $app/.git) && echo wrote; test -e $app/meta/repo/config
                touch $app/meta/repo/new && echo made; mv $app/meta $app/moved && echo moved
            done; grep -rs marker . || true";
        assert_eq!(session.inside(script).ok().text(), "");
    });
}

#[test]
fn a_session_cannot_widen_the_next_one() {
    on(Kind::Docker, |session| {
        session.world.write("private/key", "");
        session.world.write("app/notes/note", "");
        let sources = json!([{"name": "app", "path": "."}]);
        session.describe(json!({"sources": sources, "files": [{"path": "/workspace/n", "source": "notes/note"}]}));
        let up = "sb-runtime session down $ID; sb-runtime session up $ID --spec app/spec.json";
        session.sh(&format!("mv spec.json app; {up}")).ok();
        session.inside("echo {} > app/spec.json").exits(1).complains("Read-only");
        session.inside("ln -sf ../../private/key app/notes/note").ok();
        session.sh(up).exits(2).complains("files[0].source").complains("link");
    });
}

#[test]
fn a_source_that_holds_sbs_own_files_is_refused() {
    on(Kind::Docker, |session| {
        for dir in [".cache", ".local/state/sb/patches"] {
            let path = session.world.mkdir(session.world.home().join(dir));
            session.describe(json!({"sources": [{"name": "app", "path": path}]}));
            session.sh("up").exits(1).complains("sb's own files").error("unavailable");
        }
    });
}

#[test]
fn files_are_read_only_and_those_without_a_place_are_skipped() {
    on_each_engine(|session| {
        session.sh("mkdir app; printf '#!/bin/sh\necho tool' > tool; chmod +x tool").ok();
        let note = |path: &str| json!({"path": path, "content": "note "});
        let files = json!([
            note("/workspace/docs/note"), note("/etc/note"), note("/workspace/app/note"),
            {"path": "/workspace/bin/note", "source": "tool"},
        ]);
        session.describe(json!({"sources": [{"name": "app", "path": "app"}], "files": files}));
        let report = session.sh("up").ok().complains("warning").json();
        let skipped = report["skipped"].as_array().unwrap().iter().map(|file| &file["path"]);
        assert_eq!(skipped.collect::<Vec<_>>(), ["/etc/note", "/workspace/app/note"]);
        let script = "cat docs/note; bin/note; ls app; ! chmod +w docs/note";
        assert_eq!(session.inside(script).ok().text(), "note tool");
    });
}
