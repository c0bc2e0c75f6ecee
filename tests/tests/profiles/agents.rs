//! The profiles of agents and their tools.

use sb_tests::{World, for_each_user};

use crate::{caller, in_home, repository};

#[test]
fn claudes_settings_may_be_a_link_into_dotfiles_of_which_nothing_else_shows() {
    for_each_user(|world| {
        repository(world);
        in_home(world, ".dotfiles/settings.json", "settings ");
        in_home(world, ".dotfiles/skill/SKILL.md", "skill");
        in_home(world, ".dotfiles/private", "private");
        let script = r#"
            mkdir -p ~/.claude/skills
            ln -s ~/.dotfiles/settings.json ~/.claude; ln -s ~/.dotfiles/skill ~/.claude/skills
            inside --profile claude -- sh -ec 'cd ~/.claude; cat settings.json skills/skill/SKILL.md
                test -L settings.json; test ! -e ~/.dotfiles/private; ! echo x > settings.json'"#;
        assert_eq!(caller(world, script).ok().text(), "settings skill");
    });
}

#[test]
fn claude_json_can_be_saved_by_renaming_and_the_hosts_is_unchanged() {
    for_each_user(|world| {
        repository(world);
        let file = in_home(world, ".claude.json", "old ");
        let script = "inside --profile claude -- sh -ec \
            'cd; cat .claude.json; echo new > beside; mv beside .claude.json; cat .claude.json'";
        assert_eq!(caller(world, script).ok().text(), "old new");
        assert_eq!(world.read(file), "old ");
    });
}

#[test]
fn claude_keeps_its_login_and_this_worktrees_project_and_nothing_else() {
    for_each_user(|world| {
        repository(world);
        let login = in_home(world, ".claude/.credentials.json", "old");
        in_home(world, ".claude/projects/-other/chat", "private");
        in_home(world, ".claude/history.jsonl", "private");
        in_home(world, ".claude/hooks/hook", "hook");
        let script = r#"
            inside --profile claude -- sh -ec 'cd ~/.claude
                test "$(grep -r private . | wc -l)" = 0; test ! -w hooks/hook; test ! -w hooks
                echo new > .credentials.json; echo x > settings.json; mkdir todos
                echo chat > projects/$(echo -n $OLDPWD | tr -c a-zA-Z0-9 -)/chat'
            cd ~/.claude; cat projects/*task/chat; test ! -e todos; test ! -e settings.json"#;
        assert_eq!(caller(world, script).ok().text(), "chat");
        assert_eq!(world.read(login), "new\n");
    });
}

#[test]
fn an_agents_key_is_passed_by_name_and_its_hosts_imply_the_proxy() {
    let world = World::new();
    repository(&world);
    for (profile, variable, host) in [
        ("claude", "ANTHROPIC_API_KEY", "api.anthropic.com"),
        ("codex", "OPENAI_API_KEY", "api.openai.com"),
    ] {
        let run = |rest: &str| caller(&world, &format!("export {variable}=made-up; {rest}")).ok();
        let plan = run(&format!("sb-envelope plan task packages/a --profile {profile}"));
        assert!(!plan.stdout.contains("made-up"));
        let network = &plan.json()["network"];
        assert_eq!(network["mode"], "allow");
        assert!(network["allowHosts"].as_array().unwrap().contains(&host.into()));
        run(&format!("inside --profile {profile} --network none -- env")).prints("made-up");
        assert!(!run("inside -- env").stdout.contains("made-up"));
    }
}

#[test]
fn a_plan_makes_nothing_in_the_home_and_runs_all_the_same() {
    let world = World::new();
    repository(&world);
    let script = r#"
        sb-envelope plan task packages/a --profile claude --network none > plan.json
        test ! -e ~/.claude
        sb-runtime exec --plan plan.json -- sh -c 'cd ~/.claude/projects/*; echo chat > chat'
        cat ~/.claude/projects/*/chat"#;
    assert_eq!(caller(&world, script).ok().text(), "chat");
}

#[test]
fn codex_resumes_its_own_conversations_and_sees_no_others() {
    let world = World::new();
    repository(&world);
    let settings = in_home(&world, "codex/config.toml", "settings");
    in_home(&world, "codex/sessions/other", "private");
    let script = r#"export CODEX_HOME=~/codex
        inside --profile codex -- sh -ec 'cd $CODEX_HOME; touch sessions/mine; echo x >> config.toml'
        inside --profile codex -- sh -ec 'ls $CODEX_HOME/sessions'; ls ~/codex/sessions"#;
    assert_eq!(caller(&world, script).ok().text(), "mine\nother");
    assert_eq!(world.read(settings), "settings");
}

#[test]
fn beads_writes_the_main_trees_database_as_the_role_but_not_its_hooks() {
    let world = World::new();
    repository(&world);
    world.write("main/.beads/hooks/pre-commit", "");
    in_home(&world, ".dolt/config", "dolt");
    let script = r#"inside --profile beads --role testwriter -- sh -ec 'cd $BEADS_DIR
        echo $BEADS_ACTOR > issue; cat ~/.dolt/config; test ! -w ~/.dolt/config
        test ! -w hooks/pre-commit; test ! -e ../package.json'"#;
    assert_eq!(caller(&world, script).ok().text(), "dolt");
    assert_eq!(world.read("main/.beads/issue"), "testwriter\n");
}
