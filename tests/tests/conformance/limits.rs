//! Each limit binds, and the report says by what mechanism.

use std::fs;
use std::time::Instant;

use rustix::process::Signal;
use sb_tests::{Ran, User};
use serde_json::json;

use crate::subject::{Driver, Subject, Verdict};

/// `SB_TEST_MECHANISM`: what must enforce every limit for whoever runs the tests, on a known host.
pub fn expected_mechanism(user: &User) -> Option<String> {
    std::env::var("SB_TEST_MECHANISM").ok().filter(|_| *user == User::caller())
}

fn limited(it: &Subject, limit: &str, value: &str, script: &str) -> Verdict<Ran> {
    let flag = format!("--{limit}={value}");
    let ran = it.run(&mut it.shell(&it.plan(&[]), &[&flag], script));
    let ran = ran.inspect_err(|refusal| assert!(refusal.0.contains(limit), "{refusal:?}"))?;
    let report = it.report();
    let mechanism = report["enforcement"]["limits"][limit].as_str().unwrap();
    match expected_mechanism(&it.world.user) {
        _ if it.engine.is_some() => assert_eq!(mechanism, "engine"),
        Some(expected) => assert_eq!(mechanism, expected),
        None => assert!(["cgroup-v2", "cgroup-v1", "rlimit"].contains(&mechanism), "{mechanism}"),
    }
    Ok(ran)
}

pub fn memory_is_limited(it: &Subject) -> Verdict {
    let take =
        |size| format!("echo ran; exec busybox dd if=/dev/zero of=/dev/null bs={size} count=1");
    limited(it, "memory", "256m", &take("8M"))?.ok();
    assert_eq!(it.report()["outOfMemory"], false);
    let ran = limited(it, "memory", "256m", &take("400M"))?.prints("ran");
    assert_ne!(ran.code, 0, "{ran:?}");
    let report = it.report();
    assert_eq!(report["outOfMemory"], report["enforcement"]["limits"]["memory"] != "rlimit");
    limited(it, "memory", "1g", &take("400M"))?.ok();
    Ok(())
}

pub fn processes_are_limited(it: &Subject) -> Verdict {
    let script =
        "n=0; while [ $n -lt 30 ]; do sleep 1000 >/dev/null 2>&1 & n=$((n + 1)); echo $n; done";
    let started = limited(it, "pids", "20", script)?.stdout.lines().count();
    assert!((10..=20).contains(&started), "{started}");
    assert_eq!(limited(it, "pids", "60", script)?.ok().stdout.lines().count(), 30);
    Ok(())
}

/// Whether a process, or one that descends from it, is in a cgroup with this quota of CPU time.
fn has_quota(pid: &str, quota: &str) -> bool {
    let read = |file: String| fs::read_to_string(file).unwrap_or_default();
    let is_limited = read(format!("/proc/{pid}/cgroup")).lines().any(|line| {
        let group = line.splitn(3, ':').last().unwrap();
        [format!("cpu{group}/cpu.cfs_quota_us"), format!("{group}/cpu.max")]
            .map(|file| read(format!("/sys/fs/cgroup/{file}")))
            .iter()
            .any(|text| text.split_whitespace().next() == Some(quota))
    });
    let children = read(format!("/proc/{pid}/task/{pid}/children"));
    is_limited || children.split_whitespace().any(|child| has_quota(child, quota))
}

/// A busy machine can only make the command's share smaller.
pub fn processor_time_is_limited(it: &Subject) -> Verdict {
    let script = "(while :; do :; done) & sleep 2; cat /proc/$!/stat";
    let start = Instant::now();
    let ran = limited(it, "cpus", "0.2", script)?.ok();
    if it.driver == Driver::Runsc {
        // gVisor counts the time in which the host holds a task back as the task's own.
        let mut launcher =
            it.start(&mut it.shell(&it.plan(&[]), &["--cpus=0.7"], "echo ready; exec sleep 1000"));
        assert!(has_quota(&launcher.child.id().to_string(), "70000"));
        launcher.signal(Signal::TERM);
        launcher.finish();
        return Ok(());
    }
    let ticks: f64 =
        ran.stdout.split(' ').skip(13).take(2).map(|field| field.parse::<f64>().unwrap()).sum();
    assert!(ticks / 100.0 <= start.elapsed().as_secs_f64() * 0.2 + 0.3, "{ticks} ticks");
    Ok(())
}

pub fn an_optional_limit_is_never_refused(it: &Subject) -> Verdict {
    let mut plan = it.plan(&[]);
    let all = ["cpus", "memory", "pids"];
    plan["limits"] = json!({"memoryBytes": 1 << 30, "pids": 200, "cpus": 64, "bestEffort": all});
    it.sh(&plan, "echo ran")?.ok().prints("ran");
    let report = it.report();
    assert!(report["enforcement"]["limits"].as_object().unwrap().keys().eq(all), "{report}");
    Ok(())
}
