//! The manual's table of drivers and features, which says what each test must find.

use sb_tests::for_each_user;

use crate::subject::{Driver, Subject, Verdict};

const MANUAL: &str = include_str!("../../../docs/runtimes.md");
const HEADER: &str = "| Feature | builtin | bwrap | bwrap 0.8 | runsc | docker | podman |";

/// Each feature as a test's name, with its cells in the order of [`Driver`].
fn rows() -> Vec<(String, Vec<&'static str>)> {
    let lines = MANUAL.lines().skip_while(|line| *line != HEADER).skip(2);
    let row = |line: &'static str| {
        let mut cells = line.trim_matches('|').split('|').map(str::trim);
        let words = cells.next().unwrap().to_lowercase().replace(['`', '\'', ','], "");
        (words.replace([' ', '-'], "_"), cells.collect())
    };
    lines.take_while(|line| line.starts_with('|')).map(row).collect()
}

pub fn hold_to_cell(driver: Driver, feature: &str, test: fn(&Subject) -> Verdict) {
    let (_, cells) = rows().into_iter().find(|(name, _)| name == feature).unwrap();
    for_each_user(|world| {
        let Some(subject) = Subject::new(driver, world) else { return };
        let must_work =
            world.user.is_root() || crate::limits::expected_mechanism(&world.user).is_some();
        match (cells[driver as usize], test(&subject)) {
            ("yes" | "by host", Ok(())) | ("refused", Err(_)) => {}
            ("by host", Err(refusal)) if !must_work => println!("{refusal:?}"),
            (cell, verdict) => panic!("the manual says \"{cell}\", but the run gave {verdict:?}"),
        }
    });
}

#[test]
fn the_manuals_table_has_a_row_for_each_test_and_no_other() {
    let (names, cells): (Vec<_>, Vec<_>) = rows().into_iter().unzip();
    assert_eq!(names, crate::FEATURES);
    assert!(cells.iter().all(|row| row.len() == HEADER.matches(" | ").count()));
}
