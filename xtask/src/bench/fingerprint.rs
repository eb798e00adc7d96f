//! What a fingerprint costs beyond hashing its source.

use anyhow::Result;

use super::table::{Row, Target};
use super::{Bench, probe};

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let (ours, peer) = probe::pair(probe::command(bench)?.arg("fingerprint"))?;
    Ok(vec![Row::time(
        "A fingerprint of 100 KB with 10 dependencies",
        ours,
        ("BLAKE3 alone", peer),
        Target::AtMost(1.3),
    )])
}
