//! The journal: one appended line for each step and each change, which the index folds in later.
//!
//! Appending takes no lock. A line is one `write` with a newline on both sides, so a line that a full disk cut short damages
//! no other line. The index remembers how far it has read each file, in the same transaction as what it read, so every line
//! counts once. A file is known by its first line, and keeps that identity when it is renamed.
//!
//! Lines have no checksum. So a line only says which records and blobs to look at, and damage can spoil only a count.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use autocache_core::base::{Digest, Key, Reason, RecordId};
pub use autocache_core::report::Outcome;
use serde::{Deserialize, Serialize};

use super::layout::{self, JOURNAL, LIVE};
use super::meter::Meter;
use crate::error::{Doing, Result, if_found};
use crate::{clock, platform};

/// The process whose line takes the journal past a multiple of this size folds it into the index.
const FOLD_EVERY: u64 = 512 << 10;
/// How long a retired (renamed) file is kept after its last write. A process that opened it earlier may still append to it.
const RETIRED_FOR: Duration = Duration::from_secs(120);
/// No line that we write comes near this.
const MAX_LINE: u64 = 1 << 20;
/// A longer text is cut, which keeps the lines short.
const MAX_TEXT: usize = 2000;

/// One step, for the statistics.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CountedStep {
    pub outcome: Outcome,
    pub project: String,
    /// The record that was hit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<(Key, RecordId)>,
    /// The nanoseconds that the hit saved.
    #[serde(default)]
    pub saved: u64,
    /// The step fetched its record from a remote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remote: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

/// What `explain` shows of a step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Run {
    pub step: Digest,
    pub folder: String,
    pub name: String,
    pub command: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
}

impl Run {
    pub fn new(step: Digest, folder: &str, name: &str, command: &str, reasons: &[Reason]) -> Self {
        let short = |reason: &Reason| {
            Reason::from_parts(
                reason.kind.clone(),
                cut(&reason.subject, MAX_TEXT),
                cut(&reason.message, MAX_TEXT),
            )
        };
        Self {
            step,
            folder: folder.into(),
            name: cut(name, MAX_TEXT),
            command: cut(command, MAX_TEXT),
            reasons: reasons.iter().map(short).collect(),
        }
    }
}

/// At most `most` bytes of `text`, followed by an ellipsis if there was more.
pub fn cut(text: &str, most: usize) -> String {
    if text.len() > most {
        format!("{}…", &text[..text.floor_char_boundary(most)])
    } else {
        text.into()
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Event {
    /// The records under this key have changed.
    Changed(Key),
    /// Records that used these blobs have gone.
    Released(Vec<Digest>),
    Step(CountedStep),
    /// An entry was used as part of another step, which is counted under its own entry.
    Used(Key, RecordId),
}

/// Maintenance that is due. The engine runs it once nobody is waiting for the step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Maintenance {
    None,
    /// Fold the journal in, if that needs no wait.
    Fold,
    /// Fold, collect and sweep.
    Collect,
}

/// A store's journal, for appending and for folding.
pub(crate) struct Journal {
    store: PathBuf,
    meter: Arc<Meter>,
    /// The live file stays open for a moment, since opening it costs more than appending a line.
    open: Mutex<Option<(Instant, Arc<File>)>>,
}

impl Journal {
    /// How long the live file stays open. It must be far less than `RETIRED_FOR`.
    const OPEN_FOR: Duration = Duration::from_millis(50);

    pub(super) fn new(store: &Path, meter: Arc<Meter>) -> Self {
        Self {
            store: store.into(),
            meter,
            open: Mutex::default(),
        }
    }

    fn file(&self, open: impl FnOnce() -> io::Result<File>) -> io::Result<Arc<File>> {
        let mut kept = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        match &*kept {
            Some((since, file)) if since.elapsed() < Self::OPEN_FOR => Ok(file.clone()),
            _ => Ok(kept.insert((Instant::now(), Arc::new(open()?))).1.clone()),
        }
    }

    /// Counts a step. It waits for no lock and opens no database.
    pub(crate) fn count(&self, mut step: CountedStep) -> Result<Maintenance> {
        if step.project.len() > MAX_TEXT {
            step.project = cut(&step.project, MAX_TEXT);
        }
        self.append(&Event::Step(step))
    }

    /// Marks an entry as used, without counting a step.
    pub(crate) fn count_use(&self, key: Key, id: RecordId) -> Result<Maintenance> {
        self.append(&Event::Used(key, id))
    }

    pub(super) fn append(&self, event: &Event) -> Result<Maintenance> {
        let path = || self.store.join(JOURNAL).join(LIVE);
        let append = || {
            let mut line = Vec::with_capacity(512);
            line.push(b'\n');
            serde_json::to_writer(&mut line, &(clock::now(), event))?;
            line.push(b'\n');
            let file = self.file(|| {
                layout::open_shared(&self.store, &path(), OpenOptions::new().append(true))
            })?;
            let mut file = &*file;
            file.write_all(&line)?;
            let (end, length) = (file.stream_position()?, line.len() as u64);
            self.meter.add_appended(end.saturating_sub(length)..end);
            let is_large = end % FOLD_EVERY < length;
            Ok(if is_large {
                Maintenance::Fold
            } else {
                Maintenance::None
            })
        };
        append().or_else(|error| Err(error).doing("write", path()))
    }

    /// The room that its files take on the disk.
    pub(super) fn disk_usage(&self) -> u64 {
        let files = layout::children(&self.store.join(JOURNAL));
        files.map(|file| layout::disk_usage(&file)).sum()
    }

    /// Retires the live file if the journal takes more than `room`, and waits until no process should still be appending to it.
    /// Returns the retired files, which can go after the next fold.
    ///
    /// A process that stalls for longer between opening the file and writing loses its count. It cannot lose a change to the
    /// records, since it holds the write lock for that, and the fold waits for the lock.
    pub(super) fn retire_if_over(&self, room: u64) -> Vec<PathBuf> {
        let folder = self.store.join(JOURNAL);
        if self.disk_usage() <= room {
            return Vec::new();
        }
        retire(&folder.join(LIVE));
        let files = layout::children(&folder).map(|file| file.path());
        let retired = files.filter(|path| !path.ends_with(LIVE)).collect();
        std::thread::sleep(Self::OPEN_FOR * 2);
        retired
    }

    /// Opens every file of the journal, oldest first.
    pub(super) fn files(&self) -> Result<Vec<JournalFile>> {
        let folder = self.store.join(JOURNAL);
        // Retired files are named by their time in digits, which sort before the live one's name.
        let mut names = layout::names(&folder).doing("list", &folder)?;
        names.sort_unstable();
        let open = |name: &String| {
            JournalFile::open(&folder.join(name))
                .doing("read", folder.join(name))
                .transpose()
        };
        names.iter().filter_map(open).collect()
    }
}

pub(super) struct JournalFile {
    pub id: Digest,
    path: PathBuf,
    /// Nothing had been added for a long time when it was opened.
    was_quiet: bool,
    reader: BufReader<File>,
}

impl JournalFile {
    /// `None` if it has no whole line yet.
    fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::open(path) {
            // The sweep finds the records that another user's unreadable lines announce.
            Err(_) if !path.ends_with(LIVE) && platform::shuts_us_out(path) => None,
            opened => if_found(opened)?,
        };
        let Some(file) = file else {
            return Ok(None);
        };
        let (mut reader, mut first) = (BufReader::new(file), Vec::new());
        let is_whole = read_line(&mut reader, &mut first)? && read_line(&mut reader, &mut first)?;
        Ok(is_whole.then(|| Self {
            id: Digest::of(first),
            path: path.into(),
            was_quiet: layout::is_older(path, RETIRED_FOR),
            reader,
        }))
    }

    /// Passes on each event after `offset` with its time, and returns the offset to go on from.
    pub(super) fn read_from(
        &mut self,
        offset: u64,
        mut each: impl FnMut(i64, Event),
    ) -> Result<u64> {
        let metadata = self.reader.get_ref().metadata();
        let length = metadata.doing("read", &self.path)?.len();
        // If the file was truncated, reading resumes at its new end.
        let start = SeekFrom::Start(offset.min(length));
        let mut offset = self.reader.seek(start).doing("read", &self.path)?;
        let (mut line, now) = (Vec::new(), clock::now());
        while offset < length && read_line(&mut self.reader, &mut line).doing("read", &self.path)? {
            offset += line.len() as u64;
            if line.len() > 1
                && let Ok((time, event)) = serde_json::from_slice::<(i64, _)>(&line)
            {
                // A time in the future would protect the entry from eviction.
                each(time.min(now).max(0), event);
            }
            line.clear();
        }
        Ok(offset)
    }

    /// Retires the live file if it is large, or removes an idle retired one. Call it once everything up to `offset` is committed
    /// to the index. A failure only leaves the file for the next fold.
    pub(super) fn tidy(self, offset: u64) {
        if !self.path.ends_with(LIVE) {
            if self.was_quiet {
                let _ = fs::remove_file(&self.path);
            }
        } else if offset >= FOLD_EVERY {
            retire(&self.path);
        }
    }
}

/// A failure only leaves the file live.
fn retire(live: &Path) {
    let file = OpenOptions::new().append(true).open(live);
    let _ = file.and_then(|file| file.set_modified(std::time::SystemTime::now()));
    let _ = fs::rename(live, live.with_file_name(format!("{:020}", clock::now())));
}

/// Appends a line to `line`. Returns false if the line is still being written.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    let length = reader.take(MAX_LINE).read_until(b'\n', line)?;
    Ok(length as u64 == MAX_LINE || length > 0 && line.ends_with(b"\n"))
}
