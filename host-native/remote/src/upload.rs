//! Sends records to the remote, each after its blobs.
//!
//! A key's object is read, extended and written back whole. If two machines do that at once, the later write wins and the
//! object is still valid. The other machine's record is then a miss until a push notices that it is absent.

use std::collections::BTreeMap;
use std::time::Duration;

use autocache::internal::{Direction, RemoteState, StateFile, find_leak, known_credentials};
use autocache::{Key, Reason};
use autocache_core::base::{Cause, RecordId};
use autocache_core::record::Record;
use autocache_core::remote::{self, Credentials, RemoteRecord, Variant};

use crate::backend::Put;
use crate::fetch::BLOBS_AT_ONCE;
use crate::keys::{self, Signer};
use crate::objects::{Download, Session};
use crate::records::Found;
use crate::{Fault, Result, parallel};

/// How many keys are worked on at once.
pub const KEYS_AT_ONCE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The record was just made on this machine. It replaces the remote's record of the same variant.
    Fresh,
    /// The record was only used on this machine. It is sent if the remote lacks it.
    Used,
}

/// What became of one record.
pub enum Outcome {
    Moved,
    Present,
    Skipped(Reason),
}

/// What every upload of one session needs.
pub struct Sender {
    signer: Option<Signer>,
    credentials: Credentials,
}

impl Sender {
    pub fn signs(&self) -> bool {
        self.signer.is_some()
    }
}

/// The records in the outbox.
pub fn fresh_records(state: &RemoteState) -> Result<BTreeMap<(Key, RecordId), Origin>> {
    let outbox = state.outbox()?.into_iter();
    Ok(outbox.map(|record| (record, Origin::Fresh)).collect())
}

/// Sends the outbox, unless another process is already sending it. A failure is saved for the next step to report.
pub fn in_background(state: &RemoteState, session: Result<Session>) -> Result<()> {
    let drain = || {
        let session = session?;
        let sender = session.sender()?;
        session.prepare_upload()?;
        // A step that finds the lock held starts no uploader, so check the outbox again after each release of the lock.
        while !state.outbox()?.is_empty()
            && let Ok(_lock) = state.lock_uploads(Duration::from_millis(50))
        {
            session.send_all(fresh_records(state)?, &sender, &|| {})?;
        }
        Ok(())
    };
    drain().or_else(|Fault(why)| {
        if state.pause(Direction::Upload, &why) {
            state.set(StateFile::UnreportedFailure, &why)?;
        }
        Ok(())
    })
}

impl Session<'_> {
    pub fn sender(&self) -> Result<Sender> {
        let mut credentials = known_credentials(&self.state.remote.files);
        self.backend.add_credentials(&mut credentials);
        Ok(Sender {
            signer: Signer::of(self.state.remote)?,
            credentials,
        })
    }

    /// Calls `tick` after each record. Records that are no longer in the store are skipped.
    pub fn send_all(
        &self,
        records: BTreeMap<(Key, RecordId), Origin>,
        sender: &Sender,
        tick: &(dyn Fn() + Sync),
    ) -> Result<BTreeMap<(Key, RecordId), Outcome>> {
        let records = Vec::from_iter(records);
        // The records of one key are sent one at a time, since each rewrites the same object.
        let keys: Vec<_> = records
            .chunk_by(|one, other| one.0.0 == other.0.0)
            .collect();
        let outcomes = parallel::map(KEYS_AT_ONCE, &keys, |of_key| {
            let stored = self.state.store.candidates(of_key[0].0.0).intact;
            let mut outcomes = Vec::new();
            for &(outbox_entry @ (_, id), origin) in *of_key {
                if let Some(stored) = stored.iter().find(|stored| stored.id == id)
                    && remote::is_shareable(&stored.record)
                {
                    outcomes.push((outbox_entry, self.send(&stored.record, origin, sender)?));
                }
                self.state.sent(outbox_entry)?;
                tick();
            }
            Ok(outcomes)
        })?;
        Ok(outcomes.into_iter().flatten().collect())
    }

    fn send(&self, record: &Record, origin: Origin, sender: &Sender) -> Result<Outcome> {
        let skipped = |why: &str| {
            let reason = Cause::NotSent.about(&record.labels.name);
            Ok(Outcome::Skipped(reason.because(why)))
        };
        let too_large = "it is too large for the remote";
        let gone = "its files are damaged or evicted";
        let (store, signer) = (self.state.store, sender.signer.as_ref());
        let Ok(leak) = find_leak(&sender.credentials, store.blobs(), record, &[]) else {
            return skipped(gone);
        };
        let mut withheld = remote::withheld(record, leak);
        if let Some(reason) = withheld.take_if(|reason| reason.is(Cause::HoldsCredential)) {
            return Ok(Outcome::Skipped(reason));
        }
        // The machines that trust our signature presumably trust these keys too.
        let mut trusted = self.state.remote.trusted_keys.clone();
        trusted.extend(signer.map(Signer::public_key));
        // What is written back replaces the key's other records, so an object that seems damaged is read a second time.
        let read = || self.get_records(&self.ciphers[..1], record.key);
        let read_remote = || {
            let found = match read()? {
                Download::Damaged => self.check_is_store().and_then(|()| read())?,
                found => found,
            };
            Ok::<_, Fault>(match found {
                Download::Intact(found) => found,
                Download::Absent | Download::Damaged => Found::default(),
            })
        };
        let (inline, apart) = RemoteRecord::split(record);
        let mut is_present = false;
        if origin == Origin::Used {
            let Found { records, sets, .. } = read_remote()?;
            // The remote may have expired a set that this store still has.
            sets.iter()
                .try_for_each(|set| self.put_set(set).map(drop))?;
            let there = records.0.into_iter();
            let there = there.filter(|there| {
                remote::trust(there, remote::signer(there, keys::verify), &trusted).is_ok()
            });
            let mut there = there.filter_map(|there| there.record(record.key));
            match there.find(|there| Variant::of(there) == Variant::of(record)) {
                Some(there) if there.blobs() != record.blobs() => return Ok(Outcome::Present),
                found => is_present = found.is_some(),
            }
        }
        // A record that was never searched stays on the build's list if the remote has it, but none of it is sent.
        if let Some(reason) = withheld {
            return Ok(match is_present {
                true => Outcome::Present,
                false => Outcome::Skipped(reason),
            });
        }
        if !is_present && signer.is_some() && !remote::may_sign(record, &trusted) {
            return skipped(
                "it, or a result that it was made from, was downloaded without a trusted signature, so it cannot be signed here",
            );
        }
        // The remote may have expired the blobs even if it still has the record.
        for put in parallel::map(BLOBS_AT_ONCE, &apart, |blob| self.put_blob(*blob))? {
            match put {
                Some(Put::Stored) => {}
                Some(Put::TooLarge) => return skipped(too_large),
                None => return skipped(gone),
            }
        }
        if is_present {
            return Ok(Outcome::Present);
        }
        let inline = inline.into_iter().map(|blob| store.blobs().read(blob));
        let Some(inline) = inline.collect() else {
            return skipped(gone);
        };
        let mut remote_record = RemoteRecord::new(record, inline);
        remote_record.signature = signer.map(|signer| signer.sign(&remote_record));
        let records = read_remote()?.records.with(record.key, remote_record);
        let put = records.map(|records| self.put_records(record.key, records));
        match put.transpose()? {
            Some(Put::Stored) => Ok(Outcome::Moved),
            _ => skipped(too_large),
        }
    }
}
