//! How a run ends, and that nothing is left of it.

use std::io::Read;
use std::process::Stdio;

use rustix::process::Signal;
use sb_tests::wait_until;
use serde_json::json;

use crate::subject::{Subject, Verdict};

/// Waits in a way that lets a shell run its traps at once.
const IDLE: &str = "echo ready; while :; do sleep 1000 >/dev/null & wait; done";
/// Leaves a process in a session of its own that holds stdout.
const STRAY: &str = "busybox setsid sh -c 'trap \"\" HUP TERM; touch /tmp/up; sleep 1000' & until [ -e /tmp/up ]; do sleep 0.05; done";

pub fn the_exit_status_is_the_commands(it: &Subject) -> Verdict {
    for (script, status) in
        [("true", 0), ("exit 1", 1), ("exit 125", 125), ("exit 255", 255), ("kill -KILL $$", 137)]
    {
        it.sh(&it.plan(&[]), script)?.exits(status);
        let report = it.report();
        assert_eq!((&report["exitCode"], &report["timedOut"]), (&json!(status), &json!(false)));
        assert_eq!(report["runtime"]["runtime"], it.driver.runtime());
    }
    Ok(())
}

pub fn a_command_that_cannot_start_gives_126_or_127(it: &Subject) -> Verdict {
    it.world.write("plain", "");
    for (program, status) in [("sb-no-such-program", 127), ("./absent", 127), ("./plain", 126)] {
        it.run(it.exec(&it.plan(&[])).args(["--", program]))?
            .exits(status)
            .complains(program.trim_start_matches("./"));
    }
    Ok(())
}

pub fn signals_reach_the_commands_handler(it: &Subject) -> Verdict {
    let traps = "for one in HUP INT USR1; do trap \"echo $one\" $one; done; trap 'sleep 0.3; echo TERM; exit 7' TERM";
    let mut launcher = it.start(&mut it.shell(&it.plan(&[]), &[], &format!("{traps}; {IDLE}")));
    for (signal, name) in [(Signal::HUP, "HUP\n"), (Signal::INT, "INT\n"), (Signal::USR1, "USR1\n")]
    {
        launcher.signal(signal);
        assert_eq!(launcher.line(), name);
    }
    launcher.signal(Signal::TERM);
    assert_eq!(launcher.finish(), (Some(7), "TERM\n".into()));
    Ok(())
}

pub fn a_signal_without_a_handler_ends_the_command(it: &Subject) -> Verdict {
    let mut launcher = it.start(&mut it.shell(&it.plan(&[]), &[], "echo ready; exec sleep 100"));
    launcher.signal(Signal::TERM);
    assert_eq!(launcher.finish().0, Some(143));
    Ok(())
}

pub fn a_closed_pipe_ends_the_command(it: &Subject) -> Verdict {
    let mut command = it.exec(&it.plan(&[]));
    let mut child =
        command.args(["--timeout=100s", "--", "yes"]).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    // An engine may hold the command so that only KILL reaches it.
    let status = child.wait().unwrap().code();
    assert!([Some(141), Some(137), Some(1)].contains(&status), "{status:?}");
    assert_eq!(it.remains(child.id()), [""; 0]);
    Ok(())
}

pub fn a_timeout_gives_124_whatever_the_command_does(it: &Subject) -> Verdict {
    for trap in ["trap 'exit 0' TERM", "trap '' TERM"] {
        let mut command = it.shell(&it.plan(&[]), &["--timeout=1s"], &format!("{trap}; {IDLE}"));
        it.run(&mut command)?.exits(124);
        assert_eq!(it.report()["timedOut"], true);
    }
    it.run(&mut it.shell(&it.plan(&[]), &["--timeout=5m"], "exit 3"))?.exits(3);
    Ok(())
}

pub fn nothing_outlives_the_command(it: &Subject) -> Verdict {
    let mut launcher = it.start(&mut it.shell(&it.plan(&[]), &[], &format!("{STRAY}; echo ready")));
    assert_eq!(launcher.finish().0, Some(0));
    assert_eq!(it.remains(launcher.child.id()), [""; 0]);
    Ok(())
}

pub fn nothing_outlives_a_killed_launcher(it: &Subject) -> Verdict {
    it.world.write("dir/file", "");
    let plan = it.plan(&[it.mount("copy", "dir")]);
    let mut launcher =
        it.start(&mut it.shell(&plan, &[], &format!("trap '' HUP TERM; {STRAY}; {IDLE}")));
    let id = launcher.child.id();
    assert_ne!(it.remains(id), [""; 0]);
    launcher.signal(Signal::KILL);
    let mut last = Vec::new();
    wait_until("nothing is left", || {
        let remains = it.remains(id);
        if remains != last {
            println!("{remains:?}");
        }
        last = remains;
        last.is_empty()
    });
    assert_eq!(launcher.finish(), (None, String::new()));
    Ok(())
}
