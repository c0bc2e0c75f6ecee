//! Reading, validating and digesting a manifest.

use sb_tests::{Ran, Run, World};
use serde_json::{Value, json};

const URL: &str = "https://git.example.org/app.git";

fn digest(world: &World, manifest: &Value) -> Ran {
    world.write("seed.json", manifest.to_string());
    world.command("sb-seed").args(["digest", "seed.json"]).run()
}

fn with(field: &str, value: Value) -> Value {
    let mut entry = json!({"name": "app", "url": URL});
    entry[field] = value;
    json!({"name": "team", "repositories": [entry]})
}

#[test]
fn digests_match_the_vectors() {
    let world = World::new();
    let vectors: Vec<Value> = serde_json::from_str(include_str!("digests.json")).unwrap();
    assert_eq!(vectors.len(), 4);
    for vector in vectors {
        assert_eq!(digest(&world, &vector["manifest"]).ok().json()["digest"], vector["digest"]);
    }
}

#[test]
fn submodules_add_an_element_and_a_commit_is_lower_cased() {
    let world = World::new();
    let pin = "ab".repeat(32);
    for (manifest, row) in [
        (with("submodules", json!(true)), "null,null,\"app\",null,true".to_owned()),
        (with("submodules", json!(false)), "null,null,\"app\",null".to_owned()),
        (with("commit", json!(pin.to_uppercase())), format!("null,\"{pin}\",\"app\",null")),
    ] {
        world.write("text", format!(r#"{{"name":"team","repositories":[["app","{URL}",{row}]]}}"#));
        let expected = world.sh("sha256sum text | cut -c-64").ok();
        assert_eq!(digest(&world, &manifest).ok().json()["digest"], expected.text());
    }
}

#[test]
fn each_refusal_names_its_field() {
    let world = World::new();
    let long = "a".repeat(64);
    for (field, values) in [
        ("name", json!(["", "App", "-a", "a-", "a_b", "a.b", long, 7])),
        (
            "url",
            json!([
                "",
                "ftp://h/a",
                "https://h/a b",
                "https://",
                "git@h:a",
                "ssh://h/a",
                "/a",
                "file:///a"
            ]),
        ),
        (
            "ref",
            json!(["", "-x", "a..b", "a b", "a/", "a.lock", "a@{1}", ".a", "a^", "HEAD", 1.10]),
        ),
        ("commit", json!(["", "abc1234", "g".repeat(40), "a".repeat(41)])),
        (
            "dir",
            json!([
                "",
                ".",
                "..",
                "/a",
                "a/../b",
                "a//b",
                "a/",
                "a b",
                "é",
                "a/.GIT",
                ".sb",
                ".sb/a",
                "a.sb-partial-1"
            ]),
        ),
        ("depth", json!([0, -1, 1.5, "1", 1_u64 << 40])),
        ("submodules", json!(["yes", 1])),
        ("brnach", json!(["main"])),
    ] {
        for value in values.as_array().unwrap() {
            let error = digest(&world, &with(field, value.clone())).exits(2).error("invalid");
            assert_eq!(error["field"], format!("repositories[0].{field}"), "{value}");
        }
    }
}

#[test]
fn repositories_cannot_share_a_name_or_overlap() {
    let world = World::new();
    let pair = |name, first, second| {
        let entries = [("a", first), ("z", "src-x"), (name, second)];
        let entries = entries.map(|(name, dir)| json!({"name": name, "url": URL, "dir": dir}));
        digest(&world, &json!({"name": "team", "repositories": entries}))
    };
    pair("b", "src/a", "src/ab").ok();
    pair("a", "x", "y").exits(2).complains("repositories[2].name");
    for (first, second) in [("src", "src"), ("src", "src/a/b"), ("src/a/b", "src")] {
        pair("b", first, second).exits(2).complains("repositories[2].dir");
    }
}

#[test]
fn depth_is_refused_beside_a_commit() {
    let mut manifest = with("commit", json!("a".repeat(40)));
    manifest["repositories"][0]["depth"] = json!(1);
    digest(&World::new(), &manifest).exits(2).complains("repositories[0].depth");
}

#[test]
fn there_are_from_one_to_ten_thousand_repositories() {
    let world = World::new();
    let of = |count| {
        let entries: Vec<_> =
            (0..count).map(|n| json!({"name": format!("r{n}"), "url": URL})).collect();
        digest(&world, &json!({"name": "team", "repositories": entries}))
    };
    of(0).exits(2).complains("at least one");
    of(10_000).ok();
    of(10_001).exits(2).complains("limit of 10000");
}

#[test]
fn a_password_is_never_echoed() {
    let world = World::new();
    let url = json!("https://me:hunter2@git.example.org/a.git");
    let fields = ["url", "name", "ref", "commit", "dir", "depth", "submodules"];
    let misplaced = [
        json!({"name": "team", "repositories": [url]}),
        json!({"name": "team", "repositories": url}),
    ];
    for manifest in fields.map(|field| with(field, url.clone())).iter().chain(&misplaced) {
        let ran = digest(&world, manifest).exits(2);
        assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn the_flags_that_admit_urls_work_before_and_after_the_subcommand() {
    let world = World::new();
    digest(&world, &with("url", json!("git@host:app.git"))).exits(2).complains("needs a key");
    world.sh("sb-seed digest --host-credentials - < seed.json").ok();
    digest(&world, &with("url", json!("/srv/app"))).exits(2).complains("--allow-local");
    world.sh("sb-seed --allow-local digest seed.json").ok();
}
