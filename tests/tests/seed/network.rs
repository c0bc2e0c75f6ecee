//! Servers that fail, ask for a login or lie behind a proxy.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use sb_tests::Run;
use sb_tests::git_server::{Fault, GitServer, Request};
use serde_json::json;

use crate::farm::{Farm, states};

#[test]
fn network_failures_are_retried() {
    let farm = Farm::new();
    for fault in [Fault::Status(500), Fault::Status(429), Fault::Drop, Fault::DropMidway] {
        for applies in [|_: &Request| true, Request::is_download] {
            farm.server.fail_when(applies, usize::MAX, fault.clone());
            let mut child = farm
                .seed("ensure --retries 5")
                .stderr(Stdio::piped())
                .stdout(Stdio::null())
                .spawn()
                .unwrap();
            let mut stderr = BufReader::new(child.stderr.take().unwrap());
            let mut first = String::new();
            stderr.read_line(&mut first).unwrap();
            farm.server.recover();
            assert!(child.wait().unwrap().success(), "{fault:?}: {first}");
            assert!(first.contains("trying again"), "{fault:?}: {first}");
            assert_eq!(farm.names("ws"), ["app"]);
            farm.at(".", "rm -rf ws");
        }
    }
}

#[test]
fn retries_are_counted() {
    for (words, requests) in [("ensure", 3), ("ensure --retries 0", 1)] {
        let farm = Farm::new();
        farm.server.fail(usize::MAX, Fault::Status(500));
        farm.seed(words).run().exits(3).complains("500").error("clone-failed");
        assert_eq!(farm.server.requests().len(), requests);
    }
}

#[test]
fn a_stalled_clone_times_out_and_leaves_nothing() {
    let farm = Farm::new();
    for fault in [Fault::Stall, Fault::StallMidway] {
        farm.server.fail_when(Request::is_download, usize::MAX, fault);
        farm.seed("ensure --timeout 1s")
            .run()
            .exits(3)
            .complains("timed out")
            .error("clone-failed");
        assert_eq!(farm.names("ws"), [""; 0]);
        farm.server.recover();
    }
}

#[test]
fn the_callers_credentials_are_used_only_when_asked_and_never_stored() {
    for setup in [
        "git config --global credential.helper '!echo username=me; echo password=hunter2; :'",
        "git config --global credential.helper store; echo $1 | sed s,//,//me:hunter2@, > ~/.git-credentials",
        "echo machine 127.0.0.1 login me password hunter2 > ~/.netrc",
        "git config --global http.extraHeader 'Authorization: Basic bWU6aHVudGVyMg=='",
        "git config --global core.askPass $PWD/ask",
        "export GIT_ASKPASS=$PWD/ask",
        "export SSH_ASKPASS=$PWD/ask",
    ] {
        let farm = Farm::new();
        farm.server.require_login("me", "hunter2");
        farm.write("ask", "#!/bin/sh\ncase $1 in User*) echo me;; *) echo hunter2;; esac\n");
        let ensure = |flags| {
            let script =
                format!("chmod +x ask; {setup}; sb-seed ensure seed.json --root ws {flags}");
            farm.shell(&script).arg(farm.server.url("")).run()
        };
        ensure("").exits(3).complains("--host-credentials").error("clone-failed");
        let requests = farm.server.requests();
        assert!(requests.len() == 1 && requests[0].header("authorization").is_none(), "{setup}");
        assert_eq!(states(ensure("--host-credentials").ok()), ["cloned"]);
        farm.sh("grep -r -e hunter2 -e bWU6aHVudGVyMg ws").exits(1);
    }
}

#[test]
fn ssh_runs_only_with_host_credentials() {
    let farm = Farm::new();
    let ssh = farm.write("ssh", "#!/bin/sh\nfor last; do :; done; eval \"$last\"\n");
    farm.at(".", "chmod +x ssh");
    let remotes = format!("git@host.invalid:{}/", farm.path("remotes").display());
    let ensure = |words| farm.seed(words).env("GIT_SSH_COMMAND", &ssh).run();
    farm.at(".", &format!("git config --global url.{remotes}.insteadOf {}", farm.server.url("")));
    ensure("ensure").exits(3).complains("not allowed").complains("--host-credentials");
    farm.want(json!({"url": remotes + "app"}));
    assert_eq!(states(ensure("ensure --host-credentials").ok()), ["cloned"]);
}

#[test]
fn the_callers_rewrites_apply_and_are_not_stored() {
    let farm = Farm::new();
    let mirror = GitServer::start(farm.path("remotes"));
    mirror.require_login("me", "hunter2");
    for base in [
        mirror.url("").replace("//", "//me:hunter2@"),
        format!("{}/", farm.path("remotes").display()),
    ] {
        farm.write(
            farm.home().join(".gitconfig"),
            format!("[url \"{base}\"]\ninsteadOf = {}\n", farm.server.url("")),
        );
        farm.seed("ensure --cache cache").run().ok();
        assert_eq!(states(farm.ensure().ok()), ["present"]);
        farm.sh("sb-seed ensure seed.json --root direct").ok();
        farm.sh("grep -r hunter2 ws cache direct").exits(1);
        farm.at(".", "rm -rf ws cache direct");
    }
    assert!(farm.server.requests().is_empty());
}

#[test]
fn the_callers_proxy_applies() {
    let farm = Farm::new();
    let proxy = GitServer::start(farm.path("remotes"));
    for setup in [
        "export http_proxy=$1",
        "export HTTP_PROXY=$1",
        "export ALL_PROXY=$1",
        "git config --global http.proxy $1",
    ] {
        let script = format!("rm -rf ws; {setup}; sb-seed ensure seed.json --root ws");
        assert_eq!(states(farm.shell(&script).arg(proxy.url("")).run().ok()), ["cloned"]);
        assert!(farm.server.requests().is_empty(), "{setup}");
    }
}

#[test]
fn a_redirect_is_followed_and_the_url_kept() {
    let farm = Farm::new();
    let moved = GitServer::start(farm.path("remotes"));
    farm.server.fail(usize::MAX, Fault::Redirect(format!("http://{}", moved.address())));
    farm.ensure().ok();
    assert_eq!(states(farm.ensure().ok()), ["present"]);
    assert!(moved.requests().iter().any(Request::is_download));
}
