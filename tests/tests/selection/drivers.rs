//! What is peculiar to bwrap and runsc. The conformance suite has all that they share with the rest.

use sb_tests::{World, for_each_user, has_programs};
use serde_json::json;

use crate::busybox_root;

const BOTH_BWRAPS_AND_RUNSC: [&str; 3] = ["bwrap", "bwrap --binary bwrap-0.8", "runsc"];

/// Runs a test on each driver, as each user. It gets the start of a command line.
fn on_each(test: impl Fn(&World, &str)) {
    if has_programs(&["bwrap", "bwrap-0.8", "runsc", "busybox"]) {
        for runtime in BOTH_BWRAPS_AND_RUNSC {
            println!("on {runtime}");
            for_each_user(|world| test(world, &format!("sb-runtime exec --runtime {runtime}")));
        }
    }
}

#[test]
fn a_root_without_a_c_library_works() {
    on_each(|world, exec| {
        busybox_root(world);
        let run = format!("mkdir job; cd job; {exec} --rootfs ../root -- sh -c 'cat /name; id -u'");
        assert_eq!(world.sh(&run).ok().text(), format!("small\n{}", world.user.uid));
    });
}

#[test]
fn a_variables_value_is_in_no_argument_or_file_of_the_runtimes() {
    on_each(|world, exec| {
        // The value is put together here, so that it is not in this script's own arguments.
        let script = format!(
            r#"export TOKEN="value-$$-of-token"; mkfifo ../go
               {exec} --env TOKEN -- sh -c 'echo "$TOKEN" > got; read -r go' < ../go &
               exec 3> ../go; until [ -s got ]; do kill -0 $!; sleep 0.05; done
               family() {{ echo $1; for child in $(cat /proc/$1/task/*/children); do family $child; done; }}
               for pid in $(family $!); do
                   cat /proc/$pid/cmdline /proc/$pid/root/dev/sb/state/*.state || true
               done > ../seen 2> /dev/null
               echo >&3; wait $!; grep -q sb-internal-steward ../seen
               [ "$(cat got)" = "$TOKEN" ]; grep -rlFf got .. --exclude-dir=bin"#
        );
        assert_eq!(world.sh(&script).ok().text(), "../work/got");
    });
}

#[test]
fn files_as_streams_keep_their_offsets_and_order() {
    on_each(|world, exec| {
        let script = format!(
            "printf 'a\\nb\\n' > ../in
             {{ read -r first; echo $first; {exec} -- sh -c 'cat; echo c >&2; echo d'; echo e; }} \
                < ../in > ../out 2>&1"
        );
        world.sh(&script).ok();
        assert_eq!(world.read("../out"), "a\nb\nc\nd\ne\n");
    });
}

#[test]
fn pipes_open_by_their_names_in_dev() {
    on_each(|world, exec| {
        let run = format!("echo a | {exec} -- sh -c 'cat /dev/stdin > /dev/stderr' 2>&1 | cat");
        assert_eq!(world.sh(&run).ok().text(), "a");
    });
}

#[test]
fn noexec_holds_in_its_directory_and_no_further() {
    on_each(|world, exec| {
        let plan = json!({"schema": "sb.plan/1", "cwd": "/", "user": 65534, "mounts": [
            {"path": "/tmp", "kind": "scratch", "noexec": true},
            {"path": "/tmp/free", "kind": "scratch"},
        ]});
        world.write("plan", plan.to_string());
        let script =
            "id -u; for dir in /tmp /tmp/free; do cp /bin/true $dir; $dir/true; echo $?; done";
        let ran = world.sh(&format!("{exec} --plan plan -- sh -c '{script}'"));
        assert_eq!(ran.ok().text(), "65534\n126\n0");
    });
}

#[test]
fn bwrap_takes_more_mounts_than_the_caller_may_open_files_and_refuses_too_many() {
    if !has_programs(&["bwrap"]) {
        return;
    }
    let world = World::new();
    let source = world.mkdir("source");
    let run = |count: usize| {
        let mount =
            |index| json!({"path": format!("/tmp/{index}"), "kind": "read", "source": source});
        let mounts: Vec<_> = (0..count).map(mount).collect();
        world.write(
            "plan",
            json!({"schema": "sb.plan/1", "cwd": "/", "mounts": mounts}).to_string(),
        );
        world.sh("ulimit -Sn 64; sb-runtime exec --runtime bwrap --plan plan -- sh -c 'ulimit -Sn'")
    };
    assert_eq!(run(100).ok().text(), "64");
    run(3000).exits(125).complains("9000 arguments").complains("--runtime builtin");
}

#[test]
fn a_program_that_is_not_the_runtime_is_refused_and_nothing_runs() {
    let world = World::new();
    for (runtime, cause) in [("bwrap", "not bubblewrap"), ("runsc", "runsc could not make")] {
        let run =
            format!("sb-runtime exec --runtime {runtime} --binary true -- touch ran > ../out");
        world.sh(&run).exits(125).complains(cause);
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn the_steward_refuses_to_work_outside_a_sandbox() {
    World::new().sh("sb-runtime --sb-internal-steward").exits(1).complains("first process");
}

#[test]
fn the_hosts_root_under_another_name_still_hides_what_the_base_hides() {
    let world = World::new();
    world.sh("ln -s / ../root; [ -n \"$(ls -A /run)\" ]").ok();
    let listing =
        |flags| world.sh(&format!("sb-runtime exec {flags} -- ls -A /run /home")).ok().stdout;
    assert_eq!(listing("--rootfs ../root"), listing(""));
}
