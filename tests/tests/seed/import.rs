//! vcstool's `.repos` files.

use sb_tests::{Ran, World};
use serde_json::{Value, json};

use crate::farm::{Farm, states};

fn import(world: &World, entries: &[(&str, &str)], flags: &str) -> Ran {
    let entry = |(key, rest): &(&str, &str)| {
        format!("  {key}:\n    type: git\n    url: https://git.example.org/a.git\n    {rest}\n")
    };
    world.write(
        "ros.repos",
        format!("repositories:\n{}", entries.iter().map(entry).collect::<String>()),
    );
    world.sh(&format!("sb-seed import ros.repos --name ros {flags}"))
}

fn column(ran: &Ran, field: &str) -> Value {
    ran.json()["repositories"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn keys_become_unique_labels_and_directories() {
    let world = World::new();
    let long = format!("{}/b", "a".repeat(70));
    let keys = [
        "ament/ament_cmake",
        "ament/ament-cmake",
        "eProsima/Fast-DDS",
        "a b",
        "./a-b/",
        "_",
        "2024",
        &long,
    ];
    let ran = import(&world, &keys.map(|key| (key, "")), "").ok().complains("a b goes to");
    let end = &long.replace('/', "-")[9..];
    let names = [
        "ament-ament-cmake",
        "ament-ament-cmake-2",
        "eprosima-fast-dds",
        "a-b-2",
        "a-b",
        "repository",
        "2024",
        end,
    ];
    assert_eq!(column(&ran, "name"), json!(names));
    assert_eq!(
        column(&ran, "dir"),
        json!([keys[0], keys[1], keys[2], "a-b-2", "a-b", "_", "2024", long])
    );
    world.write("seed.json", ran.stdout);
    world.sh("sb-seed digest seed.json").ok();
}

#[test]
fn versions_stay_text() {
    let world = World::new();
    let digits = "1234567890".repeat(4);
    for text in ["1.10", "0246", "1e3", "0x10", "no", "true", "2024-01-02", "v4.1.0+fixes"] {
        let ran = import(&world, &[("a", &format!("version: {text}"))], "").ok();
        assert_eq!(column(&ran, "ref"), json!([text]));
    }
    let ran = import(&world, &[("a", &format!("version: {digits}")), ("b", "version:")], "").ok();
    assert_eq!(
        (column(&ran, "commit"), column(&ran, "ref")),
        (json!([digits, null]), json!([null, null]))
    );
}

#[test]
fn every_entry_that_cannot_be_taken_is_named() {
    let world = World::new();
    let entries = [
        ("good", ""),
        ("old", "type: svn"),
        ("keyed", "url: git@host:a.git"),
        ("login", "url: https://me:hunter2@host/a"),
        ("../up", ""),
        ("good/inner", ""),
        ("odd", "version: a..b"),
    ];
    let refused = import(&world, &entries, "").exits(2);
    let skipped = import(&world, &entries, "--skip-unsupported").ok();
    assert_eq!(refused.error("invalid")["entries"].as_array().unwrap().len(), 6);
    assert_eq!(column(&skipped, "name"), json!(["good"]));
    for ran in [refused, skipped] {
        assert!(entries[1..].iter().all(|(key, _)| ran.stderr.contains(key)), "{ran:?}");
        assert!(!format!("{ran:?}").contains("hunter2"));
    }
}

#[test]
fn what_is_no_repos_file_is_refused() {
    let world = World::new();
    for text in [
        "",
        "repositories:",
        "repositories: [a]",
        "- git: {}",
        "a: [",
        "repositories:\n  a: https://me:hunter2@h/a",
    ] {
        world.write("ros.repos", text);
        let ran = world.sh("sb-seed import - --name ros < ros.repos").exits(2);
        assert!(!ran.error("invalid").to_string().contains("hunter2"));
    }
    world
        .sh("sb-seed digest absent | sb-seed import - --name ros")
        .exits(2)
        .prints("earlier command");
}

#[test]
fn an_import_pipes_into_ensure() {
    let farm = Farm::new();
    let url = farm.server.url("app");
    farm.write(
        "ros.repos",
        format!("\u{feff}repositories:\r\n  ros/app: {{type: git, url: '{url}', version: v1}}\r\n"),
    );
    let ran = farm.sh("sb-seed import ros.repos --name ros | sb-seed ensure - --root ws").ok();
    assert_eq!(states(ran), ["cloned"]);
    assert_eq!(farm.read("ws/ros/app/file"), "app one\n");
}

#[test]
fn a_file_far_past_the_limit_is_refused_by_the_limit() {
    let world = World::new();
    let import = |count: usize| {
        let entries = format!("seq -f '  r%g: {{type: git, url: https://example.org/a}}' {count}");
        world.sh(&format!("{{ echo repositories:; {entries}; }} | sb-seed import - --name many"))
    };
    assert_eq!(import(10_000).ok().json()["repositories"].as_array().unwrap().len(), 10_000);
    for count in [10_001, 100_000] {
        import(count).exits(2).complains("more than the limit of 10000 repositories");
    }
}
