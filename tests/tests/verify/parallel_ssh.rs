//! The GNU parallel example, against two sshd servers on loopback, one of which stops midway.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use sb_tests::git_server::GitServer;
use sb_tests::{Ran, Run, User, World, has_programs, project_root, wait_until};
use serde_json::{Value, json};

use crate::batch::{line, results};
use crate::project::{Project, sh};

/// An sshd of the world's user, whose sessions have a home of their own.
struct Host {
    sshd: Child,
    port: u16,
}

impl Host {
    fn start(world: &World, name: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let [home, key, bin] = [world.mkdir(name), world.path("key"), world.root().join("bin")];
        let [home, key, bin] = [&home, &key, &bin].map(|path| path.display());
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n\
             StrictModes no\nUsePAM no\nPidFile none\nPermitUserRC no\nMaxStartups 100\n\
             ForceCommand cd {home}; HOME={home} PATH={bin}:$PATH exec sh -c \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        let config = world.write(format!("{name}.conf"), config);
        let mut sshd = world.shell("exec \"$(command -v sshd)\" -D -E \"$1.log\" -f \"$1\"");
        let host = Self { sshd: sshd.arg(config).spawn().unwrap(), port };
        wait_until("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        host
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        kill_with_descendants(Pid::from_child(&self.sshd));
        self.sshd.wait().unwrap();
    }
}

/// Stopped first, a process can neither start nor reap a child while its children are read.
fn kill_with_descendants(process: Pid) {
    let _ = kill_process(process, Signal::STOP);
    let statuses = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        Some((id, fs::read_to_string(entry.path().join("status")).ok()?))
    });
    let of_this = format!("\nPPid:\t{}\n", process.as_raw_pid());
    let children: Vec<_> = statuses.filter(|(_, status)| status.contains(&of_this)).collect();
    children.into_iter().for_each(|(child, _)| kill_with_descendants(child));
    let _ = kill_process(process, Signal::KILL);
}

#[test]
fn every_patch_gets_its_verdict_though_a_host_stops() {
    if !has_programs(&["parallel", "sshd", "ssh", "rsync", "jq"]) {
        return;
    }
    let world = World::of(User::ordinary());
    let project = Project::plain(&world);
    let gate = format!("until test -e {}; do sleep 0.05; done", world.path("gate").display());
    project.check(sh(&format!("echo started; {gate}; . ./a")));
    let lines =
        (0..6).map(|index| line(&project, &index.to_string(), &format!("exit $(({index} % 2))")));
    let lines: Vec<String> = lines.collect();
    world.write("lines", lines.concat());
    let git = GitServer::start(world.path("."));
    let repositories = json!([{"name": "app", "url": git.url("repo")}]);
    world.write("seed.json", json!({"name": "test", "repositories": repositories}).to_string());
    world.sh("ssh-keygen -q -t ed25519 -N '' -f key").ok();
    let [stays, stops] = ["stays", "stops"].map(|name| Host::start(&world, name));
    let config = format!(
        "Host stays\nPort {}\nHost stops\nPort {}\nHost *\nHostName 127.0.0.1\nIdentityFile {}\nBatchMode yes\n\
         IdentitiesOnly yes\nStrictHostKeyChecking accept-new\nUserKnownHostsFile {}\n",
        stays.port,
        stops.port,
        world.path("key").display(),
        world.path("known_hosts").display(),
    );
    world.write("ssh.conf", config);
    world.write("hosts", "1/stays\n1/stops\n");
    for script in ["spread.sh", "job.sh"] {
        let example = project_root().join("examples/parallel-ssh").join(script);
        world.write(script, fs::read(example).unwrap());
    }

    let script =
        r#"bash spread.sh hosts seed.json app checks.json --ssh "ssh -F $PWD/ssh.conf" < lines"#;
    let mut spread =
        world.shell(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("a check runs on the host that will stop", || {
        let started = world.shell("grep -r started stops/.local/state/sb/verify/*/1/0.out").run();
        started.code == 0 || spread.try_wait().unwrap().is_some()
    });
    drop(stops);
    world.write("gate", "");
    let ran = Ran::from(spread.wait_with_output().unwrap()).ok();
    assert_eq!(results(&ran), ["passed", "failed"].repeat(3));
    for (patch, evidence) in lines.iter().zip(ran.stdout.lines()) {
        let [patch, evidence] =
            [patch.as_str(), evidence].map(|line| line.parse::<Value>().unwrap());
        assert_eq!(evidence["patchDigest"], patch["patchDigest"]);
    }
    world.sh("HOME=$PWD/stops sb-verify list").ok().prints("interrupted");
}
