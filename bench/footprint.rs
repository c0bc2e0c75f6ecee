//! Memory, size, and many sandboxes at once.

use sb_tests::{TOOLS, World};
use serde_json::json;

use crate::fixture::{monorepo, patch_and_checks};
use crate::measure::{SLOW, median, time};
use crate::{seed, verify};

/// GNU time gives the largest of a tool and its children, so each figure is an upper bound.
pub fn memory(world: &World) {
    let peak = |work: &str, command: &str| {
        world.sh(&format!("{command}; /usr/bin/time -f %M -o peak {command}")).ok();
        let mebibytes = world.read("peak").trim().parse::<f64>().unwrap() / 1024.0;
        println!("| {work} | {mebibytes:.1} MiB |");
    };
    println!("\n| Work | Peak memory |\n|---|---|");
    let _server = seed::serve(world, 100);
    peak("`sb-seed ensure`, 100 repositories present", seed::ENSURE);
    peak("`sb-runtime exec -- true`", "sb-runtime exec -- true");
    patch_and_checks(world, &json!({"checks": [{"kind": "command", "argv": ["true"]}]}));
    peak("`sb-envelope run`, 10 packages", "sb-envelope run small/task packages/own -- true");
    peak("`sb-verify run`, one check", verify::RUN);
    let loud = json!({"kind": "command", "argv": ["sh", "-c", "yes | head -c 1073741824"]});
    world.write("checks.json", json!({"checks": [loud], "limits": {"output": "2g"}}).to_string());
    peak("`sb-verify run`, a check that prints 1 GiB", verify::RUN);
}

pub fn sizes(world: &World) {
    println!("\n| Binary | Size |\n|---|---|");
    for tool in TOOLS {
        println!(
            "| {tool} | {:.1} MiB |",
            world.tool(tool).metadata().unwrap().len() as f64 / f64::from(1 << 20)
        );
    }
}

pub fn many_at_once(world: &World) {
    let run = monorepo(world, "shared", 10, 1);
    world.write("many.sh", format!("seq 64 | xargs -P 64 -I N {run} -- true"));
    println!(
        "\n64 envelopes of 10 packages, started at once, have all ended after {}.",
        time(median(world, SLOW, "sh -e many.sh"))
    );
}
