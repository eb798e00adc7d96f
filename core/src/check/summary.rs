//! A summary of a whole scan, which lets a hit on many inputs do little but `stat` them.
//!
//! A scan depends only on what [`Files`] returns. A summary keeps the paths that the scan asked about and a hash of their stat data.
//! Unchanged stat data means an unchanged digest for a file, target for a link, and names for a folder. So if every `stat`
//! returns what it did before, a new scan would find the same content.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::declared::{Declared, ScanError};
use super::fence::Fence;
use super::inputs::{self, Scan};
use crate::base::{
    BATCH, ContentHash, Digest, Fields, FileError, FileResult, Files, Ignored, Kind, Links, Path,
    Stat, envelope,
};
use crate::record::listing;

const DOCUMENT: &str = "autocache 1 summary";

/// A smaller scan takes less time than writing its summary.
const MIN_PATHS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Summary {
    declared: Digest,
    content: ContentHash,
    /// The paths whose own stat data was asked for, and those whose links were followed.
    asked: [Vec<Path>; 2],
    answers: [Digest; 2],
    listed: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    path: Path,
    /// `None` for a folder that had no fence.
    fence: Option<Fence>,
    /// `None` if there was no folder.
    names: Option<Digest>,
}

const LINKS: [Links; 2] = [Links::Keep, Links::Follow];

/// A running hash of stat data, without the fields that no scan looks at.
struct Answers {
    hasher: blake3::Hasher,
    /// Every answer so far is sure to change if its file does.
    trusted: bool,
}

impl Answers {
    fn new() -> Self {
        Self {
            hasher: blake3::Hasher::new_derive_key("autocache 1 stat data"),
            trusted: true,
        }
    }

    fn add(&mut self, stats: &[FileResult<Stat>], now: i64) {
        let mut bytes = Vec::with_capacity(stats.len() * 48);
        for stat in stats {
            let mut words = [u64::MAX; 6];
            if let Ok(stat) = stat {
                let (device, inode) = stat.identity().unwrap_or_default();
                words[..3].copy_from_slice(&[stat.kind as u64, device, inode]);
                words[3] = stat.mode.into();
                // A folder's times move with its names, which are tested apart.
                if stat.kind != Kind::Folder {
                    words[3..].copy_from_slice(&[
                        stat.size,
                        stat.mtime.cast_unsigned(),
                        stat.ctime.unwrap_or(0).cast_unsigned(),
                    ]);
                    self.trusted &= Fence::of_any_kind(stat, now).is_some();
                }
            }
            self.trusted &= !matches!(stat, Err(FileError::Other(_)));
            bytes.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        }
        self.hasher.update(&bytes);
    }

    fn finish(&self) -> Option<Digest> {
        self.trusted
            .then(|| Digest::from_bytes(self.hasher.finalize().into()))
    }
}

fn declared_hash(files: &dyn Files, declared: &Declared) -> Digest {
    let mut fields = Fields::default();
    for paths in [
        &declared.inputs[..],
        &declared.outputs,
        std::slice::from_ref(&declared.folder),
        declared.store.as_slice(),
    ] {
        fields.push((paths.len() as u64).to_le_bytes());
        fields.push_all(paths);
    }
    fields.push_all(files.ignored().map_or(&[][..], Ignored::patterns));
    fields.digest("autocache 1 declared")
}

/// Forwards a scan's calls to `files`, and records them.
struct Recorder<'a> {
    files: &'a dyn Files,
    now: i64,
    stats: [RefCell<(Vec<Path>, Answers)>; 2],
    listed: RefCell<Vec<Listed>>,
}

impl Files for Recorder<'_> {
    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        let stats = self.files.stat(paths, links);
        let (asked, answers) = &mut *self.stats[usize::from(links == LINKS[1])].borrow_mut();
        asked.extend(paths.iter().copied().cloned());
        answers.add(&stats, self.now);
        stats
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        // The stat data comes first, so that a change during the listing breaks the fence.
        let stats = self.files.stat(paths, Links::Follow);
        let lists = self.files.list(paths);
        for ((&path, stat), names) in paths.iter().zip(stats).zip(&lists) {
            self.listed.borrow_mut().push(Listed {
                path: path.clone(),
                fence: stat
                    .ok()
                    .and_then(|stat| Fence::of_any_kind(&stat, self.now)),
                names: names.clone().ok().map(listing),
            });
        }
        lists
    }

    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        self.files.digest(paths)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.files.read_link(paths)
    }

    fn ignored(&self) -> Option<&Ignored> {
        self.files.ignored()
    }
}

/// As [`inputs::scan`], with a summary if the scan is large and none of its files is too young for a fence.
pub fn scan(
    files: &dyn Files,
    declared: &Declared,
    fences: &[u8],
    now: i64,
) -> Result<(Scan, Option<Vec<u8>>), ScanError> {
    let recorder = Recorder {
        files,
        now,
        stats: LINKS.map(|_| RefCell::new((Vec::new(), Answers::new()))),
        listed: RefCell::default(),
    };
    let scan = inputs::scan(&recorder, declared, fences, now)?;
    let [(kept, kept_answers), (followed, followed_answers)] =
        recorder.stats.map(RefCell::into_inner);
    let answers = kept_answers
        .finish()
        .zip(followed_answers.finish())
        .filter(|_| scan.observations.len() >= MIN_PATHS);
    let summary = answers.map(|answers| Summary {
        declared: declared_hash(files, declared),
        content: scan.content,
        asked: [kept, followed],
        answers: answers.into(),
        listed: recorder.listed.into_inner(),
    });
    let summary = summary.map(|summary| envelope::seal(DOCUMENT, &summary));
    Ok((scan, summary))
}

/// The content that a scan would find, or `None` if `summary` is out of date.
pub fn recall(
    files: &dyn Files,
    declared: &Declared,
    summary: &[u8],
    now: i64,
) -> Option<ContentHash> {
    let summary: Summary = envelope::open(DOCUMENT, summary)
        .filter(|summary: &Summary| summary.declared == declared_hash(files, declared))?;
    let folders = summary.listed.iter().map(|listed| &listed.path);
    let stats = files.stat_all(folders, Links::Follow);
    let moved = summary.listed.iter().zip(stats);
    let moved = moved.filter(|(listed, stat)| {
        let stat = stat.as_ref().ok().filter(|stat| stat.is_reliable);
        listed.fence.is_none() || listed.fence != stat.map(Fence::of)
    });
    let (folders, names): (Vec<&Path>, Vec<Option<Digest>>) = moved
        .map(|(listed, _)| (&listed.path, listed.names))
        .unzip();
    let same_names = files
        .list(&folders)
        .into_iter()
        .map(|names| names.ok().map(listing))
        .eq(names);

    let same_stats = |side: usize| {
        let mut answers = Answers::new();
        for batch in summary.asked[side].chunks(BATCH) {
            answers.add(&files.stat_all(batch, LINKS[side]), now);
        }
        answers.finish() == Some(summary.answers[side])
    };
    (same_names && same_stats(0) && same_stats(1)).then_some(summary.content)
}
