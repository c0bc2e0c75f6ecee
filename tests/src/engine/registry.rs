//! A real image registry on an engine's loopback.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use super::Engine;
use crate::{Run, has_programs, wait_until};

/// It stops when dropped, or when the thread that started it ends.
pub struct Registry<'a> {
    engine: &'a Engine,
    address: String,
    server: Child,
    _dir: TempDir,
}

impl<'a> Registry<'a> {
    /// `None` is a reported skip.
    pub fn start(engine: &'a Engine) -> Option<Self> {
        if !has_programs(&["docker-registry", "setpriv", "ss"]) {
            return None;
        }
        let dir = TempDir::new_in(&engine.dir).unwrap();
        std::os::unix::fs::chown(&dir, Some(engine.user.uid), None).unwrap();
        let settings = dir.path().join("settings.yml");
        let text = "version: 0.1\nstorage:\n  inmemory:\nhttp:\n  addr: 127.0.0.1:0\n";
        fs::write(&settings, text).unwrap();
        let mut server = engine.in_network("setpriv");
        server.args(["--pdeathsig", "KILL", "docker-registry", "serve"]).arg(settings);
        let server =
            server.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut address = None;
        wait_until("the registry listens", || {
            let sockets = engine.in_network("ss").arg("-Hltnp").run().ok().stdout;
            let own = sockets.lines().find(|line| line.contains(&format!("pid={},", server.id())));
            address = own.and_then(|line| line.split_whitespace().nth(3)).map(str::to_owned);
            address.is_some()
        });
        Some(Self { engine, address: address.unwrap(), server, _dir: dir })
    }

    /// Pushes an image as `name`, such as `tools:1`, and gives the full tag. The engine keeps that
    /// tag, with a registry digest, until `rmi` removes it.
    pub fn push(&self, image: &str, name: &str) -> String {
        let tag = format!("{}/{name}", self.address);
        self.engine.cli(["tag", image, &tag]).ok();
        self.engine.cli(["push", &tag]).ok();
        tag
    }
}

impl Drop for Registry<'_> {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
