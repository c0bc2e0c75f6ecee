//! How long `sb-envelope run … -- true` takes.

use sb_tests::World;

use crate::fixture::monorepo;
use crate::measure::{QUICK, SLOW, in_turns, median, row};

fn start(world: &World, packages: usize) -> String {
    monorepo(world, &format!("m{packages}"), packages, 1) + " -- true"
}

pub fn beside_bubblewrap(world: &World) {
    let sizes: [(usize, usize, &[&str], f64); 3] =
        [(10, 30, QUICK, 1.5), (100, 10, SLOW, 8.0), (1000, 3, &["--runs=1"], 70.0)];
    for (packages, turns, options, target) in sizes {
        let (own, peer) = (start(world, packages), bubblewrap(world, packages));
        let [own, peers] = in_turns(world, turns, [(QUICK, &own), (options, &peer)]);
        let work = format!("warm start, {packages} hidden packages");
        row(&work, own, "bubblewrap, the same package mounts", peers, target);
    }
}

fn bubblewrap(world: &World, packages: usize) -> String {
    let dir = world.path(format!("m{packages}/task/packages")).display().to_string();
    let mut words = format!(
        "--unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs {dir} --bind {dir}/own {dir}/own"
    );
    for number in 0..packages {
        for part in ["package.json", "dist"] {
            words.push_str(&format!(" --ro-bind {dir}/p{number}/{part} {dir}/p{number}/{part}"));
        }
    }
    if packages < 1000 {
        return format!("bwrap {words} true");
    }
    // Too long for one argument of hyperfine's. The shell adds a millisecond to many seconds.
    world.write("arguments", words.replace(' ', "\0") + "\0");
    "sh -c 'exec bwrap --args 3 true 3<arguments'".to_owned()
}

pub fn beside_agents_sandboxes(world: &World) {
    let own = start(world, 10);
    for (peer, command, target) in
        [("sandbox-runtime", "srt true", 30.0), ("`codex sandbox`", "codex sandbox -- true", 6.0)]
    {
        let [own, peers] = in_turns(world, 10, [(QUICK, &own), (SLOW, command)]);
        row("warm start, 10 hidden packages", own, peer, peers, target);
    }
}

pub fn at_ten_times_the_packages(world: &World) {
    let (fewer, more) = (start(world, 1000), start(world, 10_000));
    let [fewer, more] = in_turns(world, 3, [(SLOW, &fewer), (SLOW, &more)]);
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
