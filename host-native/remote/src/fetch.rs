//! Takes records from the remote into the store: signature, review, blobs, and only then the commit.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::time::{Duration, Instant};

use autocache::internal::core::digest::RecordId;
use autocache::internal::core::outputs::Made;
use autocache::internal::core::reason::Cause;
use autocache::internal::core::record::{Blob, Record};
use autocache::internal::core::remote::{self, Offer, Offers, Scope, Trust, blob_name, key_name};
use autocache::internal::remote::{Asker, Mark, Reply, receive};
use autocache::internal::{Draft, StagedBlob, Upkeep, named_key, now};
use autocache::{Key, Reason};

use crate::objects::{Found, Session};
use crate::{Result, keys, parallel, reply};

/// How many of one record's blobs travel at once.
pub const BLOBS_AT_ONCE: usize = 8;
/// A record's duration counts as time saved, and has to leave the sums in range.
const LONGEST_RUN: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_DEPENDENCY_FILE: u64 = 16 << 20;

/// An offer that may enter the store.
pub struct Reviewed {
    pub record: Record,
    offer: Offer,
    trust: Trust,
}

/// What a blob with the wrong bytes does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// A step is waiting, and so will the next be.
    FailsTheRemote,
    SkipsTheRecord,
}

pub fn is_named(record: &Record) -> bool {
    record.key == named_key(&record.labels.caller_key)
}

fn scope<'a>(record: &Record, trust: Trust, asker: &'a Asker) -> Scope<'a> {
    Scope {
        trust,
        compiled: &asker.outputs,
        store: asker.store.as_ref(),
        is_named: is_named(record),
    }
}

/// The mode of the first file that each blob is, which a hard link to the blob needs.
fn modes(record: &Record) -> HashMap<Blob, u32> {
    let outputs = record.trees.iter().flat_map(|tree| &tree.outputs);
    let files = outputs.filter_map(|output| match output.made {
        Made::File { blob, mode } => Some((blob, mode)),
        _ => None,
    });
    let artifacts = record
        .artifacts
        .iter()
        .map(|artifact| (artifact.blob, artifact.mode));
    files.chain(artifacts).rev().collect()
}

impl Session<'_> {
    /// Offers a waiting step the remote's records, and takes the one that it chooses.
    pub fn fetch(&self, key: Key, asker: &Asker, requests: &mut impl BufRead) -> Result<()> {
        let (started, name) = (Instant::now(), key_name(key));
        let offers = self
            .get_document(&name, Offers::from_bytes)?
            .or_fault(&name)?;
        let waited = started.elapsed();
        let (mut document, mut reviewed, mut refused) = (Vec::new(), HashMap::new(), Vec::new());
        for offer in offers.unwrap_or_default().0 {
            match self.review(key, offer, asker) {
                Ok(one) => {
                    let alone = self.state.store.core.admit(&[], &one.record);
                    document.extend(alone.document);
                    reviewed.entry(alone.id).or_insert(one);
                }
                Err(reason) => refused.push(reason),
            }
        }
        refused.truncate(1);
        let chosen = self.aside(|| {
            reply(&Reply::Offered {
                length: document.len() as u64,
                refused,
                waited,
            });
            io::stdout()
                .write_all(&document)
                .and_then(|()| io::stdout().flush())?;
            receive::<RecordId>(requests)
        });
        if let Some(chosen) = chosen.ok().and_then(|id| reviewed.remove(&id)) {
            reply(
                &self
                    .take(chosen, asker, Damage::FailsTheRemote)?
                    .map_or_else(Reply::Declined, |upkeep| Reply::Taken {
                        is_over_limit: upkeep == Upkeep::Collect,
                    }),
            );
        }
        Ok(())
    }

    fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.deadline {
            Some(deadline) => deadline.aside(work),
            None => work(),
        }
    }

    pub fn review(&self, key: Key, offer: Offer, asker: &Asker) -> Result<Reviewed, Reason> {
        let trust = remote::trust(&offer, &self.state.remote.trusted_keys, keys::verify)?;
        let record = offer.record(key);
        let record = record.ok_or_else(|| {
            Cause::RemoteRefused
                .reason()
                .because("it is no record of this key")
        })?;
        remote::review(&record, &scope(&record, trust, asker))?;
        if record.blobs().iter().map(|blob| blob.size).sum::<u64>() > self.state.store.max_size {
            return Err(Cause::RemoteRefused
                .reason()
                .because(Cause::TooLarge.reason()));
        }
        Ok(Reviewed {
            record,
            offer,
            trust,
        })
    }

    /// Stores a record with its blobs. The inner error is about this record alone.
    pub fn take(
        &self,
        reviewed: Reviewed,
        asker: &Asker,
        damage: Damage,
    ) -> Result<Result<Upkeep, Reason>> {
        let Reviewed {
            mut record,
            offer,
            trust,
        } = reviewed;
        let (store, modes) = (self.state.store, modes(&record));
        let mode = |blob: &Blob| modes.get(blob).copied().unwrap_or(0o644);
        let inline: HashMap<Blob, &[u8]> = offer.inline().collect();
        let is_named = is_named(&record);
        let mut missing = record.blobs();
        self.aside(|| {
            missing.retain(|&blob| {
                !store.blobs.is_intact(blob) || (is_named && !store.blobs.is_plain(blob))
            })
        });
        let (near, far): (Vec<Blob>, Vec<Blob>) =
            missing.iter().partition(|blob| inline.contains_key(blob));
        let fetched = parallel::map(BLOBS_AT_ONCE, &far, |blob| {
            let name = blob_name(blob.digest);
            Ok(match self.get_blob(*blob, mode(blob))? {
                Found::Damaged if damage == Damage::SkipsTheRecord => Err(Cause::RemoteRefused
                    .reason()
                    .because(format_args!("{name} is damaged"))),
                found => found.or_fault(&name)?.ok_or(Cause::RemoteExpired.reason()),
            })
        })?;
        let mut blobs: Vec<StagedBlob> = match fetched.into_iter().collect() {
            Ok(blobs) => blobs,
            Err(reason) => return Ok(Err(reason)),
        };
        self.aside(|| {
            for blob in near {
                blobs.push(store.blobs.stage_bytes(inline[&blob], mode(&blob))?);
            }
            for artifact in record.artifacts.iter().filter(|_| !is_named) {
                let staged = blobs.iter().find(|staged| staged.blob == artifact.blob);
                let read =
                    || staged.map_or_else(|| store.blobs.read(artifact.blob), StagedBlob::read);
                let bytes = (artifact.blob.size <= MAX_DEPENDENCY_FILE)
                    .then(read)
                    .flatten();
                let scope = scope(&record, trust, asker);
                if let Err(reason) =
                    remote::review_artifact(&record, &scope, &bytes.unwrap_or_default())
                {
                    return Ok(Err(reason));
                }
            }
            if trust == Trust::Unsigned && self.state.get(Mark::TookUnsigned).is_none() {
                self.state.set(Mark::TookUnsigned, "")?;
            }
            // Its age here decides when it is evicted.
            record.created = now();
            record.duration = record.duration.min(LONGEST_RUN.as_nanos() as u64);
            if let Some(project) = &asker.project {
                record.labels.project.clone_from(project);
            }
            let committed = store.commit(Draft { record, blobs });
            Ok(committed
                .map(|(_, upkeep)| upkeep)
                .map_err(|error| Cause::CacheTrouble.reason().because(error)))
        })
    }
}
