//! HTTPS with a CA of the caller's, on the host and from inside a sandbox.

use sb_tests::Run;
use sb_tests::git_server::Site;
use serde_json::json;

use crate::farm::{Farm, states};
use crate::server::{Identity, Server};

/// Serves the remotes over TLS, names that in the manifest, and puts the CA in `~/ca.pem`.
fn serve(farm: &Farm) -> Server {
    let (identity, site) = (Identity::loopback(farm), Site::new(farm.path("remotes")));
    std::fs::copy(&identity.authority, farm.home().join("ca.pem")).unwrap();
    let server = Server::raw(Some(&identity), move |stream| drop(site.serve(stream)));
    farm.want(json!({"url": format!("https://{}/app", server.host)}));
    server
}

#[test]
fn the_callers_ca_applies_and_an_unknown_one_is_not_retried() {
    let farm = Farm::new();
    let _server = serve(&farm);
    let refused = farm.ensure().exits(3).complains("GIT_SSL_CAINFO");
    assert!(!refused.stderr.contains("trying again"), "{refused:?}");
    for setup in ["export GIT_SSL_CAINFO=~/ca.pem", "git config --global http.sslCAInfo '~/ca.pem'"]
    {
        let ran = farm.sh(&format!("rm -rf ws; {setup}; sb-seed ensure seed.json --root ws"));
        assert_eq!(states(ran.ok()), ["cloned"]);
    }
}

#[test]
fn it_works_in_a_sandbox_whose_only_way_out_is_the_proxy() {
    let farm = Farm::new();
    let (secure, plain) = (serve(&farm).host, farm.server.address().to_string());
    farm.want(json!([{"url": format!("https://{secure}/app")}, {"name": "b", "url": farm.server.url("app")}]));
    let script = "cp ~/ca.pem .; sb-runtime exec --runtime builtin --write . --env GIT_SSL_CAINFO=$PWD/ca.pem \
        $1 -- $(command -v sb-seed) ensure $PWD/seed.json --root $PWD/ws";
    let ensure = |flags: String| farm.shell(script).arg(flags).run();
    let refused = ensure(format!("--allow-host {plain}")).exits(3).complains("proxy");
    assert!(!refused.stderr.contains("trying again"), "{refused:?}");
    assert_eq!(states(ensure(format!("--allow-host {secure}")).ok()), ["cloned", "present"]);
    assert_eq!(states(farm.seed("status").run().ok()), ["present", "present"]);
}
