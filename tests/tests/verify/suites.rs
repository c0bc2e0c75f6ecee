//! Real test runners get the right verdict: a failure before the fix, and a pass after it.

use std::path::Path;

use sb_tests::{Run, World, has_programs};
use serde_json::{Value, json};

use crate::project::{Project, evidence, installed, preview, with};

const NODE_TEST: &str = r#"cat > sum.test.js <<'END'
const sum = require('./sum');
require('node:test')('adds', () => require('node:assert').equal(sum(2, 3), 5));
END"#;

fn node_check(path: &str) -> Value {
    json!({"kind": "node-test-file", "path": path})
}

#[test]
fn node_tests_must_run_pass_and_fail_on_the_base() {
    if !has_programs(&["node"]) {
        return;
    }
    let world = World::new();
    let project = Project::new(&world, "echo 'module.exports = (a, b) => a - b' > sum.js");
    project.check(with(node_check("sum.test.js"), "failsOnBase", true));
    let fix = "sed -i 's/a - b/a + b/' sum.js";
    let test = |body: &str| {
        format!("{fix}; echo \"const t = require('node:test'); {body}\" > sum.test.js")
    };
    for (change, verdict) in [
        (NODE_TEST.to_owned(), "exit"),
        (format!("echo 'process.exit(0)' > sum.js; {NODE_TEST}"), "no-tests"),
        (test("console.log('ok 1 - forged')"), "no-tests"),
        (test("t.describe('s', () => { t.it.skip('a', () => {}); t.it.todo('b') })"), "no-tests"),
        (test("t('says nothing of the fix', () => {})"), "passes-on-base"),
    ] {
        project.change(&change).gives(verdict);
    }
    let found = project.change(&format!("{fix}; {NODE_TEST}")).gives("passed");
    assert_eq!(found["checks"][0]["onBase"]["outcome"], "failed");
    let defaults = json!({"timeoutMs": 60_000, "memoryBytes": 512 << 20, "pids": 64, "cpus": 1.0,
        "tmpBytes": 64 << 20, "outputBytes": 64 << 10});
    assert_eq!(found["checks"][0]["limits"], defaults);

    for name in ["a #b é.js", "-a.js", "[id].test.js"] {
        project.check(node_check(name));
        project.change(&format!("{fix}; {NODE_TEST}\nmv -- sum.test.js '{name}'")).gives("passed");
        project.change(&format!("echo > './{name}'")).gives("no-tests");
    }
    let start = "require('fs').copyFileSync('/bin/true', '/tmp/x'); require('child_process').execFileSync('/tmp/x')";
    project.change(&test(&format!("t('x', () => {{ {start} }})"))).check(node_check("sum.test.js"));
    let output = project.gives("exit")["checks"][0]["outputFile"].clone();
    assert!(world.read(output.as_str().unwrap()).contains("spawnSync /tmp/x EACCES"));
}

#[test]
fn vitest_runs_from_borrowed_node_modules() {
    let Some(vitest) = installed("vitest").filter(|_| has_programs(&["node"])) else { return };
    let world = World::new();
    let project = Project::new(
        &world,
        r#"echo node_modules > .gitignore; echo '{"type": "module"}' > package.json
        echo 'export default { test: {} }' > vitest.config.ts
        echo 'export const sum = (a: number, b: number) => a - b' > sum.ts
        echo 'import { expect, test } from "vitest"; import { sum } from "./sum"
              test("adds", () => expect(sum(2, 3)).toBe(5))' > sum.test.ts"#,
    );
    world.shell("cp -a \"$1/node_modules\" repo").arg(vitest).run().ok();
    let check = json!({"kind": "command", "argv": ["node_modules/.bin/vitest", "run"],
        "env": {"NO_COLOR": "1"}, "mustPrint": "Tests +[1-9]\\d* passed"});
    project.checks(json!({"checks": [check], "borrow": ["node_modules"]}));
    let installation = || world.sh("ls -A repo/node_modules").stdout;
    let before = installation();
    assert!(
        preview(&project.change("sed -i 's/a - b/a * b/' sum.ts").gives("exit"), 0)
            .contains("1 failed")
    );
    project.change("sed -i 's/a - b/a + b/' sum.ts").gives("passed");
    assert_eq!(installation(), before);
}

#[test]
fn cargo_builds_and_tests_with_the_callers_toolchain() {
    let world = World::new();
    let project = Project::new(
        &world,
        r#"mkdir -p crates/a/src; cd crates/a
        printf '[package]\nname = "a"\nedition = "2021"\n[workspace]\n' > Cargo.toml
        echo 'pub fn sum(a: i8, b: i8) -> i8 { a - b }
              #[test] fn adds() { assert_eq!(sum(2, 3), 5) }' > src/lib.rs; cd ../.."#,
    );
    let check = json!({"kind": "command", "argv": ["cargo", "test", "--offline", "--lib"], "cwd": "crates/a",
        "tree": "throwaway", "mustPrint": "test result: ok\\. [1-9]"});
    project.checks(json!({"checks": [check], "profiles": ["cargo"]}));
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let after = |edit: &str| {
        project.change(&format!("sed -i '{edit}' crates/a/src/lib.rs"));
        world
            .shell("PATH=$1:$PATH sb-verify run --checks checks.json patch.json")
            .arg(toolchain)
            .run()
    };
    assert!(preview(&evidence(after("s/a - b/a * b/"), "exit"), 0).contains("1 failed"));
    evidence(after("/test/d"), "no-tests");
    evidence(after("s/a - b/a + b/"), "passed");
}

#[test]
fn pytest_runs_from_a_venv_on_the_path_or_a_borrowed_one() {
    let Some(venv) = installed("venv") else { return };
    let world = World::new();
    let project = Project::new(
        &world,
        r"echo .venv > .gitignore; echo 'def add(a, b): return a - b' > calc.py
        printf 'from calc import add\ndef test_adds(): assert add(2, 3) == 5\n' > test_calc.py",
    );
    world.shell("cp -a \"$1\" repo/.venv").arg(&venv).run().ok();
    let check =
        |argv: &[&str]| json!([{"kind": "command", "argv": argv, "mustPrint": "[1-9]\\d* passed"}]);
    for checks in [
        json!({"checks": check(&["pytest", "-q"]), "profiles": ["python"]}),
        json!({"checks": check(&[".venv/bin/python", "-m", "pytest", "-q"]), "borrow": [".venv"]}),
    ] {
        let after = |operator: &str| {
            project.checks(checks.clone()).change(&format!("sed -i 's/-/{operator}/' calc.py"));
            world
                .shell("PATH=$1/bin:$PATH sb-verify run --checks checks.json patch.json")
                .arg(&venv)
                .run()
        };
        assert!(preview(&evidence(after("*"), "exit"), 0).contains("1 failed"));
        evidence(after("+"), "passed");
    }
}
