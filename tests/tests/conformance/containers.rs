//! What only docker and podman have: images, endpoints, and a container to read back and remove.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use sb_tests::engine::{Engine, Kind, Registry, make_rootfs};
use sb_tests::{Run, User, World, wait_until};
use serde_json::json;

use crate::subject::{Driver, Subject};

fn on_both(user: Option<User>, test: impl Fn(&Subject, &Engine)) {
    for driver in [Driver::Docker, Driver::Podman] {
        let Some(world) = user.clone().map(World::of) else { return };
        if let Some(it) = Subject::new(driver, &world) {
            println!("on {driver:?}");
            test(&it, it.engine.unwrap());
        }
    }
}

/// `sb-runtime exec … --`, in `work`, with an image of the test's choice.
fn with_image(it: &Subject, engine: &Engine, image: &str) -> Command {
    let mut command = engine.command(it.world, "sb-runtime");
    command.args(["exec", "--runtime", engine.name(), "--image", image, "--"]);
    command
}

/// `--binary=` a stand-in for the engine's program, which runs `script` before a `create`.
fn shim(it: &Subject, engine: &Engine, script: &str) -> String {
    let text = format!(
        "#!/bin/sh\nif [ \"$1\" = create ]; then\n{script}\nfi\nexec {} \"$@\"\n",
        engine.name()
    );
    // A file written by this process could still be open in a child that another test forked.
    it.world.shell("printf %s \"$1\" > ../shim; chmod +x ../shim").arg(text).run().ok();
    format!("--binary={}/shim", it.world.root().display())
}

/// A field, the options of `create` to replace, and the words that take their place.
const ALTERATIONS: [(&str, &str, &str); 22] = [
    ("labels", "--init", "--init --label=a=b"),
    ("image", "sha256:*", "localhost/sb-other:1"),
    ("entry point", "--entrypoint=*", "--entrypoint=env"),
    ("command", "sha256:*", "\"$word\" -e"),
    ("working directory", "--workdir=*", "--workdir=/tmp"),
    ("user", "--user=*", "--user=1:1"),
    ("environment", "--init", "--init --env=LD_PRELOAD=x"),
    ("log", "--log-*", "--log-driver=$OTHER_LOG"),
    ("network", "--network=*", "--network=host"),
    ("read-only root", "--read-only", ""),
    ("privilege", "--init", "--init --privileged"),
    ("capabilities", "--cap-drop=*", "--cap-drop=KILL"),
    ("security options", "--security-opt=*", ""),
    ("namespaces", "sha256:*", "--uts=host \"$word\""),
    ("init", "--init", ""),
    ("restart policy", "--restart=*", "--restart=on-failure"),
    ("tmpfs", "--tmpfs=/var/tmp:*", "\"$word,size=1m\""),
    ("mounts", "*,readonly", "\"${word%,readonly}\""),
    ("memory limit", "--memory=*", "--memory=100m"),
    ("swap limit", "--memory-swap=*", "--memory-swap=1g"),
    ("process limit", "--pids-limit=*", "--pids-limit=65"),
    ("CPU limit", "--cpus=*", "--cpus=0.5"),
];

#[test]
fn a_container_that_differs_in_one_field_is_never_started() {
    on_both(User::root(), |it, engine| {
        make_rootfs(&it.world.path("other"), &[]);
        engine.import(&it.world.path("other"), "localhost/sb-other:1", &[]);
        it.world.mkdir("out");
        let mut plan = it.plan(&[it.mount("write", "out")]);
        plan["limits"] = json!({"memoryBytes": 200 << 20, "pids": 64, "cpus": 0.29});
        let run = |pattern: &str, words: &str| {
            let script = format!(
                "for word; do shift; case $word in {pattern}) set -- \"$@\" {words};; *) set -- \"$@\" \"$word\";; esac; done"
            );
            let mut command = it.shell(&plan, &[&shim(it, engine, &script)], "touch out/ran");
            command
                .env("OTHER_LOG", if engine.kind == Kind::Docker { "local" } else { "none" })
                .run()
        };
        for (field, pattern, words) in ALTERATIONS {
            println!("{field}");
            run(pattern, words).exits(125).complains(field);
            let error = &it.report()["error"];
            assert_eq!(error["code"], "unresolved");
            // Privilege brings more with it.
            assert!(field == "privilege" || error["fields"] == json!([field]), "{error}");
            assert_eq!(
                engine.containers(&format!("name={}", error["container"].as_str().unwrap())),
                [""; 0]
            );
            assert!(!it.world.path("out/ran").exists());
        }
        run("--init", "--init").ok();
        assert!(it.world.path("out/ran").exists());
    });
}

#[test]
fn a_launcher_killed_while_the_engine_makes_its_container_leaves_nothing() {
    on_both(Some(User::ordinary()), |it, engine| {
        let script = format!(
            "touch asked; until [ -e go ]; do sleep 0.05; done; {} \"$@\" && touch made; exit",
            engine.name()
        );
        let mut launcher =
            it.shell(&it.plan(&[]), &[&shim(it, engine, &script)], "true").spawn().unwrap();
        wait_until("the engine is asked", || it.world.path("asked").exists());
        launcher.kill().unwrap();
        launcher.wait().unwrap();
        it.world.write("go", "");
        wait_until("the container is made", || it.world.path("made").exists());
        wait_until("nothing is left", || it.remains(launcher.id()).is_empty());
    });
}

#[test]
fn an_absent_image_is_refused_and_not_pulled() {
    on_both(User::root(), |it, engine| {
        let Some(registry) = Registry::start(engine) else { return };
        let tag = registry.push(engine.busybox_image(), "absent:1");
        with_image(it, engine, &tag).arg("true").run().ok();
        engine.cli(["rmi", &tag]).ok();
        with_image(it, engine, &tag).arg("true").run().exits(125).complains("never pulls");
        assert_ne!(engine.cli(["image", "inspect", &tag]).code, 0);
    });
}

#[test]
fn an_endpoint_that_is_not_local_is_refused_without_being_asked() {
    on_both(Some(User::ordinary()), |it, _| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("tcp://{}", listener.local_addr().unwrap());
        let mut command = it.shell(&it.plan(&[]), &[], "true");
        command.env("DOCKER_HOST", &endpoint).env("CONTAINER_HOST", &endpoint);
        assert!(it.run(&mut command).unwrap_err().0.contains("not local"));
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    });
}

#[test]
fn an_image_gives_its_files_and_variables_but_no_command_user_or_volume() {
    on_both(User::root(), |it, engine| {
        let root = it.world.root().join("image");
        make_rootfs(&root, &[]);
        fs::write(root.join("tmp/images"), "").unwrap();
        fs::create_dir(root.join("data")).unwrap();
        fs::set_permissions(root.join("data"), Permissions::from_mode(0o777)).unwrap();
        let changes = [
            "ENTRYPOINT [\"false\"]",
            "CMD [\"x\"]",
            "USER 7",
            "VOLUME /data",
            "ENV OWN=images",
            "LABEL a=b",
        ];
        let image = engine.import(&root, "localhost/sb-opinionated:1", &changes);
        let script = "echo $OWN $(id -u) $(ls /tmp); touch /data/file";
        let ran = with_image(it, engine, &image).args(["sh", "-c", script]).run();
        assert_eq!(ran.exits(1).complains("Read-only").text(), "images 0 work");
        with_image(it, engine, &image).arg("true").run().ok();
    });
}

#[test]
fn a_read_mount_with_a_writable_mount_below_it_is_refused() {
    on_both(User::root(), |it, _| {
        let inner = it.world.mkdir("inner");
        let run = |flags: &[&str]| {
            let exec = it.shell(&it.plan(&[]), flags, "echo ran; ! touch inner/file");
            let mut unshare = it.world.command("unshare");
            unshare.args([
                "--mount",
                "sh",
                "-ec",
                "mount -t tmpfs none inner; exec sb-runtime \"$@\"",
                "sh",
            ]);
            unshare
                .args(exec.get_args())
                .envs(exec.get_envs().map(|(name, value)| (name, value.unwrap())));
            it.run(&mut unshare)
        };
        assert!(run(&[]).unwrap_err().0.contains(&format!("--read {}", inner.display())));
        run(&["--read=inner"]).unwrap().ok().prints("ran");
    });
}

#[test]
fn the_private_network_is_the_engines_bridge() {
    on_both(User::root(), |it, _| {
        it.shell(&it.plan(&[]), &["--network=private"], "cat /proc/net/dev")
            .run()
            .ok()
            .prints("eth0");
    });
}

#[test]
fn what_a_foreign_user_wrote_on_docker_is_removed_with_its_volume() {
    let world = World::of(User::ordinary());
    let Some(it) = Subject::new(Driver::Docker, &world) else { return };
    world.write("tree/file", "");
    let mut plan = it.plan(&[it.mount("throwaway", "tree")]);
    plan["user"] = json!(65534);
    let script = "mkdir -m 700 tree/own && touch tree/own/file && grep -o 'volumes/[0-9a-f]*' /proc/self/mountinfo";
    let ran = it.sh(&plan, script).unwrap().ok();
    let volumes = it.engine.unwrap().cli(["volume", "ls", "--quiet"]).ok().stdout;
    assert!(
        ran.stdout.lines().all(|line| !volumes.contains(&line["volumes/".len()..])),
        "{volumes}"
    );
    assert_eq!(it.remains(0), [""; 0]);
}

#[test]
fn an_envelope_holds_on_an_engine() {
    on_both(Some(User::ordinary()), |it, engine| {
        it.world.write("app/package.json", r#"{"workspaces": ["packages/*"]}"#);
        for name in ["a", "b"] {
            it.world.write(
                format!("app/packages/{name}/package.json"),
                json!({"name": name}).to_string(),
            );
            it.world.write(format!("app/packages/{name}/src/index.js"), name);
        }
        it.world
            .sh("cd app; git init -q; git add .; git commit -qm start; git worktree add -q ../task")
            .ok();
        let mut run = engine.command(it.world, "sb-envelope");
        run.args([
            "run",
            "task",
            "packages/a",
            "--runtime",
            engine.name(),
            "--image",
            engine.busybox_image(),
        ]);
        let script =
            "ls packages/b && echo new > packages/a/new && ! touch packages/b/new && ! touch new";
        assert_eq!(run.args(["--", "sh", "-c", script]).run().ok().text(), "package.json");
        assert_eq!(it.world.sh("git -C task status --short").ok().text(), "?? packages/a/new");
    });
}

#[test]
fn an_absent_working_directory_is_refused_and_not_made() {
    on_both(Some(User::ordinary()), |it, _| {
        let mut plan = it.plan(&[it.mount("write", ".")]);
        plan["cwd"] = json!(it.world.path("absent"));
        it.shell(&plan, &[], "true").run().exits(125).complains("absent");
        assert!(!it.world.path("absent").exists());
    });
}
