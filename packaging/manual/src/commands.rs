//! Section 1: a page for each tool and subcommand, from its clap definition and `examples.md`.

use clap::{Arg, ArgAction, Command};
use sb_shared::{Error, Result};

use crate::markdown::{self, Block};
use crate::page::{Page, Text};
use crate::read;

pub(crate) const EXAMPLES: &str = "packaging/manual/examples.md";

pub(crate) fn pages(tools: &[Command]) -> Result<Vec<Page>> {
    let examples = markdown::parse(&read(EXAMPLES)?);
    let conventions = markdown::parse(&read("docs/conventions.md")?);
    let Some([reporting @ Block::Table { .. }, exec_style @ Block::Table { .. }, ..]) =
        markdown::under(&conventions, "Exit statuses")
    else {
        return Err(Error::invalid("docs/conventions.md has no tables under \"Exit statuses\""));
    };
    let page = |mut command: Command| {
        let title = command.get_bin_name().unwrap_or(command.get_name()).to_owned();
        let examples = markdown::under(&examples, &title).ok_or_else(|| {
            Error::invalid(format!("`{title}` has no examples"))
                .with_hint(format!("add the section \"## {title}\" to {EXAMPLES}"))
        })?;
        let mut page = described(&title, &mut command);
        page.section("Exit status");
        let styles = styles(&command);
        for (table, is_exec_style) in [(reporting, false), (exec_style, true)] {
            if styles.contains(&is_exec_style) {
                markdown::write_inside(&mut page, std::slice::from_ref(table));
            }
        }
        page.section("Examples");
        markdown::write_inside(&mut page, examples);
        page.see_also(relatives(&title));
        Ok(page)
    };
    tools.iter().flat_map(built).map(page).collect()
}

/// Lists a command on another page.
pub(crate) fn write_entry(page: &mut Page, name: &str, command: &Command) {
    page.item(&Text::reference(name, 1), |page| page.paragraph(Text::plain(&about(command))));
}

/// A tool and all its subcommands, each with its full name and the flags that it inherits.
fn built(tool: &Command) -> Vec<Command> {
    let mut tool = tool.clone().disable_help_subcommand(true);
    tool.build();
    family(&tool).into_iter().cloned().collect()
}

fn family(command: &Command) -> Vec<&Command> {
    [command].into_iter().chain(children(command).flat_map(family)).collect()
}

fn children(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|child| !child.is_hide_set())
}

/// For each command that does something, whether it is exec-style: it takes a command after `--`.
fn styles(command: &Command) -> Vec<bool> {
    let leaves = family(command).into_iter().filter(|command| !command.has_subcommands());
    leaves.map(|leaf| leaf.get_positionals().any(Arg::is_last_set)).collect()
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn described(title: &str, command: &mut Command) -> Page {
    let name = title.replace(' ', "-");
    let mut page = Page::new(&name, 1, &about(command));
    page.section("Synopsis");
    for usage in command.render_usage().to_string().lines() {
        let arguments = usage.split_once(title).map_or(usage, |(_, arguments)| arguments);
        page.line(Text::code(title).and(arguments));
    }
    page.section("Description");
    let long_about = command.get_long_about().map(ToString::to_string);
    write_help(&mut page, &long_about.unwrap_or_else(|| about(command)));
    if command.has_subcommands() {
        page.section("Commands");
        for child in children(command) {
            write_entry(&mut page, &format!("{name}-{}", child.get_name()), child);
        }
    }
    write_arguments(&mut page, command);
    page
}

fn write_arguments(page: &mut Page, command: &Command) {
    let mut arguments: Vec<&Arg> =
        command.get_arguments().filter(|arg| !arg.is_hide_set()).collect();
    arguments.sort_by_key(|arg| (arg.get_help_heading(), !arg.is_positional()));
    page.section("Options");
    for group in arguments.chunk_by(|one, next| one.get_help_heading() == next.get_help_heading()) {
        if let Some(heading) = group[0].get_help_heading() {
            page.subsection(heading);
        }
        for arg in group {
            page.item(&spelling(arg), |page| write_argument(page, arg));
        }
    }
}

fn spelling(arg: &Arg) -> Text {
    let short = arg.get_short().map(|short| format!("-{short}"));
    let long = arg.get_long().map(|long| format!("--{long}"));
    let flags = Text::join(short.iter().chain(&long).map(|flag| Text::code(flag)), ", ");
    let names = arg.get_value_names().filter(|_| arg.get_action().takes_values());
    let values = names.into_iter().flatten().map(|name| Text::plain(name).italic());
    Text::join([flags].into_iter().chain(values), " ")
}

fn write_argument(page: &mut Page, arg: &Arg) {
    let help = match arg.get_action() {
        ArgAction::Help => Some("Print help".to_owned()),
        _ => arg.get_long_help().or(arg.get_help()).map(ToString::to_string),
    };
    write_help(page, &help.unwrap_or_default());
    if !arg.get_action().takes_values() {
        return;
    }
    for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
        let meaning = value.get_help().map(|help| format!(": {help}")).unwrap_or_default();
        page.line(Text::code(value.get_name()).and(&meaning));
    }
    if let Some(default) = arg.get_default_values().first() {
        page.line(Text::plain("Default: ").then(Text::code(&default.to_string_lossy())));
    }
    if matches!(arg.get_action(), ArgAction::Append) && !arg.is_positional() {
        page.line(Text::plain("May be repeated."));
    }
}

/// Help is plain text, in which only backquotes mean something: `*` and `<` stand for themselves.
fn write_help(page: &mut Page, help: &str) {
    for paragraph in help.split("\n\n") {
        let fonts = [Text::plain, Text::code].into_iter().cycle();
        page.paragraph(Text::join(
            paragraph.split('`').zip(fonts).map(|(part, font)| font(part)),
            "",
        ));
    }
}

/// The commands above this one, and its tool's guide.
fn relatives(title: &str) -> Vec<Text> {
    let words: Vec<&str> = title.split(' ').collect();
    let above = (1..words.len()).map(|length| Text::reference(&words[..length].join("-"), 1));
    let guide = format!("docs/{}.md", words[0].trim_start_matches("sb-"));
    let guide = crate::in_checkout(guide).exists().then(|| Text::reference(words[0], 7));
    above.chain(guide).chain([Text::reference("sb", 7)]).collect()
}
