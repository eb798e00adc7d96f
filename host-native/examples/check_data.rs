//! Parses and checksums every CSV file in a folder, and on later runs only those that changed.
//!
//! ```sh
//! cargo run -p autocache-lib --example check_data -- FOLDER
//! ```

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use autocache::{Digest, VerificationCache};
use serde::{Deserialize, Serialize};

/// Change it whenever `check` would answer differently.
const IDENTITY: &str = "check_data 1";

/// The whole result is remembered, a file's faults included.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Checked {
    digest: Digest,
    rows: Result<usize, String>,
}

fn check(bytes: &[u8]) -> Checked {
    let rows = csv::Reader::from_reader(bytes)
        .into_records()
        .try_fold(0, |rows, record| record.map(|_| rows + 1));
    Checked {
        digest: Digest::of(bytes),
        rows: rows.map_err(|error| error.to_string()),
    }
}

fn main() -> Result<()> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .context("usage: check_data FOLDER")?,
    );
    // The folder is listed every time: nothing that is remembered could know of a new file.
    let mut names = Vec::new();
    for entry in folder
        .read_dir()
        .with_context(|| format!("cannot list {}", folder.display()))?
    {
        names.extend(
            Some(entry?.file_name().to_string_lossy().into_owned())
                .filter(|name| name.ends_with(".csv")),
        );
    }
    names.sort();

    let mut read = 0;
    let results =
        VerificationCache::new(".checked").verify(&folder, IDENTITY, &names, |name, sources| {
            read += 1;
            sources
                .read(name)
                .map(|bytes| check(&bytes))
                .with_context(|| format!("cannot read {name}"))
        })?;
    for (name, Checked { digest, rows }) in names.iter().zip(&results) {
        println!(
            "{digest:.12}  {name}: {}",
            rows.clone()
                .map_or_else(|fault| fault, |rows| format!("{rows} rows"))
        );
    }
    println!("{read} of {} files were read", names.len());
    ensure!(
        results.iter().all(|result| result.rows.is_ok()),
        "some files are malformed"
    );
    Ok(())
}
