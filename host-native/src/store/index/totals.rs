//! Sums up the journal's lines, so that many about one entry or step cost one write to the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use autocache_core::base::{Digest, Key, RecordId};
use rusqlite::params;

use super::database::{Database, Indexed, signed};
use crate::clock::DAY;
use crate::store::journal::{Event, Outcome, Run};

#[derive(Default)]
pub(super) struct JournalTotals {
    changed: BTreeSet<Key>,
    released: Vec<Digest>,
    /// By project and day: hits, misses, bypasses, the microseconds saved and remote hits.
    counts: BTreeMap<(String, i64), [u64; 5]>,
    /// How often each record was hit, and when last.
    uses: HashMap<(Key, RecordId), (i64, i64)>,
    runs: HashMap<Digest, (i64, Outcome, Run)>,
}

impl JournalTotals {
    pub(super) fn add(&mut self, time: i64, event: Event) {
        let step = match event {
            Event::Step(step) => step,
            Event::Used(key, id) => return self.add_use(time, (key, id)),
            Event::Released(blobs) => return self.released.extend(blobs),
            Event::Changed(key) => {
                self.changed.insert(key);
                return;
            }
        };
        let counts = self.counts.entry((step.project, time / DAY)).or_default();
        counts[step.outcome as usize] += 1;
        counts[3] = counts[3].saturating_add(step.saved / 1000);
        counts[4] += u64::from(step.remote && step.outcome == Outcome::Hit);
        if let Some(record) = step.used {
            self.add_use(time, record);
        }
        self.runs
            .extend(step.run.map(|run| (run.step, (time, step.outcome, run))));
    }

    fn add_use(&mut self, time: i64, record: (Key, RecordId)) {
        let (count, last) = self.uses.entry(record).or_default();
        (*count, *last) = (*count + 1, time.max(*last));
    }

    pub(super) fn write(self, index: &Database) -> Indexed<()> {
        for key in self.changed {
            index.sync_key(key)?;
        }
        for digest in self.released {
            index.execute(
                "INSERT OR IGNORE INTO blobs (digest, size) VALUES (?, 0)",
                [digest.as_bytes()],
            )?;
        }
        for ((project, day), counts) in self.counts {
            let [hits, misses, bypasses, saved, remote] = counts.map(signed);
            index.execute(
                "INSERT INTO counts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
                 SET hits = hits + ?3, misses = misses + ?4, bypasses = bypasses + ?5, remote = remote + ?7,
                     saved = min(saved + ?6, 0x7fffffffffffffff)",
                params![day, project, hits, misses, bypasses, saved, remote],
            )?;
        }
        for ((key, id), (count, last)) in self.uses {
            let sql = "UPDATE entries SET uses = uses + ?, last_used = max(last_used, ?) WHERE key = ? AND record = ?";
            let update = || index.execute(sql, params![count, last, key.as_bytes(), id.as_bytes()]);
            // A hit can be in the journal before the line that announces its record.
            if update()? == 0 {
                index.sync_key(key)?;
                update()?;
            }
        }
        for (step, (time, outcome, run)) in self.runs {
            let reasons = serde_json::to_string(&run.reasons).unwrap_or_default();
            index.execute(
                "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    step.as_bytes(),
                    time,
                    run.folder,
                    run.name,
                    run.command,
                    outcome.label(),
                    reasons
                ],
            )?;
        }
        Ok(())
    }
}
