use std::collections::BTreeSet;

use super::*;
use crate::markdown::Block;

fn roff(markdown: &str) -> String {
    let mut page = page::Page::new("sb-test", 7, "a test");
    markdown::write_inside(&mut page, &markdown::parse(markdown));
    String::from_utf8(page.into_file().1).unwrap()
}

#[test]
fn the_generated_files_are_fresh() {
    let wanted = generate().unwrap();
    let found = DIRECTORIES.into_iter().flat_map(|directory| list(directory).unwrap());
    let is_stale = |path: &PathBuf| fs::read(in_checkout(path)).ok().as_ref() != wanted.get(path);
    let stale: BTreeSet<PathBuf> = found.chain(wanted.keys().cloned()).filter(is_stale).collect();
    assert!(stale.is_empty(), "run `make manual`, for these are stale: {stale:#?}");
}

/// It splits words at spaces, so the examples quote none before their `--`.
#[test]
fn the_tools_accept_the_command_line_of_every_example() {
    let mut count = 0;
    let sources = [commands::EXAMPLES, "packaging/manual/overview.md"];
    for block in sources.into_iter().flat_map(|path| markdown::parse(&read(path).unwrap())) {
        let Block::Code(script) = block else { continue };
        for line in script.replace("\\\n", " ").split(['\n', '|']) {
            let words = line.split_whitespace().take_while(|word| !word.starts_with(['<', '>']));
            let words: Vec<&str> = words.collect();
            if let Some(tool) =
                tools().into_iter().find(|tool| words.first() == Some(&tool.get_name()))
            {
                tool.try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
                count += 1;
            }
        }
    }
    assert!(count > 40, "only {count} examples were found");
}

#[test]
fn text_never_becomes_a_request_or_an_escape() {
    let page = roff("```\n.so /etc/passwd\n'br \\n --é\n```");
    assert!(page.contains("\n\\&.so /etc/passwd\n\\(aqbr \\en \\-\\-\\[u00E9]\n"), "{page}");
}

#[test]
fn a_row_keeps_the_titles_of_its_cells() {
    let page = roff("| Flag | Default | Meaning |\n|---|---|---|\n| `-j` | 8 | jobs |");
    let row = ".TP\n\\&\\fB\\-j\\fR\n\\fIDefault\\fR: 8\n.br\n\\fIMeaning\\fR: jobs\n";
    assert!(page.ends_with(row), "{page}");
}
