//! `--network private`, on a pretend host: namespaces of the test's own, which lead nowhere.

use sb_tests::{Ran, Run, User, World, has_programs};

use crate::runtimes;

/// The host is 192.0.2.2 behind a gateway that does not exist, and 198.51.100.1 plays the outside.
const HOST: &str = r#"
    ip link set lo up
    ip link add near type veth peer name far
    ip link set near up; ip link set far up
    ip address add 192.0.2.2/24 dev near
    ip address add 198.51.100.1/32 dev lo
    ip route add default via 192.0.2.1
    echo nameserver 127.0.0.53 > ../resolv.conf
    mount --bind ../resolv.conf /etc/resolv.conf
    mount -t tmpfs tun /dev/net; mknod -m 666 /dev/net/tun c 10 200
    mkfifo ../ready; python3 -c "$SERVERS" > ../ready & read -r _ < ../ready
    exec="setpriv --reuid $1 --regid $2 --clear-groups sb-runtime exec --runtime $3"
    pastas() { grep -sE '^[0-9]+ \((pasta|passt)[^)]*\) [^Z]' /proc/[0-9]*/stat | wc -l; }
"#;

/// A name server on the host's loopback that knows one address, and a web server on every address.
const SERVERS: &str = r#"
import socket, threading
web, dns = socket.create_server(("", 8000)), socket.socket(type=socket.SOCK_DGRAM)
dns.bind(("127.0.0.53", 53))
def serve():
    while True:
        with web.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\nhello\n")
threading.Thread(target=serve).start()
print(flush=True)
while True:
    query, client = dns.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    is_a = question[-3] == 1
    answer = bytes.fromhex("c00c 0001 0001 00000001 0004 c6336401") * is_a
    dns.sendto(query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_a, 0, 0, 0, 0]) + question + answer, client)
"#;

/// Runs `script` as root on the pretend host. `$exec` starts a sandbox, as each user on each runtime.
fn on_pretend_host(
    runtimes: impl Iterator<Item = &'static str>,
    script: &str,
    check: impl Fn(Ran),
) {
    let Some(root) = User::root().filter(|_| has_programs(&["pasta", "ip", "python3"])) else {
        return;
    };
    for runtime in runtimes {
        for user in [User::ordinary(), root.clone()] {
            println!("on {runtime} as {}", user.name);
            let ids = [user.uid.to_string(), user.gid.to_string()];
            let mut world = World::of(user);
            world.user = root.clone();
            let mut command = world.command("unshare");
            // Everything ends with the process namespace.
            command.args(["--net", "--pid", "--kill-child", "--mount-proc", "sh", "-ec"]);
            command.args([&format!("{HOST}{script}"), "sh"]).args(ids).arg(runtime);
            check(command.env("SERVERS", SERVERS).run());
        }
    }
}

fn with_runsc() -> impl Iterator<Item = &'static str> {
    runtimes().chain(has_programs(&["runsc"]).then_some("runsc"))
}

#[test]
fn the_outside_is_reached_by_name_and_the_hosts_loopback_is_not() {
    let script = r#"
        $exec --network host -- curl -sS 127.0.0.1:8000
        $exec --network private -- sh -c '
            curl -sS outside.test:8000
            for way in 127.0.0.1 192.0.2.1 192.0.2.2 169.254.1.53; do
                curl -s -m 1 $way:8000 || echo closed &
            done; wait'
        pastas"#;
    on_pretend_host(with_runsc(), script, |ran| {
        assert_eq!(ran.ok().text(), "hello\nhello\nclosed\nclosed\nclosed\nclosed\n0");
    });
}

#[test]
fn pasta_dies_with_a_killed_launcher() {
    let script = r#"
        mkfifo ../started
        $exec --network bridge -- sh -c 'echo; exec sleep 600' > ../started &
        read -r _ < ../started
        pastas
        kill -KILL $!
        for _ in $(seq 600); do [ "$(pastas)" = 0 ] && break; sleep 0.1; done
        pastas"#;
    on_pretend_host(with_runsc(), script, |ran| assert_eq!(ran.ok().text(), "1\n0"));
}

#[test]
fn a_host_on_which_pasta_cannot_work_is_a_refusal_with_its_remedy() {
    let script = r#"
        mv /dev/net/tun /dev/net/away
        $exec --network private -- echo ran || echo $?
        mv /dev/net/away /dev/net/tun
        mkdir ../broken
        printf '#!/bin/sh\necho no route >&2; sleep 600 & exit 1' > ../broken/pasta
        chmod +x ../broken/pasta
        PATH=${PWD%/*}/broken:$PATH $exec --network private -- echo ran || echo $?"#;
    on_pretend_host(runtimes(), script, |ran| {
        let ran = ran.ok().complains("chmod 666 /dev/net/tun").complains("pasta failed: no route");
        assert_eq!(ran.text(), "125\n125");
    });
}

#[test]
fn under_allow_a_name_with_a_public_address_needs_only_its_rule() {
    let script = r#"
        mount -t tmpfs run /run
        $exec --allow-host '*.outside.test:8000' -- sh -c '
            curl -s api.outside.test:8000; curl -s outside.test:8000
            curl -s --noproxy "*" 198.51.100.1:8000 || echo no route'"#;
    on_pretend_host(runtimes(), script, |ran| {
        ran.ok().prints("hello\nsb proxy: outside.test:8000 is not allowed").prints("no route");
    });
}
