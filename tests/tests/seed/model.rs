//! Random sequences of manifest edits and local git work, against the drift table as plain git
//! answers it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sb_tests::Run;
use serde_json::json;

use crate::farm::{Farm, states};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Want {
    Default,
    Ref(&'static str),
    /// The commit that this names on the remote.
    Pin(&'static str),
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Edit(Want),
    /// A script in the clone. It may fail, as people's commands do.
    Work(&'static str),
    LoseMarker,
    RemoveClone,
}

const WANTS: [Want; 6] = [
    Want::Default,
    Want::Ref("main"),
    Want::Ref("side"),
    Want::Ref("v1"),
    Want::Pin("v1"),
    Want::Pin("side"),
];
const WORK: [&str; 12] = [
    "echo more >> file; git commit -qam more",
    "echo more >> notes; git add notes; git commit -qm notes",
    "echo draft >> file; echo mine > untracked",
    "git commit -q --amend -m amended",
    "git reset -q --hard HEAD~",
    "git checkout -qf v1",
    "git checkout -qf origin/main",
    "git fetch -q --tags origin '+refs/heads/*:refs/remotes/origin/*'; git checkout -qf origin/side",
    "git -C ../../remotes/app commit -q --allow-empty -m on; git pull -q --ff-only origin main",
    "git checkout -q --orphan fresh",
    "git gc -q",
    "git remote rename origin old || git remote rename old origin",
];

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => select(&WANTS[..]).prop_map(Step::Edit),
        10 => select(&WORK[..]).prop_map(Step::Work),
        1 => Just(Step::LoseMarker),
        2 => Just(Step::RemoveClone),
    ]
}

struct Model {
    farm: Farm,
    want: Want,
    record: Option<(Want, String)>,
}

impl Model {
    fn apply(&mut self, step: Step) {
        let farm = &self.farm;
        match step {
            Step::Edit(want) => {
                self.want = want;
                farm.want(match want {
                    Want::Default => json!({"depth": 9}),
                    Want::Ref(name) => json!({"ref": name, "depth": 9}),
                    Want::Pin(name) => json!({"commit": farm.id("remotes/app", name)}),
                });
            }
            Step::Work(script) => drop(farm.sh(&format!("cd ws/app; {script}"))),
            Step::LoseMarker => {
                farm.at(".", "rm -rf ws/.sb");
                self.record = None;
            }
            Step::RemoveClone => drop(farm.at(".", "rm -rf ws/app")),
        }
    }

    fn git(&self, words: &str) -> Option<String> {
        let ran = self.farm.sh(&format!("git -C ws/app {words}"));
        (ran.code == 0).then(|| ran.text().to_owned())
    }

    fn commit(&self, name: &str) -> Option<String> {
        self.git(&format!("rev-parse --verify '{name}^{{commit}}'"))
    }

    /// What `ensure` must say, noting what it must record.
    fn predict(&mut self) -> &'static str {
        if !self.farm.path("ws/app").exists() {
            let (Want::Ref(name) | Want::Pin(name)) = self.want else {
                self.record = Some((self.want, self.farm.id("remotes/app", "HEAD")));
                return "cloned";
            };
            self.record = Some((self.want, self.farm.id("remotes/app", name)));
            return "cloned";
        }
        if self.git("config remote.origin.url") != Some(self.farm.server.url("app")) {
            return "origin";
        }
        if let Some((_, held)) = self.record.as_ref().filter(|(from, _)| *from == self.want) {
            let builds_on = self.git(&format!("merge-base --is-ancestor {held} HEAD"));
            return builds_on.map_or("history", |_| "present");
        }
        let (tip, reason) = match self.want {
            Want::Pin(name) => (Some(self.farm.id("remotes/app", name)), "pin"),
            Want::Default => (self.commit("origin/HEAD"), "ref"),
            Want::Ref(name) => (
                self.commit(&format!("origin/{name}"))
                    .or_else(|| self.commit(&format!("tags/{name}"))),
                "ref",
            ),
        };
        let Some(held) = tip.filter(|tip| self.commit("HEAD").as_ref() == Some(tip)) else {
            return reason;
        };
        self.record = Some((self.want, held));
        "present"
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 30, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]
    #[test]
    fn every_sequence_agrees_with_the_table_and_changes_no_file(
        first in select(&WANTS[..]),
        steps in prop::collection::vec(step(), 8..14),
    ) {
        let mut model = Model { farm: Farm::new(), want: first, record: None };
        model.farm.at("remotes/app", "git branch side $(git commit-tree -p v1^{} -m side v1^{tree})");
        for step in [Step::Edit(first)].into_iter().chain(steps) {
            model.apply(step);
            let (expected, before) = (model.predict(), model.farm.snapshot("ws/app"));
            let found = states(model.farm.seed("ensure --on-drift report").run().ok());
            prop_assert_eq!(found, [expected], "after {:?}", step);
            prop_assert!(expected == "cloned" || before == model.farm.snapshot("ws/app"));
        }
    }
}
