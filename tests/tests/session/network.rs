//! Networks, ports and readiness.

use sb_tests::Run;
use sb_tests::engine::Kind;
use serde_json::{Value, json};

use crate::{Session, on, on_roots_engines};

/// A server that starts only once `/tmp/go` exists, which the second attempt of `ready` sees to.
fn late_server() -> Value {
    let serve = "until [ -e /tmp/go ]; do sleep 0.1; done; exec httpd -f -p 8080 -h /workspace";
    let ready = "[ -e /tmp/tried ] && touch /tmp/go; touch /tmp/tried; wget -qO- 127.0.0.1:8080";
    json!({
        "command": ["sh", "-c", serve], "ports": [8080],
        "files": [{"path": "/workspace/index.html", "content": "answer"}],
        "ready": {"argv": ["sh", "-c", ready], "attempts": 100, "intervalMs": 50},
    })
}

fn answering_address(session: &Session) -> String {
    let port = session.sh("sb-runtime session port $ID 8080").ok().json();
    let address = port["address"].as_str().unwrap();
    let fetched = session.engine.in_network("busybox").args(["wget", "-qO-", address]).run();
    assert_eq!(fetched.ok().text(), "answer");
    address.to_owned()
}

#[test]
fn a_port_answers_on_loopback_once_the_session_is_ready() {
    on_roots_engines(|session| {
        let report = session.up(late_server());
        session.inside("test ! -e /tmp/tried").ok();
        let address = answering_address(session);
        assert!(address.starts_with("127.0.0.1:"));
        assert_eq!(report["ports"][0]["address"], address);
        assert_eq!(
            session.inspect()["NetworkSettings"]["Ports"]["8080/tcp"][0]["HostIp"],
            "127.0.0.1"
        );
        session.sh("sb-runtime session port $ID 9").exits(2).error("invalid");
    });
}

#[test]
fn on_a_named_network_nothing_is_published_and_the_port_is_the_containers() {
    on_roots_engines(|session| {
        session.engine.cli(["network", "create", &session.id]).ok();
        let mut spec = late_server();
        spec["network"] = json!(session.id);
        session.describe(spec).sh("up --wait; inside test -e /tmp/go").ok();
        let address = answering_address(session);
        assert!(address.ends_with(":8080") && !address.starts_with("127."), "{address}");
        assert_eq!(session.engine.cli(["port", &session.containers()[0]]).ok().text(), "");
    });
}

#[test]
fn the_network_is_off_unless_the_spec_or_a_flag_asks_for_it() {
    on(Kind::Docker, |session| {
        for (spec, flags, has_network) in [
            (json!({}), "", false),
            (json!({}), "--network private", true),
            (json!({"network": "bridge"}), "--network none", false),
        ] {
            let script =
                format!("up {flags}; inside ls /sys/class/net; sb-runtime session down $ID");
            assert_eq!(
                session.describe(spec).sh(&script).ok().stdout.contains("eth0"),
                has_network
            );
        }
    });
}
