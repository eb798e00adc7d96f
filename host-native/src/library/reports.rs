//! The results of the calls that inspect the store.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::store::{Statistics, Totals, Verified};

/// The figures of a whole store, or of one project in it. They are the ones that `autocache stats` shows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// The number of entries.
    pub count: u64,
    /// The size of their records and blobs. A blob that entries share counts once in the total, and with each entry in a project.
    pub size_bytes: u64,
    /// The limit on the whole store's size.
    pub max_size_bytes: u64,
    /// Lookups that found their entry.
    pub hits: u64,
    /// Those of the hits that were fetched from a remote.
    pub remote_hits: u64,
    /// Lookups that found no entry.
    pub misses: u64,
    /// Steps that ran and could not be stored.
    pub bypasses: u64,
    /// `hits / (hits + misses)`, or 0 when there were none.
    pub hit_rate: f64,
    /// How long the steps that hit took when they ran, less the time of the hits. The library knows that only for work given to it as a closure.
    pub time_saved: Duration,
    /// The same figures for each project. In a project's own figures this is empty.
    pub projects: BTreeMap<String, CacheStatistics>,
}

impl CacheStatistics {
    pub(super) fn of(statistics: Statistics, max_size_bytes: u64) -> Self {
        let figures = |totals: Totals| Self {
            count: totals.entries,
            size_bytes: totals.size,
            max_size_bytes,
            hits: totals.hits,
            remote_hits: totals.remote_hits,
            misses: totals.misses,
            bypasses: totals.bypasses,
            hit_rate: totals.hit_rate(),
            time_saved: totals.saved,
            projects: BTreeMap::new(),
        };
        let projects = statistics
            .projects
            .into_iter()
            .map(|(name, totals)| (name, figures(totals)))
            .collect();
        Self {
            projects,
            ..figures(statistics.total)
        }
    }
}

/// What a check of every record and blob found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntegrityReport {
    /// Entries whose record could be read.
    pub metadata_entries: u64,
    /// Blobs on disk.
    pub blob_files: u64,
    /// Entries whose record or blob is damaged or missing. Each is a miss until it is stored again.
    pub corrupted_entries: u64,
    /// Files that no entry uses.
    pub orphaned_files: u64,
    /// Whether `corrupted_entries` and `orphaned_files` are both zero.
    pub is_valid: bool,
}

impl IntegrityReport {
    pub(super) fn of(found: &Verified) -> Self {
        Self {
            metadata_entries: found.entries,
            blob_files: found.blob_files,
            corrupted_entries: found.corrupted.len() as u64,
            orphaned_files: found.orphans.len() as u64,
            is_valid: found.is_valid(),
        }
    }
}
