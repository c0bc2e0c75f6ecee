//! A plan made ready for one command on one runtime.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::limits::Enforcement;
use crate::plan::{Limits, Network, Plan};
use crate::view::{Layout, TMPDIR, View};

/// Has passed the policy and the driver's checks. It holds the values of variables, so it is never printed.
#[derive(Clone)]
pub struct Job {
    pub(crate) argv: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) layout: Layout,
    pub(crate) network: Network,
    pub(crate) limits: Limits,
    pub(crate) user: Option<u32>,
    pub(crate) enforcement: Enforcement,
    /// Set for a sandbox that may outlive its launcher, to be recovered.
    pub(crate) name: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
}

impl Job {
    pub(crate) fn new(plan: Plan, view: &View, layout: Layout, argv: Vec<OsString>) -> Self {
        let mut env = plan.env.resolve(std::env::vars_os(), |path| view.shows(path));
        if !view.has_hosts_root() {
            // The host's values mean nothing in another root, which has its own.
            let is_set = |name: &str| plan.env.set.contains_key(name);
            env.retain(|name, _| !["PATH", "SHELL"].iter().any(|own| name == own && !is_set(own)));
        }
        if plan.uses_base_tmpdir() {
            env.insert("TMPDIR".into(), TMPDIR.into());
        }
        let has_home = env
            .get(std::ffi::OsStr::new("HOME"))
            .is_some_and(|home| std::fs::canonicalize(home).is_ok_and(|real| real == view.home()));
        if !has_home
            && !plan.env.set.contains_key("HOME")
            && plan.env.pass.iter().any(|name| name == "HOME")
        {
            env.insert("HOME".into(), view.home().into());
        }
        Self {
            argv,
            cwd: plan.cwd,
            env,
            layout,
            network: plan.network,
            limits: plan.limits,
            user: plan.user,
            enforcement: Enforcement::default(),
            name: None,
            labels: BTreeMap::new(),
        }
    }

    /// Names the sandbox, so that [`crate::Runtime::recover`] can find it after a crash.
    #[must_use]
    pub fn named(self, name: String, labels: BTreeMap<String, String>) -> Self {
        Self { name: Some(name), labels, ..self }
    }

    /// The search path for a job that has none, where no image supplies one.
    pub(crate) fn default_path(&self) -> Option<&'static str> {
        let usual = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        (!self.env.contains_key(std::ffi::OsStr::new("PATH"))).then_some(usual)
    }

    /// The plan's limits, under the policy's ceilings.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }
}
