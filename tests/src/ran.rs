//! A finished command, and the assertions that tests make about one.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

pub trait Run {
    /// Runs the command to its end, whatever its status.
    fn run(&mut self) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        let arguments: Vec<_> = self.get_args().collect();
        let command = format!("{:?} {arguments:?}", self.get_program());
        let output = self.output().unwrap_or_else(|cause| panic!("{command}: {cause}"));
        Ran { command, ..output.into() }
    }
}

pub struct Ran {
    command: String,
    /// The exit status, or minus the signal that killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            command: String::new(),
            code: output.status.code().unwrap_or_else(|| -output.status.signal().unwrap()),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:?}");
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout: {self:?}");
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr: {self:?}");
        self
    }

    /// Stdout without the white space around it.
    pub fn text(&self) -> &str {
        self.stdout.trim()
    }

    /// Stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(cause) => panic!("stdout is not one JSON document ({cause}): {self:?}"),
        }
    }

    /// The `error` of an `sb.error/1` document with this code, whose cause is on stderr too.
    #[track_caller]
    pub fn error(&self, code: &str) -> Value {
        let document = self.json();
        assert_eq!(document["schema"], "sb.error/1", "{self:?}");
        assert_eq!(document["error"]["code"], code, "{self:?}");
        assert!(self.stderr.lines().any(|line| line.starts_with("sb-")), "{self:?}");
        document["error"].clone()
    }
}

impl fmt::Debug for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(f, "{command}\nexit {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// Waits for something that must happen. The bound only keeps a broken build from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
