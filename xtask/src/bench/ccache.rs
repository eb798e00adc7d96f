//! ccache's counters. Each function takes a command that runs ccache on the cache in question.

use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;

pub fn zero_counters(mut ccache: Command) -> Result<()> {
    ccache.arg("--zero-stats").read().map(drop)
}

pub fn counters<const N: usize>(mut ccache: Command, names: [&str; N]) -> Result<[u64; N]> {
    let printed = ccache.arg("--print-stats").read()?;
    let mut values = [0; N];
    for (value, name) in values.iter_mut().zip(names) {
        *value = (printed.lines())
            .find_map(|line| line.strip_prefix(name)?.strip_prefix('\t')?.parse().ok())
            .with_context(|| format!("ccache has no counter {name}"))?;
    }
    Ok(values)
}
