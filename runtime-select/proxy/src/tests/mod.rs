//! The proxy as a whole, against clients and servers of the tests' own on loopback.

mod messages;
mod sockets;

use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
