//! Bad input is refused before an engine is asked to do anything.

use sb_tests::World;
use sb_tests::engine::Kind;
use serde_json::json;

use crate::on;

#[test]
fn a_fault_in_the_spec_is_refused_with_its_place() {
    on(Kind::Docker, |session| {
        let source = json!({"name": "a", "path": "."});
        for (spec, place) in [
            (json!({"prots": []}), "ports"),
            (json!({"image": "--privileged"}), "image"),
            (json!({"command": []}), "command"),
            (json!({"workspaceRoot": "/"}), "workspaceRoot"),
            (json!({"sources": [{"name": "../a", "path": "."}]}), "sources[0].name"),
            (json!({"sources": [source, source]}), "sources[1].name"),
            (json!({"sources": [{"name": "a", "path": "absent"}]}), "sources[0].path"),
            (json!({"sources": [{"name": "a", "path": "spec.json"}]}), "not a directory"),
            (json!({"files": [{"path": "/workspace/a"}]}), "files[0]"),
            (json!({"files": [{"path": "/workspace/a", "source": "."}]}), "files[0].source"),
            (json!({"ports": [0]}), "ports[0]"),
            (json!({"ports": [80], "network": "none"}), "ports"),
            (json!({"ports": vec![80; 257]}), "limit of 256"),
            (json!({"network": "container:other"}), "network"),
            (json!({"capabilities": ["all"]}), "capabilities[0]"),
            (json!({"extraHosts": {"db": "name"}}), "extraHosts.db"),
            (json!({"labels": {"sb.session.owner": "0"}}), "labels.sb.session.owner"),
            (json!({"ready": {"argv": ["true"], "attempts": 0}}), "ready.attempts"),
            (json!({"limits": {"cpus": 0}}), "limits.cpus"),
            (json!({"log": {"maxSize": "large"}}), "log.maxSize"),
        ] {
            session.describe(spec).sh("up").exits(2).complains(place).error("invalid");
        }
        session.assert_nothing_is_left();
    });
}

#[test]
fn a_session_needs_an_engine_and_a_plain_name() {
    let world = World::new();
    world.sh("sb-runtime session list").exits(1).complains("--runtime docker").error("unavailable");
    world.sh("sb-runtime session down ../a").exits(2).error("invalid");
    world.sh("sb-runtime session down").exits(2).error("invalid");
    assert_eq!(world.sh("sb-runtime session exec a").exits(125).stdout, "");
}
