//! Passes a step's provenance to the steps around it, whose results may hold its files.
//!
//! The outer step need not be traced, so this goes through the store: one file for each process that is running a step.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use autocache_core::record::{Provenance, Record, Source};
use autocache_core::remote::is_shareable;

use crate::store::Store;
use crate::store::layout::{self, INNER, REMOTE};

fn path(store: &Store, process: u32) -> PathBuf {
    store
        .folder()
        .join(REMOTE)
        .join(INNER)
        .join(process.to_string())
}

/// Call it when `record` has been restored or built.
pub(crate) fn pass_outward(store: &Store, record: &Record) {
    let Some(provenance) = record
        .provenance_to_inherit()
        .filter(|_| is_shareable(record))
    else {
        return;
    };
    for process in store.locks().ancestors_with_steps() {
        let path = path(store, process);
        // One write, so that the lines of parallel steps do not mix.
        let append = || {
            let line = serde_json::to_string(&provenance)? + "\n";
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)?
                .write_all(line.as_bytes())
        };
        // A store that cannot be written is reported by the outer step, which then is not stored.
        let _ = layout::with_parents(store.folder(), &path, append);
    }
}

/// What the steps inside the one that this process has just run passed on.
pub(crate) fn take_from_inner_steps(store: &Store) -> Provenance {
    let (path, mut all) = (path(store, std::process::id()), Provenance::default());
    if let Ok(text) = fs::read(&path) {
        for line in String::from_utf8_lossy(&text).lines() {
            let cut_short = |_| Provenance::downloaded(Source::Unknown);
            all.inherit(serde_json::from_str(line).unwrap_or_else(cut_short));
        }
        let _ = fs::remove_file(path);
    }
    all
}
