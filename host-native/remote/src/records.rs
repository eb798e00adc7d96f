//! Reads and writes a key's object. On the remote its records may refer to shared sets; the rest of the program sees them whole.

use std::collections::HashSet;
use std::sync::{MutexGuard, PoisonError};

use autocache::Key;
use autocache::internal::StateFile;
use autocache_core::base::Digest;
use autocache_core::remote::{RemoteRecord, RemoteRecords, SharedSet, blob_name, key_name};

use crate::Result;
use crate::backend::Put;
use crate::encryption::Cipher;
use crate::objects::{Download, Session};

/// How many of the latest sets an upload chooses among.
const RECENT_SETS: usize = 16;

#[derive(Default)]
pub struct Sets {
    /// Newest first. They are loaded when an upload first needs them.
    recent: Option<Vec<SharedSet>>,
    /// Those that this process has seen on the remote, or sent there.
    on_remote: HashSet<Digest>,
}

#[derive(Default)]
pub struct Found {
    pub records: RemoteRecords,
    /// The sets that they refer to.
    pub sets: Vec<SharedSet>,
    /// A record was left out, because the remote no longer has its set intact.
    pub has_expired: bool,
}

impl Session<'_> {
    fn sets(&self) -> MutexGuard<'_, Sets> {
        self.sets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The records under all of `ciphers`, since an older key may have some that the newest lacks.
    pub fn get_records(&self, ciphers: &[Cipher], key: Key) -> Result<Download<Found>> {
        let mut stored = Vec::new();
        for cipher in ciphers.chunks(1) {
            match self.get_document(cipher, &key_name(key), RemoteRecords::from_bytes)? {
                Download::Intact(records) => stored.extend(records.0),
                Download::Absent => {}
                Download::Damaged => return Ok(Download::Damaged),
            }
        }
        if stored.is_empty() {
            return Ok(Download::Absent);
        }
        let mut found = Found::default();
        for record in stored {
            let Some(digest) = record.shared_set() else {
                found.records.0.push(record);
                continue;
            };
            if found.sets.iter().all(|set| set.digest != digest) {
                found.sets.extend(self.get_set(digest)?);
            }
            match found.sets.iter().find(|set| set.digest == digest) {
                Some(set) => found.records.0.extend(record.expand(set)),
                None => found.has_expired = true,
            }
        }
        Ok(Download::Intact(found))
    }

    /// Each set is sent before the object that refers to it.
    pub fn put_records(&self, key: Key, mut records: RemoteRecords) -> Result<Put> {
        for record in &mut records.0 {
            if let Some(set) = self.choose_set(key, record)?
                && self.put_set(&set)? == Put::Stored
            {
                record.shorten(&set);
            }
        }
        self.put_document(&key_name(key), &records.to_bytes())
    }

    /// Sends a set unless the remote has it.
    pub fn put_set(&self, set: &SharedSet) -> Result<Put> {
        // Other threads most likely wait for this same set.
        let mut sets = self.sets();
        let (name, damaged) = (blob_name(set.digest), StateFile::Damaged(set.digest));
        let is_there = sets.on_remote.contains(&set.digest)
            || self.state.get(damaged).is_none() && self.has(&name)?;
        if !is_there && self.put_document(&name, &set.bytes)? == Put::TooLarge {
            return Ok(Put::TooLarge);
        }
        self.state.clear(damaged);
        sets.on_remote.insert(set.digest);
        Ok(Put::Stored)
    }

    fn kept_set(&self, digest: Digest) -> Option<SharedSet> {
        SharedSet::from_bytes(self.state.shared_set(digest)?).filter(|set| set.digest == digest)
    }

    fn get_set(&self, digest: Digest) -> Result<Option<SharedSet>> {
        if let Some(set) = self.kept_set(digest) {
            return Ok(Some(set));
        }
        match self.get_document(&self.ciphers, &blob_name(digest), |bytes| {
            SharedSet::from_bytes(bytes.into())
        })? {
            Download::Intact(set) if set.digest == digest => self.keep(&set).map(|()| Some(set)),
            Download::Absent => Ok(None),
            _ => Ok(self
                .state
                .set(StateFile::Damaged(digest), "")
                .map(|()| None)?),
        }
    }

    fn recent_digests(&self) -> Vec<Digest> {
        let text = self.state.get(StateFile::RecentSets).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    fn keep(&self, set: &SharedSet) -> Result<()> {
        self.state.keep_shared_set(set.digest, &set.bytes)?;
        let older = self
            .recent_digests()
            .into_iter()
            .filter(|&older| older != set.digest);
        let lines = [set.digest].into_iter().chain(older).take(RECENT_SETS);
        let text = String::from_iter(lines.map(|digest| format!("{digest}\n")));
        Ok(self.state.set(StateFile::RecentSets, &text)?)
    }

    fn choose_set(&self, key: Key, record: &RemoteRecord) -> Result<Option<SharedSet>> {
        let mut sets = self.sets();
        let recent = sets.recent.get_or_insert_with(|| {
            let digests = self.recent_digests().into_iter();
            digests.filter_map(|digest| self.kept_set(digest)).collect()
        });
        let chosen = record
            .record(key)
            .and_then(|record| SharedSet::for_record(&record, recent));
        if let Some(set) = &chosen
            && recent.iter().all(|known| known.digest != set.digest)
        {
            self.keep(set)?;
            recent.insert(0, set.clone());
            recent.truncate(RECENT_SETS);
        }
        Ok(chosen)
    }
}
