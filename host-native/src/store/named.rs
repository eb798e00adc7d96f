//! Entries that a caller stores and fetches by a key of its own, with no step behind them.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use autocache_core::candidates::Candidate;
use autocache_core::digest::{ContentHash, Key, RecordId};
use autocache_core::fingerprint::{Fingerprint, Part, Step, label};
use autocache_core::outputs::{Made, Output, RestorePlan};
use autocache_core::record::{Artifact, Labels, Record};

use super::entries::Upkeep;
use super::{Content, Counted, Draft, LinkMode, Outcome, Restore, RestoreError, Store};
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
    // Every look-up comes here, and all but the content is the same for each.
    static SHARED: LazyLock<Fingerprint> = LazyLock::new(|| {
        let step = named_step("");
        Fingerprint::new(step.content, &step.context, &step.dependencies)
    });
    let content = ContentHash::of_source(name);
    Fingerprint { content, ..*SHARED }.key()
}

/// What an entry under `labels.caller_key` says of itself.
#[derive(Debug, Clone)]
pub struct Named {
    pub labels: Labels,
    /// What the caller's key was made from, as far as we know it.
    pub step: Step,
    pub took: Duration,
}

impl Named {
    pub fn new(labels: Labels) -> Self {
        Self {
            step: named_step(&labels.caller_key),
            labels,
            took: Duration::ZERO,
        }
    }
}

#[derive(Debug)]
pub struct Stored {
    pub id: RecordId,
    pub artifacts: Vec<Artifact>,
    pub upkeep: Upkeep,
    /// Trouble with the remote.
    pub warning: Option<String>,
}

impl Store {
    /// Stores `files` as one entry, in place of what was under the caller's key.
    pub fn put_named(
        &self,
        Named { labels, step, took }: Named,
        files: &[(&str, Content)],
    ) -> Result<Stored> {
        let size = files
            .iter()
            .map(|(_, content)| content.size())
            .sum::<Result<u64>>()?;
        if size > self.max_size {
            return Err(CacheError::TooLarge {
                size,
                limit: self.max_size,
            });
        }
        let (mut artifacts, mut blobs) = (Vec::new(), Vec::new());
        for &(name, content) in files {
            let (staged, mode) = self.blobs.stage(content)?;
            artifacts.push(Artifact {
                name: name.into(),
                blob: staged.blob,
                mode,
            });
            blobs.push(staged);
        }
        let record = Record::new(
            named_key(&labels.caller_key),
            step,
            labels,
            clock::now(),
            took.as_nanos() as u64,
        );
        let key = record.key;
        let (id, upkeep) = self.commit(Draft {
            record: Record {
                artifacts: artifacts.clone(),
                ..record
            },
            blobs,
        })?;
        Ok(Stored {
            id,
            artifacts,
            upkeep,
            warning: self.share(key, id),
        })
    }

    /// The entry under a caller's key. Its blobs are not checked yet.
    pub fn find_named(&self, name: &str) -> Option<Candidate> {
        self.candidates(named_key(name)).intact.into_iter().next()
    }

    /// Counts a look-up by key as a hit on `found`, or a miss.
    pub fn count_lookup(
        &self,
        project: &str,
        found: Option<&Candidate>,
        remote: bool,
    ) -> Result<Upkeep> {
        let outcome = if found.is_some() {
            Outcome::Hit
        } else {
            Outcome::Miss
        };
        self.count(Counted {
            remote,
            ..Counted::new(outcome, project, found)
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
