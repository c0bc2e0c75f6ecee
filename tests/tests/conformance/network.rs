//! What each network mode reaches, tried on a server of the test's own.

use std::net::TcpListener;
use std::process::{Child, Command};

use sb_tests::{Run, wait_until};
use serde_json::json;

use crate::subject::{Subject, Verdict};

/// A web server on the loopback of what the driver calls the host.
struct Server {
    child: Child,
    port: u16,
}

impl Server {
    fn start(it: &Subject) -> Self {
        let page = it.world.write("site/page", it.world.root().to_str().unwrap());
        let on_host = |program: &str| -> Command {
            it.engine.map_or_else(|| it.world.command(program), |engine| engine.in_network(program))
        };
        let spawn = || {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut httpd = on_host("setpriv");
            httpd
                .args(["--pdeathsig", "KILL", "busybox", "httpd", "-f", "-h"])
                .arg(page.parent().unwrap());
            Self { child: httpd.args(["-p", &format!("127.0.0.1:{port}")]).spawn().unwrap(), port }
        };
        let mut server = spawn();
        wait_until("the server answers", || {
            // Something else may have taken the port.
            if server.child.try_wait().unwrap().is_some() {
                server = spawn();
            }
            on_host("sh").args(["-c", &server.fetch()]).run().text() == it.world.read(&page)
        });
        server
    }

    fn fetch(&self) -> String {
        let request = r"printf 'GET /page HTTP/1.0\r\n\r\n'";
        format!("{request} | busybox nc 127.0.0.1 {} | tail -n 1 | grep .", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub fn network_none_has_only_its_own_loopback(it: &Subject) -> Verdict {
    let server = Server::start(it);
    let fetch = server.fetch();
    let own = format!("busybox httpd -h site -p 127.0.0.1:{} && {fetch}", server.port);
    let has_other = "tail -n +3 /proc/net/dev | grep -Ev '^ *(lo|sit0|tunl0|ip6tnl0):'";
    it.expect(&it.plan(&[]), &[(false, &fetch), (false, has_other), (true, &own)])
}

pub fn network_host_reaches_the_hosts_loopback(it: &Subject) -> Verdict {
    let server = Server::start(it);
    let mut command = it.shell(&it.plan(&[]), &["--network=host"], &server.fetch());
    assert_eq!(it.run(&mut command)?.ok().text(), it.world.read("site/page"));
    assert_eq!(it.report()["network"], "host");
    Ok(())
}

pub fn network_allow_has_only_the_proxy(it: &Subject) -> Verdict {
    let server = Server::start(it);
    let mut plan = it.plan(&[]);
    let allowed = format!("127.0.0.1:{}", server.port);
    plan["network"] = json!({"mode": "allow", "allowHosts": [allowed]});
    let by_proxy = format!("busybox wget -Y on -q -O - http://{allowed}/page");
    it.expect(&plan, &[(false, &server.fetch()), (true, &by_proxy)])
}
