//! Many patches: a line out for each line in, in order.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use sb_tests::{Ran, World, for_each_user};
use serde_json::Value;

use crate::project::{Project, sh, with};

/// A line for the patch that makes `a` this script.
pub(crate) fn line(project: &Project<'_>, name: &str, script: &str) -> String {
    let record = project.change(&format!("echo '{script}' > a")).record();
    let file = project.world.write(format!("{name}.diff"), project.world.read("patch.diff"));
    format!("{}\n", with(record, "patchFile", file.to_str()))
}

/// Each line's outcome, or its error's code.
pub(crate) fn results(ran: &Ran) -> Vec<String> {
    let result = |line: Value| {
        line["outcome"].as_str().or(line["error"]["code"].as_str()).unwrap().to_owned()
    };
    ran.stdout.lines().map(|line| result(line.parse().unwrap())).collect()
}

#[test]
fn lines_come_out_in_order_and_a_bad_one_spoils_no_other() {
    for_each_user(|world| {
        let project = Project::plain(world);
        project.check(sh(". ./a"));
        let (slow, bad) = (line(&project, "slow", "sleep 1"), line(&project, "bad", "false"));
        let batch = |lines: &[&str]| {
            world.write("lines", lines.concat());
            world.sh("sb-verify batch --checks checks.json --jobs 4 < lines")
        };
        let mixed =
            batch(&[&slow, &bad, "{\n", "\r\n", &bad, slow.trim()]).exits(2).complains("line 3");
        assert_eq!(results(&mixed), ["passed", "failed", "invalid", "failed", "passed"]);
        assert_eq!(results(&batch(&[bad.as_str(); 40]).exits(1)), ["failed"; 40]);
        assert_eq!(batch(&[]).ok().stdout + &project.leftovers(), "");
    });
}

#[test]
fn jobs_really_run_side_by_side() {
    let world = World::new();
    let project = Project::plain(&world);
    project.check(sh(". ./a"));
    let wait = format!("until test -e {}; do sleep 0.05; done", world.path("gate").display());
    world.write("lines", line(&project, "first", &wait) + &line(&project, "second", "true"));
    let script = r#"sb-verify batch --checks checks.json --jobs 2 < lines &
        for i in $(seq 1200); do sb-verify list | grep -q finished && break; sleep 0.1; done
        touch gate; wait $!; test $i -lt 1200"#;
    assert_eq!(results(&world.sh(script).ok()), ["passed", "passed"]);
}

#[test]
fn a_line_is_answered_before_the_next_comes_and_a_closed_pipe_ends_quietly() {
    let world = World::new();
    let project = Project::plain(&world);
    let line = line(project.check(sh(". ./a")), "good", "true");
    let mut batch = world.command("sb-verify");
    batch.args(["batch", "--checks", "checks.json"]);
    let mut batch =
        batch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = batch.stdin.take().unwrap();
    stdin.write_all(line.as_bytes()).unwrap();
    let answer = BufReader::new(batch.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(answer.contains(r#""outcome":"passed""#));
    stdin.write_all(line.as_bytes()).unwrap();
    assert_eq!(Ran::from(batch.wait_with_output().unwrap()).exits(-13).stderr, "");
}
