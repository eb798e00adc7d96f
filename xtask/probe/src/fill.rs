//! Fills a store with entries.

use std::path::Path;

use anyhow::Result;
use autocache::{ArtifactMetadata, ArtifactType, AutoCache};

use crate::measure::content;

pub fn metadata() -> ArtifactMetadata {
    ArtifactMetadata::new(ArtifactType::Bytecode).project("bench")
}

pub fn key(number: usize) -> String {
    format!("entry-{number}")
}

pub fn fill(folder: &Path, count: usize, bytes: usize) -> Result<()> {
    let cache = AutoCache::new(folder)?;
    Ok((0..count).try_for_each(|number| {
        cache.put_bytes(&key(number), content(number, bytes), &metadata())
    })?)
}
