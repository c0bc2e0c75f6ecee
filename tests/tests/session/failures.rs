//! An `up` that fails, at whichever step, leaves no container and no staged file.

use std::os::unix::fs::PermissionsExt;

use sb_tests::engine::Kind;
use serde_json::{Value, json};

use crate::{Session, on, on_each_engine};

fn with_a_file(mut spec: Value) -> Value {
    spec["files"] = json!([{"path": "/workspace/note", "content": "note"}]);
    spec
}

/// Writes `engine`, which runs `script` and then the real engine's program.
fn wrap_engine(session: &Session, script: &str) {
    let text = format!("#!/bin/sh\n{script}\nexec {} \"$@\"\n", session.engine.name());
    std::fs::set_permissions(session.world.write("engine", text), PermissionsExt::from_mode(0o755))
        .unwrap();
}

#[test]
fn a_spec_that_cannot_come_up_leaves_nothing() {
    on_each_engine(|session| {
        let never = json!({"argv": ["sh", "-c", "echo not yet >&2; false"], "attempts": 2, "intervalMs": 1});
        for (spec, flags, complaint) in [
            (json!({"image": "localhost/absent:1"}), "--pull never", "not present"),
            (json!({"capabilities": ["NO_SUCH"]}), "", "NO_SUCH"),
            (json!({"network": "no-such-network"}), "", "no-such-network"),
            (json!({"command": ["no-such-program"]}), "", "session"),
            (json!({"ready": never}), "--wait", "not yet"),
            (
                json!({"ready": {"argv": ["sleep", "600"], "attempts": 1, "timeoutMs": 1}}),
                "--wait",
                "ready",
            ),
        ] {
            let ran =
                session.describe(with_a_file(spec)).sh(&format!("up {flags}")).complains(complaint);
            assert_eq!((ran.code != 0, &ran.json()["schema"]), (true, &json!("sb.error/1")));
            session.assert_nothing_is_left();
        }
    });
}

#[test]
fn a_failure_of_each_request_to_the_engine_leaves_nothing() {
    for kind in [Kind::Docker, Kind::Podman] {
        on(kind, |session| {
            session.describe(with_a_file(json!({"ready": {"argv": ["true"], "attempts": 1}})));
            wrap_engine(session, "echo $1 >> requests; [ $(wc -l < requests) != $FAIL ] || exit 1");
            for request in 1.. {
                let ran = session
                    .sh(&format!(": > requests; FAIL={request} up --wait --binary ./engine"));
                if ran.code == 0 {
                    let requests = session.world.read("requests");
                    assert!(requests.contains("start") && requests.lines().count() < request);
                    break;
                }
                session.assert_nothing_is_left();
            }
        });
    }
}

#[test]
fn an_interrupted_up_leaves_nothing_and_dies_of_the_signal() {
    on(Kind::Docker, |session| {
        session.describe(with_a_file(json!({})));
        wrap_engine(session, "[ $1 != $AT ] || kill -TERM $PPID");
        for step in ["info", "create", "start", "exec"] {
            session.sh(&format!("AT={step} up --binary ./engine || exit $?")).exits(143);
            session.assert_nothing_is_left();
        }
    });
}

#[test]
fn what_a_killed_up_left_is_taken_over_by_the_next() {
    on(Kind::Docker, |session| {
        session.describe(with_a_file(json!({})));
        wrap_engine(session, "[ $1 != start ] || { kill -KILL $PPID; exit 1; }");
        session.sh("up --binary ./engine || exit $?").exits(137);
        assert_eq!(session.sh("up > /dev/null; inside cat note").ok().text(), "note");
        assert_eq!(session.containers().len(), 1);
    });
}

#[test]
fn an_image_without_a_shell_is_refused_by_name() {
    on_each_engine(|session| {
        session.world.write("root/etc/passwd", "root:x:0:0::/:/bin/false\n");
        let image = session.engine.import(&session.world.path("root"), "localhost/no-shell:1", &[]);
        let ran = session.describe(with_a_file(json!({"image": image}))).sh("up");
        assert_ne!(ran.complains("/bin/sh").code, 0);
        session.assert_nothing_is_left();
    });
}

#[test]
fn a_limit_is_enforced_or_refused() {
    on(Kind::RootlessPodman, |session| {
        let ran = session.describe(json!({"limits": {"pids": 64}})).sh("up");
        if ran.code == 0 {
            assert_eq!(session.inside("cat /sys/fs/cgroup/pids.max").ok().text(), "64");
        } else {
            ran.exits(1).complains("cannot limit pids").error("unavailable");
            session.assert_nothing_is_left();
        }
    });
}

#[test]
fn an_inspection_that_meets_an_ending_process_is_made_again() {
    on(Kind::Podman, |session| {
        let race = "echo 'Error: read /proc/7/cgroup: no such process' >&2; exit 125";
        let every_other = format!(
            r#"if [ "$1 $2" = "container inspect" ] && ! rm failed 2>/dev/null; then touch failed raced; {race}; fi"#
        );
        session.describe(json!({}));
        wrap_engine(session, &every_other);
        assert_eq!(session.sh("up --binary ./engine").ok().json()["state"], "running");
        assert!(session.world.path("raced").exists());
    });
}
