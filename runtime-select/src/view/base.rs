//! What every sandbox starts from: the system read-only, and nothing of anyone's home or session.

use std::path::{Path, PathBuf};

use sb_shared::{cli, path, store};

use crate::grant::Chain;
use crate::plan::{Mount, MountKind, Plan};

/// `TMPDIR`, where a plan sets no other.
pub(crate) const TMPDIR: &str = "/tmp/work";

/// The home of a caller who has none that could be emptied.
const SPARE_HOME: &str = "/tmp/home";

/// Never a home, though some accounts name them as theirs.
const SYSTEM: [&str; 13] = [
    "/",
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/opt",
    "/proc",
    "/sbin",
    "/sys",
    "/usr",
    "/usr/bin",
    "/usr/sbin",
    "/var",
];

/// Files that name resolution, certificates and the system's programs need, and that may lead into `/run`.
const NEEDED: [&str; 7] = [
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/localtime",
    "/run/current-system",
    "/run/opengl-driver",
    "/run/host/usr",
];

/// What a sandbox has at `/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Host,
    /// An unpacked root, by its real path.
    Directory(PathBuf),
    /// An engine's image, which cannot be examined from here.
    Image,
}

/// The facts that the base depends on. All paths are real.
#[derive(Clone, Debug, Default)]
pub(super) struct Host {
    pub(super) home: PathBuf,
    /// Links by which `HOME` leads to `home`.
    pub(super) home_links: Vec<Mount>,
    pub(super) temporary: Vec<PathBuf>,
    pub(super) other_homes: Vec<PathBuf>,
    pub(super) run_dirs: Vec<PathBuf>,
    pub(super) needed: Vec<Mount>,
    pub(super) state_dir: Option<PathBuf>,
    pub(super) cache_dir: Option<PathBuf>,
}

impl Host {
    pub(super) fn read() -> Self {
        let named_home = store::home_dir();
        let home = named_home.as_deref().map(path::real).filter(|home| can_be_emptied(home));
        let home_chain = named_home.and_then(|home| Chain::follow(&home).ok().flatten());
        let runtime_dir = cli::variable("XDG_RUNTIME_DIR").map(PathBuf::from);
        let run_dirs =
            directories(["/run".into(), "/var/run".into()].into_iter().chain(runtime_dir));
        Self {
            home: home.unwrap_or_else(|| SPARE_HOME.into()),
            home_links: home_chain
                .map(|chain| chain.link_mounts("the way to the home"))
                .unwrap_or_default(),
            temporary: ["/tmp", "/var/tmp"].iter().map(|dir| path::real(Path::new(dir))).collect(),
            other_homes: directories(
                ["/home".into(), "/root".into()].into_iter().chain(account_homes()),
            ),
            needed: needed_from(&run_dirs),
            run_dirs,
            state_dir: store::state_dir().ok().as_deref().map(path::real),
            cache_dir: store::cache_dir().ok().as_deref().map(path::real),
        }
    }

    /// The base's mounts. Of two at one path, the later one counts.
    pub(super) fn base(&self, root: &Root, plan: &Plan) -> Vec<Mount> {
        let each = |kind: MountKind, paths: &[PathBuf], why: &str| -> Vec<Mount> {
            paths.iter().map(|path| Mount::new(kind, path, why)).collect()
        };
        let system = Mount::new(MountKind::Read, "/", "the system");
        let mut mounts = vec![
            match root {
                Root::Directory(dir) => system.with_source(dir),
                Root::Host | Root::Image => system,
            },
            Mount::new(MountKind::Read, "/proc", "the sandbox's own processes"),
            Mount::new(MountKind::Read, "/dev", "a few harmless devices"),
        ];
        let temporary = "private temporary files";
        if *root == Root::Host {
            mounts.extend(each(MountKind::Hide, &self.other_homes, "other users' homes"));
            mounts.extend(each(MountKind::Hide, &self.run_dirs, "the host's sockets and sessions"));
            mounts.extend(self.needed.iter().chain(&self.home_links).cloned());
            mounts.extend(each(MountKind::Scratch, &self.temporary, temporary));
        } else {
            mounts.extend(each(MountKind::Scratch, &["/tmp".into(), "/var/tmp".into()], temporary));
        }
        mounts.push(Mount::new(MountKind::Scratch, "/dev/shm", temporary));
        if plan.uses_base_tmpdir() {
            mounts.push(Mount::new(MountKind::Scratch, TMPDIR, temporary));
        }
        mounts.push(Mount::new(MountKind::Scratch, &self.home, "an empty, private home"));
        mounts
    }
}

fn can_be_emptied(dir: &Path) -> bool {
    dir.is_absolute()
        && !SYSTEM.iter().any(|system| dir == Path::new(system))
        && !dir.starts_with("/proc")
        && (!dir.exists() || dir.is_dir())
}

/// The real paths of those that are directories. One that cannot be examined cannot be entered either.
fn directories(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let real = paths.filter(|path| path.is_absolute()).filter_map(|path| path.canonicalize().ok());
    real.filter(|dir| can_be_emptied(dir)).collect()
}

/// The homes of root and of people, wherever they lie; not those of services.
fn account_homes() -> Vec<PathBuf> {
    let accounts = std::fs::read("/etc/passwd").unwrap_or_default();
    let home_of = |line: &str| {
        let mut fields = line.split(':');
        let uid: u32 = fields.nth(2)?.parse().ok()?;
        let home = PathBuf::from(fields.nth(2)?);
        // A link in /home may lead to a home on another disk.
        let is_covered = home.parent() == Some(Path::new("/home")) && !home.is_symlink();
        ((uid == 0 || uid >= 1000) && uid != 65_534 && !is_covered).then_some(home)
    };
    String::from_utf8_lossy(&accounts).lines().filter_map(home_of).collect()
}

fn needed_from(run_dirs: &[PathBuf]) -> Vec<Mount> {
    let chains = NEEDED.iter().filter_map(|file| Chain::follow(Path::new(file)).ok().flatten());
    chains
        .flat_map(|chain| {
            chain.mounts(MountKind::Read, "needed by name resolution or the system's programs")
        })
        .filter(|mount| run_dirs.iter().any(|dir| mount.path.starts_with(dir)))
        .collect()
}
