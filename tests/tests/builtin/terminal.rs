//! The command's own terminal, as seen from an interactive shell in tmux.

use sb_tests::{Tmux, World, for_each_user, has_programs};

#[test]
fn the_terminal_has_a_name_inside() {
    if !has_programs(&["tmux", "bash"]) {
        return;
    }
    for_each_user(|world| {
        let tmux = Tmux::start(world);
        tmux.enter("sb-runtime exec -- tty");
        tmux.expect("/dev/console");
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
