//! Entries that a caller stores and fetches by a key of its own, with no step behind them.

use std::path::Path;

use autocache_core::candidates::Candidate;
use autocache_core::digest::{ContentHash, Key};
use autocache_core::fingerprint::{Part, Step, label};
use autocache_core::outputs::{Made, Output, RestorePlan};
use autocache_core::record::{Artifact, Labels, Record};

use super::entries::Upkeep;
use super::{Counted, Draft, LinkMode, Outcome, Restore, RestoreError, Store};
use crate::clock;
use crate::error::{CacheError, Doing, Result};

/// The type of an entry that was given none.
pub const PLAIN_FILE: &str = "file";

/// A caller's key is only ever hashed, so any string is safe.
fn named_step(name: &str) -> Step {
    Step {
        content: ContentHash::of_source(name),
        ..Step::of_context(vec![Part::new(label::FRONT_END, "named")])
    }
}

pub fn named_key(name: &str) -> Key {
    named_step(name).key()
}

impl Store {
    /// Stores `file` under `labels.caller_key`, in place of what was there.
    pub fn put_named(&self, file: &Path, labels: Labels) -> Result<(Artifact, Upkeep)> {
        let size = file.metadata().doing("read", file)?.len();
        if size > self.max_size {
            return Err(CacheError::TooLarge {
                size,
                limit: self.max_size,
            });
        }
        let (staged, mode) = self.blobs.stage_file(file, &mut |_| {})?;
        let step = named_step(&labels.caller_key);
        let mut record = Record::new(step.key(), step, labels, clock::now(), 0);
        let artifact = Artifact {
            name: String::new(),
            blob: staged.blob,
            mode,
        };
        record.artifacts.push(artifact.clone());
        Ok((
            artifact,
            self.commit(Draft {
                record,
                blobs: vec![staged],
            })?
            .1,
        ))
    }

    /// The entry under a caller's key. Its blobs are not checked yet.
    pub fn find_named(&self, name: &str) -> Option<Candidate> {
        self.candidates(named_key(name)).intact.into_iter().next()
    }

    /// Counts a look-up by key as a hit on `found`, or a miss.
    pub fn count_lookup(&self, project: &str, found: Option<&Candidate>) -> Result<Upkeep> {
        self.count(Counted {
            outcome: if found.is_some() {
                Outcome::Hit
            } else {
                Outcome::Miss
            },
            project: project.into(),
            used: found.map(|found| (found.record.key, found.id)),
            saved: found.map_or(0, |found| found.record.duration),
            run: None,
        })
    }

    /// Writes each artifact to its path, all or none. False if a blob is damaged.
    pub fn restore_artifacts(
        &self,
        artifacts: &[(&Artifact, &Path)],
        link: LinkMode,
    ) -> Result<bool> {
        let mut restore = Restore::new(&self.blobs);
        for (artifact, path) in artifacts {
            let made = Made::File {
                blob: artifact.blob,
                mode: artifact.mode,
            };
            let outputs = vec![Output {
                path: Default::default(),
                made,
            }];
            let plan = RestorePlan {
                base: Default::default(),
                deletions: Vec::new(),
                outputs,
            };
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                return Err(std::io::Error::other("it is not a regular file")).doing("write", path);
            }
            // A link that the user named is resolved, and kept.
            let base = dunce::canonicalize(path)
                .or_else(|_| std::path::absolute(path))
                .doing("write", path)?;
            match restore.stage(&base, &plan, link) {
                Ok(()) => {}
                Err(RestoreError::Damaged(_)) => return Ok(false),
                Err(RestoreError::Failed(error)) => return Err(error),
            }
        }
        restore.commit().map(|()| true)
    }
}
