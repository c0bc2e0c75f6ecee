//! Says which sandbox runtime a run gets and why, and runs a [`plan::Plan`] on it.

mod cli;
mod doctor;
mod driver;
mod exec_command;
pub mod grant;
mod job;
mod kernel;
mod limits;
mod network;
pub mod options;
pub mod plan;
mod policy;
pub mod profile;
mod runtime;
pub mod select;
mod session;
mod store;
mod supervise;
mod view;

pub use cli::{command, main, schemas};
pub use driver::builtin::steward::steward;
pub use driver::{Ending, Event, Exit, Sandbox, Streams, Whom, container};
pub use job::Job;
pub use limits::{Enforcement, Mechanism};
pub use runtime::Runtime;
pub use supervise::{Captured, Cut, Stdin, capture, exec};
pub use view::View;
