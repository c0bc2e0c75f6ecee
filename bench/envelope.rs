//! How long `sb-envelope run … -- true` takes.

use sb_tests::World;

use crate::fixture::monorepo;
use crate::measure::{QUICK, SLOW, median, row};

fn warm(world: &World, packages: usize) -> f64 {
    let run = monorepo(world, &format!("m{packages}"), packages, 1);
    median(world, if packages > 1000 { SLOW } else { QUICK }, &format!("{run} -- true"))
}

pub fn beside_bubblewrap(world: &World) {
    for (packages, target) in [(10, 1.5), (100, 8.0), (1000, 70.0)] {
        let own = warm(world, packages);
        let dir = world.path(format!("m{packages}/task/packages")).display().to_string();
        let mut words = format!(
            "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs {dir} --bind {dir}/own {dir}/own"
        );
        for number in 0..packages {
            for part in ["package.json", "dist"] {
                words
                    .push_str(&format!(" --ro-bind {dir}/p{number}/{part} {dir}/p{number}/{part}"));
            }
        }
        let peers = if packages < 1000 {
            median(world, QUICK, &format!("bwrap {words} true"))
        } else {
            // Too long for one argument of hyperfine's. The shell adds a millisecond to many seconds.
            world.write("arguments", words.replace(' ', "\0") + "\0");
            median(world, &["--runs=3"], "sh -c 'exec bwrap --args 3 true 3<arguments'")
        };
        row(
            &format!("warm start, {packages} hidden packages"),
            own,
            "bubblewrap, the same package mounts",
            peers,
            target,
        );
    }
}

pub fn beside_agents_sandboxes(world: &World) {
    let own = warm(world, 10);
    for (peer, command, target) in
        [("sandbox-runtime", "srt true", 30.0), ("`codex sandbox`", "codex sandbox -- true", 6.0)]
    {
        row(
            "warm start, 10 hidden packages",
            own,
            peer,
            median(world, &["--warmup=2", "--runs=20"], command),
            target,
        );
    }
}

pub fn at_ten_times_the_packages(world: &World) {
    let (fewer, more) = (warm(world, 1000), warm(world, 10_000));
    row("warm start, 10,000 hidden packages", more, "itself at 1,000", fewer, 1.0 / 12.0);
}

pub fn after_a_commit(world: &World) {
    let commit = |name: &str| {
        format!(
            "--prepare=sh -c 'cd {name}/task; echo >>packages/own/log; git add packages/own/log; git -c gc.auto=0 commit -qm next'"
        )
    };
    // What is visible has to be copied into the view, so both ends of the range are measured.
    for (name, others, files, shape) in
        [("hidden", 99, 199, "99% hidden"), ("visible", 1, 0, "all but one visible")]
    {
        let run = monorepo(world, name, others, files);
        if files == 0 {
            for file in 0..20_000 {
                world.write(
                    format!("{name}/task/packages/own/src/{}/{file}.js", file / 200),
                    format!("// {file}\n").repeat(20),
                );
            }
            world.sh(&format!("cd {name}/task; git add .; git -c gc.auto=0 commit -qm more; git gc -q; sync -f .")).ok();
        }
        let own = median(world, &[SLOW, &[&commit(name)]].concat(), &format!("{run} -- true"));
        let clear = format!(
            "--prepare=sh -c 'rm -rf {name}/other; git -C {name}/task worktree prune; sync -f .'"
        );
        let peers = median(
            world,
            &[SLOW, &[&clear]].concat(),
            &format!("git -C {name}/task worktree add -q --detach ../other"),
        );
        row(
            &format!("first start after a commit, 20,000 files, {shape}"),
            own,
            "`git worktree add`",
            peers,
            1.0,
        );
    }
}
