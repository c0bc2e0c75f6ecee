//! The command's own terminal, as seen from an interactive shell in tmux.

use sb_tests::{Tmux, World, for_each_user, has_programs};

#[test]
fn resize_suspend_and_interrupt_work_and_the_modes_come_back() {
    if !has_programs(&["tmux", "bash"]) {
        return;
    }
    for_each_user(|world| {
        world.write(
            "agent",
            "trap 'echo size $(stty size)' WINCH; trap 'echo resumed' CONT; trap 'sleep 0.3; exit 7' INT
            stty -echo; echo \"on $(tty)\"; read answer </dev/tty; echo \"got $answer\"; while :; do read _; done",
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
