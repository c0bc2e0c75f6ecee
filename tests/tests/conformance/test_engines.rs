//! The engines that the other tests rely on.

use sb_tests::engine::{Engine, Kind, Registry};

#[test]
fn each_engine_pulls_from_its_registry_and_runs_the_image() {
    for engine in Kind::ALL.into_iter().filter_map(Engine::private) {
        let Some(registry) = Registry::start(&engine) else { return };
        let tag = registry.push(engine.busybox_image(), "tools:1");
        engine.cli(["rmi", "--force", engine.busybox_image()]).ok();
        let run = ["run", "--rm", "--network=none", &tag, "expr", "6", "*", "7"];
        assert_eq!(engine.cli(run).ok().text(), "42");
    }
}
