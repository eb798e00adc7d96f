//! Fills a store with entries.

use std::path::Path;

use anyhow::Result;
use autocache::internal::core::record::Labels;
use autocache::internal::{PLAIN_FILE, Store};

use crate::measure::content;

pub fn fill(folder: &Path, count: usize, bytes: usize) -> Result<()> {
    let store = Store::open(folder)?;
    let file = folder.with_extension("source");
    for number in 0..count {
        let _ = std::fs::remove_file(&file);
        std::fs::write(&file, content(number, bytes))?;
        let name = format!("entry-{number}");
        let labels = Labels {
            caller_key: name.clone(),
            name,
            kind: PLAIN_FILE.into(),
            ..Labels::default()
        };
        store.keep_up(store.put_named(&file, labels)?.1)?;
    }
    Ok(std::fs::remove_file(file)?)
}
