//! Submodules, whose URLs obey the manifest's rules.

use sb_tests::Run;
use serde_json::json;

use crate::farm::{Farm, states};

/// Gives the remote `outer` a submodule at the head of the remote `inner`.
fn nest(farm: &Farm, outer: &str, inner: &str, url: &str) {
    let script = r#"cd remotes/$1
        git config -f .gitmodules submodule.$2.path deps/$2; git config -f .gitmodules submodule.$2.url "$3"
        git update-index --add --cacheinfo 160000,$(git -C ../$2 rev-parse HEAD),deps/$2
        git add .gitmodules; git commit -qm nest"#;
    farm.shell(script).args([outer, inner, url]).run().ok();
}

#[test]
fn submodules_are_cloned_on_request_and_relative_urls_follow_the_parent() {
    let farm = Farm::new();
    farm.remote("lib");
    farm.remote("leaf");
    nest(&farm, "lib", "leaf", "../leaf");
    nest(&farm, "app", "lib", "../lib");
    farm.ensure().ok();
    assert_eq!(farm.names("ws/app/deps/lib"), [""; 0]);
    farm.want(json!({"submodules": true}));
    for words in ["ensure", "ensure --cache cache"] {
        farm.at(".", "rm -rf ws");
        assert_eq!(states(farm.seed(words).run().ok()), ["cloned"]);
        let leaf = farm.at(
            "ws/app/deps/lib/deps/leaf",
            "git status -s; cat file; git config remote.origin.url",
        );
        assert_eq!(leaf, format!("leaf two\n{}", farm.server.url("leaf")));
        assert_eq!(farm.at("ws/app", "git status -s; ! grep -r sb-partial .git"), "");
    }
}

#[test]
fn a_nested_submodules_url_obeys_the_same_rules() {
    let farm = Farm::new();
    farm.remote("lib");
    farm.remote("leaf");
    farm.want(json!({"submodules": true}));
    for (url, reason) in [
        (farm.server.url("leaf").replace("//", "//me:hunter2@"), "user name or password"),
        ("git@host.invalid:leaf".to_owned(), "needs a key"),
        (farm.path("remotes/leaf").display().to_string(), "--allow-local"),
    ] {
        nest(&farm, "lib", "leaf", &url);
        nest(&farm, "app", "lib", "../lib");
        let ran = farm.ensure().exits(3).complains("submodule leaf").complains(reason);
        assert!(!format!("{ran:?}").contains("hunter2"));
        assert_eq!(farm.names("ws"), [""; 0]);
    }
    farm.seed("ensure --allow-local").run().ok();
    assert_eq!(farm.read("ws/app/deps/lib/deps/leaf/file"), "leaf two\n");
    assert_eq!(farm.at("ws", "find . -type f -links +1"), "");
}
