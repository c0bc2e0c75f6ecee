//! How a command's end becomes an outcome, and what the evidence says of it.

use sb_tests::{Run, User, World, for_each_user, has_programs, wait_until};
use serde_json::json;

use crate::project::{Project, evidence, outcomes, preview, sh, sha256, with};

#[test]
fn evidence_names_what_was_tested_and_holds_the_output() {
    let world = World::new();
    let project = Project::plain(&world);
    let check = sh("yes é | head -n 2000; echo end >&2");
    world.write("canonical.json", json!({"checks": [check]}).to_string());
    world.write(
        "checks.json",
        format!("{{ // Ours.\r\n\"$schema\": \"x\", \"checks\": [{check:#},] }}"),
    );
    let (found, record) = (project.gives("passed"), project.record());
    for key in ["base", "tree", "patchDigest"] {
        assert_eq!(found[key], record[key]);
    }
    assert_eq!(found["checksDigest"], sha256(&world, "canonical.json"));
    assert_eq!(found["runtime"], world.sh("sb-runtime select").json());
    assert_eq!((&found["imageId"], &found["pinned"]), (&json!(null), &json!(false)));
    let shell = world.sh("realpath \"$(command -v sh)\"");
    assert_eq!(
        found["programs"],
        json!([{"path": shell.text(), "digest": sha256(&world, shell.text())}])
    );

    let result = &found["checks"][0];
    let file = result["outputFile"].as_str().unwrap();
    assert_eq!(world.read(file), "é\n".repeat(2000) + "end\n");
    assert_eq!(result["outputDigest"], sha256(&world, file));
    assert_eq!((&result["capturedOutputBytes"], &result["exitCode"]), (&json!(6004), &json!(0)));
    assert_eq!(preview(&found, 0), "é\n".repeat(510) + "end\n");
    assert_eq!((&result["descriptor"], &result["argv"]), (&check, &check["argv"]));
}

#[test]
fn an_exit_status_a_signal_and_a_missing_program_are_told_apart() {
    let world = World::new();
    let project = Project::plain(&world);
    assert_eq!(project.check(sh("exit 127")).gives("exit")["checks"][0]["exitCode"], 127);
    project.check(sh("kill -KILL $$")).gives("signal");
    project.check(json!({"kind": "command", "argv": ["./a"]})).gives("exit");
    project.check(json!({"kind": "command", "argv": ["sb-no-such-program"]}));
    evidence(project.run().complains("sb-no-such-program").complains("hint:"), "unavailable");
    project.verify("preflight").run().exits(3);
}

#[test]
fn a_missing_runtime_is_unavailable_and_never_a_failure() {
    let world = World::new();
    let project = Project::plain(&world);
    project.check(sh("true")).gives("passed");
    for flags in [&["--runtime", "bwrap", "--binary", "/nonexistent"][..], &["--require-named"]] {
        assert!(
            outcomes(&evidence(project.verify("run").args(flags).run(), "unavailable")).is_empty()
        );
    }
}

#[test]
fn the_run_stops_at_the_first_check_that_does_not_pass_unless_told_to_keep_going() {
    let world = World::new();
    let project = Project::plain(&world);
    project.checks(json!({"checks": [sh("true"), sh("false"), sh("kill $$"), sh("true")]}));
    assert_eq!(outcomes(&project.gives("exit")), ["passed", "failed"]);
    let all = evidence(project.verify("run").arg("--keep-going").run(), "exit");
    assert_eq!(outcomes(&all), ["passed", "failed", "failed", "passed"]);
}

#[test]
fn a_check_ends_with_its_main_process_and_the_rest_is_killed() {
    for_each_user(|world| {
        let project = Project::plain(world);
        let time = format!("600.{}", std::process::id());
        project.check(sh(&format!("sleep {time} & setsid sleep {time} & exit 0"))).gives("passed");
        let processes = world.sh("cat /proc/[0-9]*/cmdline 2>/dev/null || :").stdout;
        assert!(!processes.contains(&format!("sleep\0{time}\0")));
    });
}

#[test]
fn a_check_that_exits_with_0_after_its_time_has_timed_out() {
    let world = World::new();
    let check = sh("trap 'exit 0' TERM; sleep 600 & wait");
    let found = Project::plain(&world).check(with(check, "timeoutMs", 300)).gives("timed_out");
    assert_eq!(found["checks"][0]["exitCode"], json!(null));
}

#[test]
fn output_is_cut_at_its_limit_and_never_passes() {
    let world = World::new();
    let project = Project::plain(&world);
    for (script, verdict) in [
        ("head -c 1024 /dev/zero", "passed"),
        ("head -c 1025 /dev/zero", "output_limit"),
        ("yes", "output_limit"),
    ] {
        let found = project
            .checks(json!({"checks": [sh(script)], "limits": {"output": "1k"}}))
            .gives(verdict);
        assert_eq!(found["checks"][0]["capturedOutputBytes"], 1024);
    }
}

#[test]
fn memory_stays_flat_however_much_a_check_prints() {
    if !has_programs(&["time"]) {
        return;
    }
    let world = World::new();
    let project = Project::plain(&world);
    let peak_kib = |bytes: u32| -> u32 {
        project.checks(json!({
            "checks": [with(sh(&format!("head -c {bytes} /dev/zero; echo done")), "mustPrint", "done")],
            "limits": {"output": "1g"},
        }));
        world.sh("command time -o peak -f %M sb-verify run --checks checks.json patch.json").ok();
        world.read("peak").trim().parse().unwrap()
    };
    assert!(peak_kib(48 << 20) < peak_kib(1) + (8 << 10));
}

#[test]
fn a_command_must_print_what_it_is_told_to() {
    let world = World::new();
    let project = Project::plain(&world);
    for (script, verdict) in [
        ("echo ok. 3 passed >&2", "passed"),
        ("echo ok. 0 passed", "no-tests"),
        ("echo ok. 3; false", "exit"),
    ] {
        project.check(with(sh(script), "mustPrint", r"ok\. [1-9]")).gives(verdict);
    }
}

#[test]
fn a_check_that_outgrows_its_memory_fails_for_that_reason() {
    let Some(root) = User::root() else { return };
    let world = World::of(root);
    let project = Project::plain(&world);
    let limited = |memory: &str| {
        project.checks(json!({"checks": [sh("head -c 100M /dev/zero | tail -n 1 > /dev/null")], "limits": {"memory": memory}}))
    };
    limited("512m").gives("passed");
    limited("32m").gives("memory");
}

#[test]
fn a_limit_that_cannot_be_enforced_is_unavailable_if_named_and_marked_if_not() {
    if !has_programs(&["node"]) {
        return;
    }
    let world = World::of(User::ordinary());
    let project = Project::new(&world, "echo old > a");
    project.change("echo \"require('node:test')('x', () => {})\" > a.test.js");
    let check = json!({"kind": "node-test-file", "path": "a.test.js"});
    let by_default = project.check(check.clone()).run();
    let is_warned = by_default.stderr.contains("cannot enforce the default limit on cpus");
    // Whether an ordinary user can limit CPUs depends on the host; the three answers must agree.
    assert_eq!(evidence(by_default, "passed")["limits"]["cpus"] == "none", is_warned);
    project.checks(json!({"checks": [check], "limits": {"cpus": 1}}));
    project.gives(if is_warned { "unavailable" } else { "passed" });
}

#[test]
fn a_programs_digest_follows_a_change_that_keeps_its_size_and_time() {
    let world = World::new();
    let project = Project::plain(&world);
    world.sh("cp /bin/true tool; head -c 2M /dev/zero >> tool; touch -r /bin/true tool").ok();
    project.check(json!({"kind": "command", "argv": [world.path("tool")]}));
    let is_right = || project.gives("passed")["programs"][0]["digest"] == sha256(&world, "tool");
    wait_until("the digest is remembered", || {
        assert!(is_right());
        world.home().join(".cache/sb/verify/programs").exists()
    });
    world.sh("printf x | dd of=tool bs=1 seek=2000000 conv=notrunc; touch -r /bin/true tool; sleep 3").ok();
    assert!(is_right());
}

#[test]
fn a_terminal_gets_a_line_for_each_check_and_the_end_of_a_failure() {
    if !has_programs(&["script"]) {
        return;
    }
    let world = World::new();
    let noisy = "printf '\\033]0;title\\007the %s\\n' cause; false";
    Project::plain(&world).checks(json!({"checks": [{"kind": "git-diff-check"}, sh(noisy)]}));
    let line = "NO_COLOR=1 sb-verify run --checks checks.json patch.json > evidence.json";
    let seen = world.command("script").args(["-qec", line, "/dev/null"]).run().exits(1);
    let seen = seen.prints("passed  git-diff-check").prints("failed  sh -ec").prints("the cause");
    assert!(!seen.stdout.contains('\x1b'));
}
