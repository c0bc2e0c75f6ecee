//! Says which sandbox runtime a run gets and why, and runs a [`plan::Plan`] on it.

pub mod grant;
pub mod options;
pub mod plan;
mod policy;
pub mod profile;
pub mod select;
mod store;
