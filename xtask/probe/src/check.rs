//! One check of a tree whose entries have three files each.

use std::path::Path;

use anyhow::{Result, bail};
use autocache::{Digest, Sources, VerificationCache};
use serde_json::Value;

fn files(entry: usize) -> [String; 3] {
    ["meta", "index", "data"].map(|part| format!("{}/{entry}.{part}.json", entry / 100))
}

/// Writes files of about 100 bytes, 500 bytes and 4 KB for each entry.
pub fn lay_out(root: &Path, entries: usize) -> Result<()> {
    for entry in 0..entries {
        std::fs::create_dir_all(root.join((entry / 100).to_string()))?;
        for (file, numbers) in files(entry).iter().zip([16, 80, 650]) {
            std::fs::write(
                root.join(file),
                serde_json::to_vec(&(entry..entry + numbers).collect::<Vec<_>>())?,
            )?;
        }
    }
    Ok(())
}

/// Parses and checksums an entry's files.
fn deep(entry: &str, sources: &mut Sources) -> Result<(usize, Digest)> {
    let (mut values, mut all) = (0, Vec::new());
    for file in files(entry.parse()?) {
        let bytes = sources.read(file)?;
        values += serde_json::from_slice::<Vec<Value>>(&bytes)?.len();
        all.extend(bytes);
    }
    Ok((values, Digest::of(all)))
}

/// Prints how many entries were checked deeply.
pub fn check(how: &str, root: &Path, entries: usize) -> Result<()> {
    let cache = match how {
        "cached" => VerificationCache::new(".checked"),
        "deep" => VerificationCache::new(".checked").without_fences(),
        "stat" => {
            std::env::set_current_dir(root)?;
            return Ok((0..entries)
                .flat_map(files)
                .try_for_each(|file| std::fs::metadata(file).map(drop))?);
        }
        _ => bail!("there is no check called {how}"),
    };
    let mut checked = 0;
    cache.verify(
        root,
        "bench",
        (0..entries).map(|entry| entry.to_string()),
        |entry, sources| {
            checked += 1;
            deep(entry, sources)
        },
    )?;
    println!("{checked}");
    Ok(())
}
