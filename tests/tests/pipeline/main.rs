//! The four tools together, and the conventions that they share.

mod conventions;
mod main_job;
