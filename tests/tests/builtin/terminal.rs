//! The command's own terminal, as seen from an interactive shell in tmux.

use sb_tests::{Run, World, for_each_user, has_programs, wait_until};

struct Tmux<'a>(&'a World);

impl<'a> Tmux<'a> {
    fn start(world: &'a World) -> Self {
        let tmux = Self(world);
        tmux.run(&["new-session", "-d", "-x", "100", "-y", "40", "env PS1='ready> ' bash --norc"]);
        tmux.expect("ready>");
        tmux
    }

    fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.command("tmux");
        tmux.env("SHELL", "/bin/sh").args(["-S", "../tmux"]).args(arguments).run().ok().stdout
    }

    fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", &format!("{line}\r")]);
    }

    #[track_caller]
    fn expect(&self, text: &str) {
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

#[test]
fn resize_suspend_and_interrupt_work_and_the_modes_come_back() {
    if !has_programs(&["tmux", "bash"]) {
        return;
    }
    for_each_user(|world| {
        world.write(
            "agent",
            "trap 'echo size $(stty size)' WINCH; trap 'echo resumed' CONT; trap 'sleep 0.3; exit 7' INT
            stty -echo; echo \"on $(tty)\"; read answer </dev/tty; echo \"got $answer\"; while :; do sleep 0.05; done",
        );
        let tmux = Tmux::start(world);
        tmux.enter("stty -g >before; sb-runtime exec -- sh agent");
        tmux.expect("on /dev/console");
        tmux.enter("yes");
        tmux.expect("got yes");
        tmux.run(&["resize-window", "-x", "90", "-y", "30"]);
        tmux.expect("size 30 90");
        tmux.run(&["send-keys", "C-z"]);
        tmux.expect("Stopped");
        tmux.enter("fg; echo status $?; stty -g | cmp - before && echo modes $((1 + 1))");
        tmux.expect("resumed");
        tmux.run(&["send-keys", "C-c"]);
        tmux.expect("status 7");
        tmux.expect("modes 2");
    });
}

#[test]
fn a_prompt_gets_the_keyboard_even_when_stdin_is_a_pipe() {
    if !has_programs(&["tmux", "bash"]) {
        return;
    }
    let world = World::new();
    world.write("prompt", "read piped; stty -echo </dev/tty; echo asking; read typed </dev/tty; echo \"$piped+$typed\"");
    let tmux = Tmux::start(&world);
    tmux.enter("echo one | sb-runtime exec -- sh prompt");
    tmux.expect("asking");
    tmux.enter("two");
    tmux.expect("one+two");
}

#[test]
fn a_background_job_leaves_the_keyboard_to_the_shell() {
    if !has_programs(&["tmux", "bash"]) {
        return;
    }
    let world = World::new();
    let tmux = Tmux::start(&world);
    tmux.enter("sb-runtime exec -- sh -c 'echo waiting $((1 + 1)); read line; echo got $line' &");
    tmux.expect("waiting 2");
    tmux.enter("echo shell $((1 + 2))");
    tmux.expect("shell 3");
    tmux.enter("clear; fg");
    tmux.expect("read line");
    tmux.enter("it");
    tmux.expect("got it");
}
