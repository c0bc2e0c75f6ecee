//! Races, signals and a full disk never leave half a clone in place.

use std::process::{Child, Stdio};
use std::time::Instant;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, kill_process};
use sb_tests::git_server::{Fault, Request};
use sb_tests::{Ran, Run, has_programs, wait_until};
use serde_json::json;

use crate::farm::{Farm, states};

fn start(farm: &Farm, words: &str) -> Child {
    farm.seed(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// Starts a call, and waits until a download of its has stalled.
fn stall(farm: &Farm, words: &str) -> Child {
    let before = farm.downloads();
    farm.server.fail_when(Request::is_download, 1, Fault::StallMidway);
    let child = start(farm, words);
    wait_until("the download stalls", || farm.downloads() > before);
    child
}

#[test]
fn of_32_racing_processes_one_clones_each_repository() {
    let farm = Farm::new();
    farm.remote("lib");
    farm.want(json!([{}, {"name": "lib", "dir": "src/lib"}]));
    // The second round starts with the records of clones that are gone.
    for _ in 0..2 {
        let racers: Vec<_> = (0..32).map(|_| start(&farm, "ensure")).collect();
        let reports: Vec<_> = racers.into_iter().map(|racer| states(finish(racer).ok())).collect();
        for index in 0..2 {
            let count = |state| reports.iter().filter(|report| report[index] == state).count();
            assert_eq!((count("cloned"), count("present")), (1, 31));
        }
        assert_eq!([farm.names("ws"), farm.names("ws/src")].concat(), ["app", "src", "lib"]);
        farm.at(".", "for dir in ws/app ws/src/lib remotes/*; do git -C $dir commit -q --allow-empty -m on; done");
        assert_eq!(states(farm.ensure().ok()), ["present", "present"]);
        farm.at("ws", "rm -rf app src");
    }
}

#[test]
fn what_appears_during_a_clone_is_not_replaced() {
    let farm = Farm::new();
    let place = farm.mkdir("ws").join("app");
    let appear =
        move |request: &Request| request.is_download() && std::fs::create_dir(&place).is_err();
    farm.server.fail_when(appear, 1, Fault::Drop);
    assert_eq!(states(farm.ensure().exits(1)), ["occupied"]);
    assert_eq!((farm.names("ws"), farm.names("ws/app")), (vec!["app".into()], vec![]));
}

#[test]
fn sigkill_at_100_moments_leaves_no_half_clone_and_the_next_call_succeeds() {
    let farm = Farm::new();
    let (url, pin) = (farm.server.url("app"), farm.id("remotes/app", "v1"));
    farm.want(json!([{}, {"name": "old", "url": url, "commit": pin}]));
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let started = Instant::now();
    farm.ensure().ok();
    let whole = started.elapsed();
    for round in 0..100 {
        let words = if round % 4 == 0 { "ensure --cache cache" } else { "ensure" };
        farm.at(".", "rm -rf ws/app ws/old; git -C remotes/app commit -q --allow-empty -m on");
        let mut child = start(&farm, words);
        std::thread::sleep(whole * (random.next_u32() % 1100) / 1000);
        child.kill().unwrap();
        finish(child);
        for (dir, text) in [("ws/app", "app two"), ("ws/old", "app one")] {
            if farm.path(dir).exists() {
                assert_eq!(farm.at(dir, "git fsck >&2; git status -s; cat file"), text);
            }
        }
        farm.seed(words).run().ok();
    }
    assert!(farm.names("ws").len() > 2, "no kill met a clone in progress");
}

#[test]
fn an_interrupted_call_removes_its_partial_records_the_rest_and_dies_of_the_signal() {
    for signal in [Signal::INT, Signal::TERM] {
        let farm = Farm::new();
        farm.remote("lib");
        farm.want(json!([{}, {"name": "lib"}]));
        farm.server.fail_when(|request| request.target.starts_with("/lib"), 1, Fault::Stall);
        let child = start(&farm, "ensure --jobs 1");
        let has_stalled = || farm.server.requests().iter().any(|it| it.target.starts_with("/lib"));
        wait_until("the second clone stalls", has_stalled);
        kill_process(Pid::from_child(&child), signal).unwrap();
        finish(child).exits(-signal.as_raw());
        assert_eq!(farm.names("ws"), ["app"]);
        farm.at("ws/app", "git commit -q --allow-empty -m mine");
        assert_eq!(states(farm.ensure().ok()), ["present", "cloned"]);
    }
}

#[test]
fn only_old_partials_that_no_process_holds_are_swept() {
    let farm = Farm::new();
    let mut live = stall(&farm, "ensure");
    let held = farm.names("ws").remove(0);
    let script = "mkdir app.sb-partial-old mine ../outside; touch app.sb-partial-old/x app.sb-partial-file ../outside/x
        ln -s ../outside app.sb-partial-link; touch -hd '2 hours ago' * ../outside; mkdir app.sb-partial-young";
    farm.at("ws", script);
    farm.ensure().ok();
    let kept =
        ["app", "app.sb-partial-file", "app.sb-partial-link", "app.sb-partial-young", "mine"];
    let (now, was_held) = (farm.names("ws").len(), farm.path("ws").join(&held).exists());
    live.kill().unwrap();
    finish(live);
    assert_eq!((now, was_held), (kept.len() + 1, true));
    farm.ensure().ok();
    assert_eq!(farm.names("ws"), kept);
    assert_eq!(farm.names("outside"), ["x"]);
}

#[test]
fn a_full_disk_leaves_nothing_and_the_next_call_succeeds() {
    if !has_programs(&["unshare", "mount"]) {
        return;
    }
    let farm = Farm::new();
    farm.at("remotes/app", "head -c 600000 /dev/urandom > big; git add .; git commit -qm big");
    // The disk fills as git starts, in the download, and in the checkout.
    let script = r#"mkdir ws; mount -t tmpfs -o size=2m none ws
        for filler in 2040 1800 1100; do
            head -c ${filler}k /dev/zero > ws/filler
            sb-seed ensure seed.json --root ws > result || echo $? $(ls ws) $(grep -c 'free some space' result)
        done
        rm ws/filler; sb-seed ensure seed.json --root ws > result; cmp ws/app/big remotes/app/big"#;
    let ran = farm.command("unshare").args(["-rm", "sh", "-ec", script]).run().ok();
    assert_eq!(ran.stdout, "3 filler 1\n".repeat(3), "{ran:?}");
}
