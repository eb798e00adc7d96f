//! `push` and `pull`: a whole build at a time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use autocache::Key;
use autocache::internal::{
    Filter, Index, Maintenance, Reply, Requester, StateFile, now, platform_name,
    remember_team_steps,
};
use autocache_core::base::Cause;
use autocache_core::remote::{self, Build, Trusted, Variant, build_name};

use crate::fetch::{Damage, refused};
use crate::objects::{Download, Session};
use crate::upload::{Origin, Outcome, fresh_records};
use crate::{Result, parallel, reply};

/// A pull mostly waits for round trips, so many records are fetched at once.
const PULLS_AT_ONCE: usize = 16;
/// How long a push waits for a background upload. Every request has a timeout, so only a suspended uploader takes this long.
const SENDER_PATIENCE: Duration = Duration::from_secs(60 * 60);

fn name_of_build(project: &str) -> String {
    build_name(project, &platform_name())
}

/// Returns a function that reports one more finished item out of `total` each time it is called.
pub fn progress(total: usize) -> impl Fn() + Sync {
    let (done, total) = (AtomicU64::new(0), total as u64);
    move || {
        let done = done.fetch_add(1, Ordering::Relaxed) + 1;
        reply(&Reply::Progress { done, total })
    }
}

impl Session<'_> {
    /// Sends the outbox and every record that the project has used since its last push or pull. Then it sends the list of those
    /// records, for `pull`.
    pub fn push(&self, project: &str) -> Result<Reply> {
        let (state, started) = (&self.state, now());
        let sender = self.sender()?;
        let _lock = state.lock_uploads(SENDER_PATIENCE)?;
        state.clear(StateFile::NoticeWritten);
        self.prepare_upload()?;
        let since = state
            .get(StateFile::BuildStart(project))
            .and_then(|time| time.parse().ok());
        let filter = Filter {
            project: Some(project),
            limit: Some(Build::MAX_RECORDS as u64),
            ..Filter::default()
        };
        let (mut used, mut records, mut unsigned) = (Vec::new(), BTreeMap::new(), 0);
        for entry in Index(state.store).entries(&filter)?.value {
            if entry.last_used >= since.unwrap_or(i64::MIN)
                && let Some(record) = Index(state.store).record(&entry)
                && remote::is_shareable(&record)
            {
                // What came from the remote is there with its signature.
                let is_unsigned = !sender.signs() && remote::may_sign(&record, &[]);
                unsigned += u64::from(is_unsigned && remote::needs_signature(&record));
                used.push((entry.key, entry.id, Variant::of(&record)));
                records.insert((entry.key, entry.id), Origin::Used);
            }
        }
        records.extend(fresh_records(state)?);
        let tick = progress(records.len());
        let outcomes = self.send_all(records, &sender, &tick)?;
        used.retain(|&(key, id, _)| {
            matches!(
                outcomes.get(&(key, id)),
                Some(Outcome::Moved | Outcome::Present)
            )
        });
        let build = Build(Vec::from_iter(
            used.into_iter().map(|(key, _, variant)| (key, variant)),
        ));
        if !build.0.is_empty() {
            self.put_and_confirm(&name_of_build(project), &build.to_bytes())?;
        }
        state.set(StateFile::BuildStart(project), &started.to_string())?;
        Ok(self.summary(outcomes.into_values().collect(), unsigned))
    }

    /// `own_project` is what the steps in this root call their project.
    pub fn pull(&self, requester: &Requester, own_project: &str) -> Result<Reply> {
        let project = requester.project.as_deref().unwrap_or_default();
        let name = name_of_build(project);
        let build = self.get_document(&self.ciphers, &name, Build::from_bytes)?;
        if matches!(build, Download::Damaged) {
            self.check_is_store()?;
        }
        self.state.clear(StateFile::KeyMismatch);
        let Some(Build(records)) = build.or_fault(&self.cipher().name(&name))? else {
            let locked_out = self.missing_key()?.map(Outcome::Skipped);
            return Ok(locked_out.map_or(Reply::NoBuild, |why| self.summary(vec![why], 0)));
        };
        let (tick, taken) = (progress(records.len()), AtomicU64::new(0));
        let outcomes = parallel::map(PULLS_AT_ONCE, &records, |&(key, variant)| {
            self.pull_one(key, variant, requester, &taken)
                .inspect(|_| tick())
        })?;
        let keys = records.iter().map(|(key, _)| *key);
        remember_team_steps(self.state.store, own_project, keys)?;
        // Collect garbage now, so that the build's first steps do not have to.
        Index(self.state.store).maintain(Maintenance::Collect)?;
        self.state
            .set(StateFile::BuildStart(project), &now().to_string())?;
        Ok(self.summary(outcomes, 0))
    }

    /// `taken` is the total size of the records that this pull has started to download.
    fn pull_one(
        &self,
        key: Key,
        variant: Variant,
        requester: &Requester,
        taken: &AtomicU64,
    ) -> Result<Outcome> {
        let store = self.state.store;
        let mut stored = store.candidates(key).intact.into_iter();
        let trusted = Trusted::of(self.state.remote.trusted_keys.clone());
        let stored = stored.find(|stored| {
            Variant::of(&stored.record) == variant && trusted.objection(&stored.record).is_none()
        });
        let is_intact = |blob| store.blobs().is_intact(blob);
        if stored.is_some_and(|stored| stored.record.blobs().into_iter().all(is_intact)) {
            return Ok(Outcome::Present);
        }
        let mut why = Cause::RemoteExpired.reason();
        let remote_records = match self.get_records(&self.ciphers, key)? {
            Download::Intact(found) => found.records.0,
            Download::Absent => Vec::new(),
            Download::Damaged => return Ok(Outcome::Skipped(refused("it is damaged"))),
        };
        for remote_record in remote_records {
            let record = remote_record.record(key);
            if record.is_none_or(|record| Variant::of(&record) != variant) {
                continue;
            }
            match self.review(key, remote_record, requester) {
                Ok(reviewed) => {
                    let before = taken.fetch_add(reviewed.size, Ordering::Relaxed);
                    if before.saturating_add(reviewed.size) > store.max_size() {
                        let reason = Cause::TooLarge.reason();
                        return Ok(Outcome::Skipped(
                            reason.because("together with the rest of the build"),
                        ));
                    }
                    let stored = self.take(reviewed, requester, Damage::SkipsTheRecord)?;
                    return Ok(stored.map_or_else(Outcome::Skipped, |_| Outcome::Moved));
                }
                Err(reason) => why = reason,
            }
        }
        Ok(Outcome::Skipped(why))
    }

    fn summary(&self, outcomes: Vec<Outcome>, unsigned: u64) -> Reply {
        let (mut entries, mut present, mut skipped) = (0, 0, Vec::new());
        for outcome in outcomes {
            match outcome {
                Outcome::Moved => entries += 1,
                Outcome::Present => present += 1,
                Outcome::Skipped(reason) => skipped.push(reason),
            }
        }
        Reply::Moved {
            entries,
            present,
            skipped,
            unsigned,
            bytes: self.moved.load(Ordering::Relaxed),
        }
    }
}
