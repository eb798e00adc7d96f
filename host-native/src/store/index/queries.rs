//! What `stats`, `list`, `inspect` and `explain` ask the index.

use std::collections::BTreeMap;

use autocache_core::base::{Digest, Key, RecordId};
use autocache_core::front::named;
use autocache_core::record::{Labels, Record};
use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};

use super::database::{Database, key_and_id, signed, unsigned};
use super::open::{Answer, Index, PATIENCE};
use crate::clock::{self, DAY};
use crate::error::Result;
use crate::store::journal::{Outcome, Run};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub entries: u64,
    /// For the whole store a shared blob counts once. For a project it counts with each entry.
    pub size: u64,
    pub hits: u64,
    /// Those of the hits that fetched their record.
    pub remote_hits: u64,
    pub misses: u64,
    pub bypasses: u64,
    pub saved: std::time::Duration,
}

impl Totals {
    pub fn local_hits(&self) -> u64 {
        self.hits.saturating_sub(self.remote_hits)
    }

    /// The share of hits among steps that could be cached, or 0 when there were none.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / (self.hits + self.misses).max(1) as f64
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statistics {
    pub total: Totals,
    pub projects: BTreeMap<String, Totals>,
    /// The counts for each day that had steps, by days since the epoch.
    pub days: BTreeMap<i64, Totals>,
}

/// One record, as the index lists it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub key: Key,
    pub id: RecordId,
    pub labels: Labels,
    pub size: u64,
    pub duration: u64,
    pub created: i64,
    pub last_used: i64,
    pub uses: u64,
}

impl Entry {
    /// A step's or a module's name, else the caller's key.
    pub fn name(&self) -> &str {
        if self.labels.name.is_empty() {
            &self.labels.caller_key
        } else {
            &self.labels.name
        }
    }
}

/// Selects entries. Each field that is set has to match.
#[derive(Debug, Clone, Default)]
pub struct Filter<'a> {
    pub kind: Option<&'a str>,
    pub project: Option<&'a str>,
    pub name: Option<&'a str>,
    /// A slash, and what follows it to the end of the name.
    pub name_ending: Option<&'a str>,
    pub source: Option<&'a str>,
    /// The first hex digits of the key.
    pub key_prefix: Option<&'a str>,
    /// Only entries that were stored under a caller's key.
    pub named_only: bool,
    pub limit: Option<u64>,
}

impl<'a> Filter<'a> {
    /// Selects the entries whose key starts with these hex digits.
    pub fn by_key(prefix: &'a str) -> Self {
        Self {
            key_prefix: Some(prefix),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone)]
pub struct LatestRun {
    pub time: i64,
    pub outcome: Outcome,
    pub run: Run,
}

impl Index<'_> {
    /// With a `project`, only that project is counted. With `days`, only that many days up to and including today, in UTC.
    pub fn statistics(
        &self,
        project: Option<&str>,
        days: Option<u32>,
    ) -> Result<Answer<Statistics>> {
        let first_day = days.map_or(i64::MIN, |days| clock::now() / DAY - i64::from(days) + 1);
        self.read_index(|db| statistics(db, project, first_day))
    }

    /// Sets the counts of one project, or of all, to zero.
    pub fn zero_counts(&self, project: Option<&str>) -> Result<()> {
        self.with_index(PATIENCE, |database| {
            let transaction = database.begin()?;
            database.fold()?;
            database.execute(
                "DELETE FROM counts WHERE ?1 IS NULL OR project = ?1",
                [project],
            )?;
            Ok(transaction.commit()?)
        })
    }

    /// Most recently used first.
    pub fn entries(&self, filter: &Filter) -> Result<Answer<Vec<Entry>>> {
        let mut sql = "SELECT key, record, name, project, kind, caller_key, source, size, duration, created, last_used, uses \
                       FROM entries WHERE 1"
            .to_owned();
        let mut values: Vec<Value> = Vec::new();
        let tests = [
            (" AND kind = ?", filter.kind),
            (" AND project = ?", filter.project),
            (" AND name = ?", filter.name),
            (
                " AND instr(name || char(0), ? || char(0))",
                filter.name_ending,
            ),
            (" AND source <> '' AND source = ?", filter.source),
        ];
        for (test, value) in tests {
            if let Some(value) = value {
                sql += test;
                values.push(value.to_owned().into());
            }
        }
        if let Some(prefix) = filter.key_prefix {
            sql += " AND key BETWEEN ? AND ?";
            let bounds = [format!("{prefix:0<64}"), format!("{prefix:f<64}")];
            values.extend(bounds.map(|hex| {
                hex.parse()
                    .map_or(Value::Null, |key: Key| key.as_bytes().to_vec().into())
            }));
        }
        if filter.named_only {
            // The empty string is a key like any other.
            sql += " AND (caller_key <> '' OR key = ?)";
            values.push(named::key("").as_bytes().to_vec().into());
        }
        sql += " ORDER BY last_used DESC LIMIT ?";
        values.push(filter.limit.map_or(-1, signed).into());
        self.read_index(|db| db.rows(&sql, params_from_iter(&values), entry))
    }

    /// The record of a listed entry, unless it has gone since.
    pub fn record(&self, entry: &Entry) -> Option<Record> {
        let mut candidates = self.0.candidates(entry.key).intact.into_iter();
        candidates
            .find(|candidate| candidate.id == entry.id)
            .map(|candidate| candidate.record)
    }

    /// The latest run of each step in or under `folder`, newest first.
    pub fn latest_runs(&self, folder: &str, name: Option<&str>) -> Result<Answer<Vec<LatestRun>>> {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        // The `+` keeps SQLite from visiting every row through the index of times.
        let sql = "SELECT time, outcome, step, folder, name, command, reasons FROM runs
                   WHERE (folder = ?1 OR instr(folder, ?2) = 1) AND (?3 IS NULL OR name = ?3 OR substr(name, -length(?3) - 1) = '/' || ?3)
                   ORDER BY +time DESC";
        self.read_index(|db| db.rows(sql, params![folder, prefix, name], latest_run))
    }
}

fn statistics(db: &Database, only: Option<&str>, first_day: i64) -> rusqlite::Result<Statistics> {
    let _reading = db.db.unchecked_transaction()?;
    let mut all = Statistics::default();
    all.total.size = db.size()?;
    let sql = "SELECT project, entries, size FROM projects WHERE entries > 0";
    db.rows(sql, [], |row| {
        let project = all.projects.entry(row.get(0)?).or_default();
        (project.entries, project.size) = (unsigned(row, 1)?, unsigned(row, 2)?);
        all.total.entries += project.entries;
        Ok(())
    })?;
    let sql = "SELECT project, hits, misses, bypasses, saved, remote, day FROM counts WHERE day >= ?1 AND (?2 IS NULL OR project = ?2)";
    db.rows(sql, params![first_day, only], |row| {
        let project = all.projects.entry(row.get(0)?).or_default();
        let day = all.days.entry(row.get(6)?).or_default();
        for totals in [project, day, &mut all.total] {
            totals.remote_hits += unsigned(row, 5)?;
            totals.hits += unsigned(row, 1)?;
            totals.misses += unsigned(row, 2)?;
            totals.bypasses += unsigned(row, 3)?;
            totals.saved += std::time::Duration::from_micros(unsigned(row, 4)?);
        }
        Ok(())
    })?;
    Ok(all)
}

fn entry(row: &rusqlite::Row) -> rusqlite::Result<Entry> {
    let (key, id) = key_and_id(row)?;
    Ok(Entry {
        key,
        id,
        labels: Labels {
            name: row.get(2)?,
            project: row.get(3)?,
            kind: row.get(4)?,
            caller_key: row.get(5)?,
            source: row.get(6)?,
        },
        size: unsigned(row, 7)?,
        duration: unsigned(row, 8)?,
        created: row.get(9)?,
        last_used: row.get(10)?,
        uses: unsigned(row, 11)?,
    })
}

fn latest_run(row: &rusqlite::Row) -> rusqlite::Result<LatestRun> {
    let malformed = |error: serde_json::Error| rusqlite::types::FromSqlError::Other(error.into());
    Ok(LatestRun {
        time: row.get(0)?,
        outcome: serde_json::from_value(row.get::<_, String>(1)?.into()).map_err(malformed)?,
        run: Run {
            step: Digest::from_bytes(row.get(2)?),
            folder: row.get(3)?,
            name: row.get(4)?,
            command: row.get(5)?,
            reasons: serde_json::from_str(&row.get::<_, String>(6)?).map_err(malformed)?,
        },
    })
}
