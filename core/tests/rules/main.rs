//! The rules of `core`, against files in memory and a clock that the tests set.

mod candidates;
mod explain;
mod fences;
mod gc;
mod inputs;
mod keys;
mod limits;
mod locations;
mod memory;
mod trace;
mod verification;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
