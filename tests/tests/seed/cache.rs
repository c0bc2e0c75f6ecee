//! `--cache`: one download for many roots, and never a stale or a dependent clone.

use sb_tests::Run;
use serde_json::json;

use crate::farm::{Farm, states};

/// Clones anew through the cache, and gives HEAD.
fn clone(farm: &Farm) -> String {
    farm.at(".", "rm -rf ws");
    assert_eq!(states(farm.seed("ensure --cache cache").run().ok()), ["cloned"]);
    farm.id("ws/app", "HEAD")
}

#[test]
fn many_roots_cost_one_download_and_need_no_cache_afterwards() {
    let farm = Farm::new();
    farm.sh(
        "for root in a b c d; do sb-seed ensure seed.json --root $root --cache cache & done; wait",
    )
    .ok();
    farm.want(json!({"commit": farm.id("remotes/app", "v1")}));
    clone(&farm);
    assert_eq!(farm.downloads(), 1);
    assert_eq!(farm.at(".", "find a b c d ws -type f -links +1; rm -rf cache"), "");
    for root in ["a", "b", "c", "d", "ws"] {
        let origin = farm.at(root, "cd app; git fsck >&2; git config remote.origin.url");
        assert_eq!(origin, farm.server.url("app"));
    }
    assert_eq!(farm.at("a/app", "git rev-list --count HEAD"), "1");
}

#[test]
fn a_mirror_follows_new_commits_moved_tags_the_default_branch_and_deletions() {
    let farm = Farm::new();
    clone(&farm);
    farm.at("remotes/app", "git commit -q --allow-empty --amend -m three");
    assert_eq!(clone(&farm), farm.id("remotes/app", "main"));
    farm.at("remotes/app", "git checkout -qb trunk v1");
    assert_eq!(clone(&farm), farm.id("remotes/app", "trunk"));
    farm.want(json!({"ref": "v1"}));
    farm.at("remotes/app", "git tag -f v1 main");
    assert_eq!(clone(&farm), farm.id("remotes/app", "main"));
    farm.at(".", "git -C remotes/app tag -d v1; rm -rf ws");
    farm.seed("ensure --cache cache").run().exits(3).complains("v1 not found");
}

#[test]
fn a_damaged_mirror_is_replaced() {
    let farm = Farm::new();
    clone(&farm);
    for damage in [
        "touch refs/heads/main.lock",
        "rm -f objects/pack/*",
        "rm HEAD",
        "chmod u+w objects/pack/*; truncate -s 100 objects/pack/*.pack",
    ] {
        farm.at(
            ".",
            &format!(
                "git -C remotes/app commit -q --allow-empty -m more; cd cache/*.git; {damage}"
            ),
        );
        assert_eq!(clone(&farm), farm.id("remotes/app", "main"), "{damage}");
        farm.at("ws/app", "git fsck");
    }
}
