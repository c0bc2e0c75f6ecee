//! Whether a runtime suits the platform, and the settings named beside it.

use super::host::{Host, Platform};
use super::problem::Problem;
use super::request::Request;
use super::{RuntimeName, piece};
use crate::plan::NetworkMode;

/// Why there is no default, if there is none. No file is looked at.
pub(super) fn no_default(host: &dyn Host, require_named: bool) -> Option<Problem> {
    let (id, message) = match (host.platform(), host.architecture()) {
        _ if require_named => ("require-named", "--require-named forbids a default"),
        (Platform::Linux, _) | (Platform::Macos, "aarch64") => return None,
        (Platform::Macos, _) => ("platform", "macOS has a default on Apple silicon alone"),
        (Platform::Other, _) => ("platform", "this platform has no default"),
    };
    let names = match host.platform() {
        Platform::Linux => "builtin, bwrap, runsc, docker or podman",
        _ => "docker or podman",
    };
    Some(Problem::new(id, message, format!("pass --runtime, or set SB_RUNTIME, to {names}")))
}

pub(super) fn not_installed(runtime: RuntimeName) -> Problem {
    let package = match runtime {
        RuntimeName::Bwrap => "bubblewrap",
        RuntimeName::Docker => "docker.io",
        other => other.as_str(),
    };
    let remedy = format!("install the package {package}, or name the program with --binary");
    let problem = Problem::new("binary", format!("{runtime} is not on PATH"), remedy);
    Problem { state: Some("missing"), ..problem }
}

/// A setting that a runtime would have to ignore is an obstacle: its caller is counting on it.
pub(super) fn obstacles(host: &dyn Host, runtime: RuntimeName, request: &Request) -> Vec<Problem> {
    let uses_namespaces = matches!(runtime, RuntimeName::Builtin | RuntimeName::Bwrap);
    let has_rootfs = request.rootfs.as_ref().is_some_and(|it| !it.value.as_os_str().is_empty());
    let network = request.network.as_ref().map(|network| network.value);
    let rules = [
        (
            uses_namespaces && host.platform() != Platform::Linux,
            "platform",
            "needs Linux",
            "use --runtime docker or podman",
        ),
        (
            runtime == RuntimeName::Builtin && request.binary.is_some(),
            "binary",
            "has no program, but one is named",
            "name that program's runtime with --runtime, or drop --binary and SB_RUNTIME_BINARY",
        ),
        (
            !runtime.is_engine() && request.image.is_some(),
            "image",
            "cannot run an image",
            "use --runtime docker or podman, or drop --image and SB_IMAGE",
        ),
        (
            runtime.is_engine() && has_rootfs,
            "rootfs",
            "takes an image, not a rootfs",
            "use --image, and drop --rootfs and SB_ROOTFS",
        ),
        (
            !uses_namespaces && network == Some(NetworkMode::Allow),
            "network",
            "has no network mode allow",
            "use --runtime builtin or bwrap, or another --network",
        ),
        (
            !runtime.is_engine()
                && host.platform() == Platform::Linux
                && network == Some(NetworkMode::Private)
                && piece::on_path(host, "pasta").is_none(),
            "pasta",
            "needs pasta for the network mode private, and pasta is not on PATH",
            "install the package passt, or use --network none, allow or host, which need no pasta",
        ),
    ];
    let broken = rules.into_iter().filter(|(broken, ..)| *broken);
    broken
        .map(|(_, id, why, remedy)| Problem::new(id, format!("{runtime} {why}"), remedy))
        .collect()
}
