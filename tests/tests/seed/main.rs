//! sb-seed against real git, and a real HTTP server on loopback.

mod cache;
mod cloning;
mod crashes;
mod drift;
mod farm;
mod import;
mod manifest;
mod model;
mod network;
mod submodules;
mod untrusted;
