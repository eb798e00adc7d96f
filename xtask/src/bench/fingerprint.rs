//! What a fingerprint costs beyond hashing its source.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::table::{Row, Target};
use super::{Bench, probe};
use crate::process::Run;

pub fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let times: Value = serde_json::from_str(&probe::command(bench)?.arg("fingerprint").read()?)?;
    let time = |name: &str| -> Result<Duration> {
        let nanoseconds = times[name]
            .as_f64()
            .with_context(|| format!("the probe gave no {name}"))?;
        Ok(Duration::try_from_secs_f64(nanoseconds / 1e9)?)
    };
    Ok(vec![Row::time(
        "A fingerprint of 100 KB with 10 dependencies",
        time("ours_ns")?,
        ("BLAKE3 alone", time("peer_ns")?),
        Target::AtMost(1.3),
    )])
}
