//! Real package managers and libraries find the proxy by themselves.

use std::path::Path;

use sb_tests::git_server::GitServer;
use sb_tests::{Run, World, has_programs};

use crate::Sandboxes;
use crate::server::Server;

/// `script` works on `$HOST` when that is allowed, and is refused when only `other` is.
fn needs_its_host(world: &World, flags: &str, host: &str, script: &str, expected: &str) {
    let run = |allowed: &str| {
        let flags = format!("{flags} --allow-host {allowed} --env HOST={host}");
        Sandboxes::builtin(world).sh(&flags, script).run()
    };
    let other = Server::hello(None);
    let refused = run(&other.host).complains(&format!("--allow-host {host}"));
    assert_ne!(refused.code, 0, "{refused:?}");
    run(host).ok().prints(expected);
}

/// Makes `served/app`, with one file, out of a sandbox's reach but for the network.
pub(crate) fn repository(world: &World) -> std::path::PathBuf {
    let script = "git init -q app; cd app; echo content > file; git add .; git commit -qm first";
    let served = world.mkdir(world.home().join("served"));
    world.shell(script).current_dir(&served).run().ok();
    served
}

#[test]
fn git_clones_from_an_allowed_host_alone() {
    let world = World::new();
    let server = GitServer::start(repository(&world));
    let script = "git clone -q http://$HOST/app; cat app/file";
    needs_its_host(&world, "", &server.address().to_string(), script, "content");
}

#[test]
fn nodes_fetch_reaches_an_allowed_host_alone() {
    if has_programs(&["node24"]) {
        let script = r#"node24 -e 'fetch("http://" + process.env.HOST).then(async (answer) => {
            console.log(await answer.text()); process.exit(answer.ok ? 0 : 1) })'"#;
        needs_its_host(&World::new(), "", &Server::hello(None).host, script, "hello");
    }
}

#[test]
fn pip_installs_from_an_allowed_host_alone() {
    if !has_programs(&["pip3", "python3"]) {
        return;
    }
    let world = World::new();
    let (index, wheel) = (world.home().join("index"), "demo-1.0-py3-none-any.whl");
    world.write(index.join("demo/index.html"), format!("<a href='/{wheel}'>{wheel}</a>"));
    let files = [
        ("METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        ("RECORD", ""),
    ];
    for (name, content) in files {
        world.write(index.join("demo-1.0.dist-info").join(name), content);
    }
    let zip = format!("python3 -m zipfile -c {wheel} demo-1.0.dist-info");
    world.shell(&zip).current_dir(&index).run().ok();
    let script = "PIP_CONFIG_FILE=/dev/null pip3 install --disable-pip-version-check \
        --index-url http://$HOST --target site demo";
    needs_its_host(&world, "", &Server::files(index).host, script, "installed demo-1.0");
}

#[test]
fn cargo_fetches_from_an_allowed_host_alone() {
    let world = World::new();
    let index = world.home().join("index");
    let server = Server::files(index.clone());
    let manifest =
        |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    world.write(index.join("demo-1.0.0/Cargo.toml"), manifest("demo"));
    world.write(index.join("demo-1.0.0/src/lib.rs"), "");
    let pack = "tar czf demo.crate demo-1.0.0; sha256sum demo.crate | cut -c-64";
    let sum = world.shell(pack).current_dir(&index).run().ok();
    let entry = serde_json::json!({
        "name": "demo", "vers": "1.0.0", "deps": [], "cksum": sum.text(), "features": {},
    });
    world.write(index.join("de/mo/demo"), entry.to_string());
    world.write(
        index.join("config.json"),
        format!(r#"{{"dl":"http://{}/{{crate}}.crate"}}"#, server.host),
    );
    let dependency = "[workspace]\n[dependencies]\ndemo = { version = '1', registry = 'own' }\n";
    world.write("Cargo.toml", manifest("app") + dependency);
    world.write("src/lib.rs", "");

    let toolchain = Path::new(env!("CARGO")).parent().and_then(Path::parent).unwrap().display();
    let script = format!(
        "export PATH={toolchain}/bin:$PATH CARGO_REGISTRIES_OWN_INDEX=sparse+http://$HOST/
        CARGO_NET_RETRY=0 cargo fetch; ls ~/.cargo/registry/cache/*"
    );
    needs_its_host(
        &world,
        &format!("--read {toolchain}"),
        &server.host,
        &script,
        "demo-1.0.0.crate",
    );
}
