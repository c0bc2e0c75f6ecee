//! Signals, orphans, and what is left when a launcher dies.

use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use sb_tests::{Run, World, for_each_user, wait_until};

use crate::exec;

fn start(world: &World, mut command: Command) -> Child {
    let child = command.spawn().unwrap();
    wait_until("the command has started", || std::fs::remove_file(world.path("started")).is_ok());
    child
}

#[test]
fn each_signal_reaches_the_handler_and_the_launcher_exits_as_the_command_does() {
    for_each_user(|world| {
        for (signal, name) in [
            (Signal::INT, "INT"),
            (Signal::TERM, "TERM"),
            (Signal::WINCH, "WINCH"),
            (Signal::HUP, "HUP"),
        ] {
            let script = format!(
                "exec 2>/dev/null; trap 'sleep 0.3; touch {name}; exit 7' {name}; touch started; while :; do sleep 0.05; done"
            );
            let mut launcher = start(world, exec(world, &[], &script));
            kill_process(Pid::from_child(&launcher), signal).unwrap();
            assert_eq!(launcher.wait().unwrap().code(), Some(7), "{name}");
            assert!(world.path(name).exists());
        }
    });
}

#[test]
fn everything_dies_with_a_killed_launcher() {
    for_each_user(|world| {
        let is_held = || world.sh("flock -n lock true").code != 0;
        let script =
            "setsid flock lock sh -c 'trap \"\" TERM HUP; touch started; sleep 900' & sleep 900";
        let mut launcher = start(world, exec(world, &[], script));
        assert!(is_held());
        launcher.kill().unwrap();
        launcher.wait().unwrap();
        wait_until("the sandbox has gone", || !is_held());
    });
}

#[test]
fn init_reaps_orphans_and_cannot_be_signalled_from_inside() {
    for_each_user(|world| {
        let script = "orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); for signal in KILL STOP TERM; do kill -$signal 1; done
            while [ -e /proc/$orphan ]; do sleep 0.05; done; exit 9";
        exec(world, &["--timeout", "2m"], script).run().exits(9);
    });
}

#[test]
fn a_command_that_stops_itself_still_times_out() {
    exec(&World::new(), &["--timeout", "200ms"], "kill -STOP $$").run().exits(124);
}

#[test]
fn a_closed_pipe_ends_the_command_as_it_would_outside() {
    let ran = World::new().sh("{ sb-runtime exec -- yes || echo $? >&2; } | head -n1").ok();
    assert_eq!(ran.stderr, "141\n");
}
