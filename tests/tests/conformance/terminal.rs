//! The command's terminal, as seen from an interactive shell.

use sb_tests::{Tmux, has_programs};

use crate::subject::{Subject, Verdict};

/// It idles without starting programs: a shell that Ctrl-Z catches in `vfork` never stops.
const AGENT: &str = "
    stty -echo; echo asking; read answer </dev/tty
    trap 'echo size $(stty size)' WINCH; trap 'echo resumed' CONT; trap 'sleep 0.3; exit 7' INT
    echo \"got $answer\"
    while :; do read _; done";

pub fn a_terminal_resizes_suspends_and_interrupts(it: &Subject) -> Verdict {
    if !has_programs(&["tmux", "bash"]) {
        return Ok(());
    }
    it.world.write("agent", AGENT);
    let exec = it.exec(&it.plan(&[]));
    let variables = exec
        .get_envs()
        .map(|(name, value)| format!("{}={}", name.display(), value.unwrap().display()));
    let arguments = exec.get_args().map(|word| word.display().to_string());
    let words: Vec<String> = variables.chain(["sb-runtime".into()]).chain(arguments).collect();
    it.world.write("launch", format!("exec env '{}' -- sh agent", words.join("' '")));

    let tmux = Tmux::start(it.world);
    tmux.enter("stty -g >before; sh launch");
    tmux.expect("asking");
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
    Ok(())
}
