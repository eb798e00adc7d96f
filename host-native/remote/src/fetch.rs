//! Fetches records into the store. It checks the signature, reviews the record and downloads its blobs before it commits
//! anything.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::time::Instant;

use autocache::internal::{Maintenance, NewEntry, Reply, Requester, StagedBlob, now, receive};
use autocache::{Key, Reason};
use autocache_core::base::{Cause, RecordId};
use autocache_core::front::named::is_named;
use autocache_core::record::{Blob, Made, Record};
use autocache_core::remote::{self, RemoteRecord, Scope, Trust, blob_name, key_name};

use crate::objects::{Download, Session};
use crate::{Result, keys, parallel, reply};

/// How many of one record's blobs are transferred at once.
pub const BLOBS_AT_ONCE: usize = 8;
const MAX_DEPENDENCY_FILE: u64 = 16 << 20;

/// A remote record that has passed review, and so may enter the store.
pub struct Reviewed {
    record: Record,
    /// The total size of the record's blobs.
    pub size: u64,
    remote_record: RemoteRecord,
    trust: Trust,
    signer: Option<[u8; 32]>,
}

/// What happens when a downloaded blob has the wrong bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// Counts as a failure of the remote, which pauses it. Used when a step is waiting, so that later steps do not wait too.
    FailsTheRemote,
    SkipsTheRecord,
}

pub fn refused(why: impl std::fmt::Display) -> Reason {
    Cause::RemoteRefused.reason().because(why)
}

fn scope<'a>(trust: Trust, requester: &'a Requester) -> Scope<'a> {
    Scope {
        trust,
        compiled: &requester.outputs,
        store: requester.store.as_ref(),
    }
}

/// For each blob, the mode of the first file that uses it. An output can be hard-linked only to a blob that has its mode.
fn modes(record: &Record) -> HashMap<Blob, u32> {
    let outputs = record.trees.iter().flat_map(|tree| &tree.outputs);
    let files = outputs.filter_map(|output| match output.made {
        Made::File { blob, mode } => Some((blob, mode)),
        _ => None,
    });
    let artifacts = record.artifacts.iter().map(|file| (file.blob, file.mode));
    files.chain(artifacts).rev().collect()
}

impl Session<'_> {
    /// Sends the waiting step the remote's records for `key`, and stores the one that the step chooses.
    pub fn fetch(
        &self,
        key: Key,
        requester: &Requester,
        requests: &mut impl BufRead,
    ) -> Result<()> {
        let (started, name) = (Instant::now(), self.cipher().name(&key_name(key)));
        let found = self.get_records(&self.ciphers, key)?.or_fault(&name)?;
        let waited = started.elapsed();
        let mut refused = match &found {
            Some(found) => Vec::from_iter(found.has_expired.then(|| Cause::RemoteExpired.reason())),
            None => Vec::from_iter(self.missing_key()?),
        };
        let (mut document, mut reviewed) = (Vec::new(), HashMap::new());
        for remote_record in found.unwrap_or_default().records.0 {
            match self.review(key, remote_record, requester) {
                Ok(one) => {
                    let alone = self.state.store.core().admit(&[], &one.record);
                    document.extend(alone.document);
                    reviewed.entry(alone.id).or_insert(one);
                }
                Err(reason) => refused.push(reason),
            }
        }
        refused.truncate(1);
        let chosen = self.off_the_clock(|| {
            reply(&Reply::Records {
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
            let stored = self.take(chosen, requester, Damage::FailsTheRemote)?;
            reply(&stored.map_or_else(Reply::Declined, Reply::Taken));
        }
        Ok(())
    }

    fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.deadline {
            Some(deadline) => deadline.off_the_clock(work),
            None => work(),
        }
    }

    pub fn review(
        &self,
        key: Key,
        remote_record: RemoteRecord,
        requester: &Requester,
    ) -> Result<Reviewed, Reason> {
        let trusted = &self.state.remote.trusted_keys;
        let signer = remote::signer(&remote_record, keys::verify);
        let trust = remote::trust(&remote_record, signer, trusted)?;
        let record = remote_record.record(key);
        let record = record.ok_or_else(|| refused("it is not a record of this key"))?;
        remote::review(&record, &scope(trust, requester))?;
        let size = record.blobs().iter().map(|blob| blob.size).sum();
        if size > self.state.store.max_size() {
            return Err(refused(Cause::TooLarge.reason()));
        }
        Ok(Reviewed {
            record,
            size,
            remote_record,
            trust,
            signer,
        })
    }

    /// Stores a record with its blobs. The outer error is a failure of the remote; the inner one concerns only this record.
    pub fn take(
        &self,
        reviewed: Reviewed,
        requester: &Requester,
        damage: Damage,
    ) -> Result<Result<Maintenance, Reason>> {
        let (mut record, trust) = (reviewed.record, reviewed.trust);
        let (store, modes) = (self.state.store, modes(&record));
        let mode = |blob: &Blob| modes.get(blob).copied().unwrap_or(0o644);
        let inline: HashMap<Blob, &[u8]> = reviewed.remote_record.inline().collect();
        let is_named = is_named(&record);
        let mut missing = record.blobs();
        self.off_the_clock(|| {
            missing.retain(|&blob| {
                !store.blobs().is_intact(blob) || (is_named && !store.blobs().is_plain(blob))
            })
        });
        let (inlined, separate): (Vec<Blob>, Vec<Blob>) =
            missing.iter().partition(|blob| inline.contains_key(blob));
        let fetched = parallel::map(BLOBS_AT_ONCE, &separate, |blob| {
            let name = self.cipher().name(&blob_name(blob.digest));
            Ok(match self.get_blob(*blob, mode(blob))? {
                Download::Damaged if damage == Damage::SkipsTheRecord => {
                    Err(refused(format_args!("{name} is damaged")))
                }
                found => found.or_fault(&name)?.ok_or(Cause::RemoteExpired.reason()),
            })
        })?;
        let mut blobs: Vec<StagedBlob> = match fetched.into_iter().collect() {
            Ok(blobs) => blobs,
            Err(reason) => return Ok(Err(reason)),
        };
        self.off_the_clock(|| {
            for blob in inlined {
                blobs.push(store.blobs().stage_bytes(inline[&blob], mode(&blob))?);
            }
            for artifact in record.artifacts.iter().filter(|_| !is_named) {
                let staged = blobs.iter().find(|staged| staged.blob == artifact.blob);
                let read =
                    || staged.map_or_else(|| store.blobs().read(artifact.blob), StagedBlob::read);
                let bytes = (artifact.blob.size <= MAX_DEPENDENCY_FILE)
                    .then(read)
                    .flatten();
                let scope = scope(trust, requester);
                if let Err(reason) =
                    remote::review_artifact(&record, &scope, &bytes.unwrap_or_default())
                {
                    return Ok(Err(reason));
                }
            }
            remote::adopt(
                &mut record,
                &scope(trust, requester),
                reviewed.signer,
                now(),
            );
            if let Some(project) = &requester.project {
                record.labels.project.clone_from(project);
            }
            let committed = store.commit(NewEntry { record, blobs });
            Ok(committed
                .map(|(_, maintenance)| maintenance)
                .map_err(|error| Cause::CacheTrouble.reason().because(error)))
        })
    }
}
