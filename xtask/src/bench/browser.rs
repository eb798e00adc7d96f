//! The browser host, measured in Chromium by its package's `tests/speed.bench.ts`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Bench;
use super::table::{Row, Target};
use crate::browser;
use crate::process::Run;

const COMPILING: &str = "without the site's results";

pub fn rows(_: &Bench) -> Result<Vec<Row>> {
    browser::build_programs()?;
    browser::build()?;
    browser::in_browsers("bench")?.run_aloud()?;
    Ok(vec![
        Row::time(
            "A first visitor's build in the playground",
            time("first", "ours_ms")?,
            (COMPILING, time("first", "peer_ms")?),
            Target::AtMost(0.05),
        ),
        Row::size(
            "All that this visitor downloads, uncompressed",
            figure("first", "bytes")? as u64,
            1_500_000,
        ),
        Row::time(
            "The playground's build after a reload",
            time("reload", "ours_ms")?,
            (COMPILING, time("reload", "peer_ms")?),
            Target::AtMost(0.02),
        ),
        hit(10)?,
        hit(100)?,
        Row::size(
            "The browser package with its component, gzipped",
            figure("size", "bytes")? as u64,
            200_000,
        ),
    ])
}

fn hit(kilobytes: u32) -> Result<Row> {
    let name = format!("hit-{kilobytes}");
    Ok(Row::time(
        &format!("A {kilobytes} KB hit in a browser, among 1,000 entries"),
        time(&name, "ours_ms")?,
        ("a bare IndexedDB read", time(&name, "peer_ms")?),
        Target::AtMost(3.0),
    ))
}

fn time(name: &str, side: &str) -> Result<Duration> {
    Ok(Duration::from_secs_f64(figure(name, side)? / 1e3))
}

fn figure(name: &str, field: &str) -> Result<f64> {
    let path = browser::folder().join(format!("test-results/{name}.json"));
    let text = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice::<Value>(&text)?[field]
        .as_f64()
        .with_context(|| format!("{} has no {field}", path.display()))
}
