//! Times two pieces of work in turn.

use std::time::Instant;

use anyhow::Result;

/// Calls `ours` and `peer` alternately with the round's number, and prints the median time of each as JSON.
pub fn pair(
    rounds: usize,
    mut ours: impl FnMut(usize) -> Result<()>,
    mut peer: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let mut times: [Vec<u128>; 2] = Default::default();
    for round in 0..rounds {
        let sides: [&mut dyn FnMut(usize) -> Result<()>; 2] = [&mut ours, &mut peer];
        for (side, times) in sides.into_iter().zip(&mut times) {
            let started = Instant::now();
            side(round)?;
            times.push(started.elapsed().as_nanos());
        }
    }
    let [ours, peer] = times.map(|mut times| *times.select_nth_unstable(rounds / 2).1 as u64);
    println!(
        "{}",
        serde_json::json!({ "ours_ns": ours, "peer_ns": peer })
    );
    Ok(())
}

/// Bytes that differ for each `seed`.
pub fn content(seed: usize, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new()
        .update(&seed.to_le_bytes())
        .finalize_xof()
        .fill(&mut bytes);
    bytes
}
