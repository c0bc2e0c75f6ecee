//! An interactive shell on a real terminal.

use crate::{Run, World, wait_until};

pub struct Tmux<'a>(&'a World);

impl<'a> Tmux<'a> {
    pub fn start(world: &'a World) -> Self {
        let tmux = Self(world);
        tmux.run(&["new-session", "-d", "-x", "100", "-y", "40", "env PS1='ready> ' bash --norc"]);
        tmux.expect("ready>");
        tmux
    }

    pub fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        tmux.env("SHELL", "/bin/sh").args(["-S", "../tmux"]).args(arguments).run().ok().stdout
    }

    pub fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", &format!("{line}\r")]);
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        wait_until(&format!("the screen shows {text:?}"), || {
            self.run(&["capture-pane", "-p"]).contains(text)
        });
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        println!("{}", self.run(&["capture-pane", "-p"]).trim_end());
        self.run(&["kill-server"]);
    }
}
