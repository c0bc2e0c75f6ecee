//! Which runtime a run gets, and why.

mod options;

pub use options::SelectOptions;
