//! Fences: stat data that lets an earlier reading of a file stand.

use std::borrow::Cow;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::base::{Digest, FileError, FileResult, Files, Kind, Path, Stat, envelope};

const DOCUMENT: &str = "autocache 1 fences";

const SECOND: i64 = 1_000_000_000;
/// Covers the tick of a clock that shows fractions: 10 ms at worst on Linux and exFAT, 16 ms on Windows.
const FINE_TICK: i64 = SECOND / 20;
/// FAT keeps times to two seconds.
const COARSE_TICK: i64 = 2 * SECOND + FINE_TICK;
/// A write stamps the file when it starts, and may then go on. This allows for 100 MB a second.
const WRITE_NANOS_PER_BYTE: i64 = 10;

/// Which stat data a fence compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum FenceKind {
    /// Size, mtime, ctime, inode and device. `cp -p`, `tar x` and `touch -r` change bytes and move only ctime.
    #[default]
    Source,
    /// Size and mtime alone, for files whose ctime moves because they are linked or their mode is set.
    SizeAndMtime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub size: u64,
    #[serde(with = "postcard::fixint::le")]
    pub mtime: i64,
    pub ctime: Option<i64>,
    pub inode: Option<u64>,
    pub device: Option<u64>,
}

impl Fence {
    /// A fence for a file that is read after `stat` was taken, which in turn was after `now`.
    ///
    /// There is none for anything but a regular file, for one so young that a second write could
    /// leave the same times, or where the host lacks the ctime that a source fence needs.
    pub fn new(stat: &Stat, kind: FenceKind, now: i64) -> Option<Self> {
        if stat.kind != Kind::File {
            return None;
        }
        let fence = match kind {
            FenceKind::Source => stat.ctime.map(|_| Self::of(stat))?,
            FenceKind::SizeAndMtime => Self {
                ctime: None,
                inode: None,
                device: None,
                ..Self::of(stat)
            },
        };
        fence.is_settled(now).then_some(fence)
    }

    /// All of a file's stat data, whatever its age.
    pub fn of(stat: &Stat) -> Self {
        Self {
            size: stat.size,
            mtime: stat.mtime,
            ctime: stat.ctime,
            inode: stat.inode,
            device: stat.device,
        }
    }

    /// Whether a write after `now` is sure to leave other times.
    pub fn is_settled(&self, now: i64) -> bool {
        let writing = i64::try_from(self.size)
            .unwrap_or(i64::MAX)
            .saturating_mul(WRITE_NANOS_PER_BYTE);
        [Some(self.mtime), self.ctime]
            .into_iter()
            .flatten()
            .all(|time| {
                let tick = if time % SECOND == 0 {
                    COARSE_TICK
                } else {
                    FINE_TICK
                };
                time.saturating_add(tick).saturating_add(writing) < now
            })
    }

    pub fn holds(&self, stat: &Stat) -> bool {
        stat.kind == Kind::File
            && (self.size, self.mtime) == (stat.size, stat.mtime)
            && (self.ctime.is_none() || self.ctime == stat.ctime)
            && (self.inode.is_none() || self.inode == stat.inode)
            && (self.device.is_none() || self.device == stat.device)
    }
}

#[derive(Serialize, Deserialize)]
struct Fenced<'a> {
    #[serde(with = "serde_bytes")]
    path: &'a [u8],
    fence: Fence,
    digest: Digest,
}

struct Known {
    fence: Fence,
    digest: Digest,
    used: bool,
}

/// Digests files, reading only those that a document of fences cannot vouch for.
pub struct Reader<'a> {
    pub files: &'a dyn Files,
    now: i64,
    known: FxHashMap<Cow<'a, [u8]>, Known>,
    learned: bool,
}

impl<'a> Reader<'a> {
    /// A damaged or empty `document` vouches for nothing. `now` was read before any `stat`.
    pub fn new(files: &'a dyn Files, document: &'a [u8], now: i64) -> Self {
        let entries: Vec<Fenced<'a>> = envelope::open(DOCUMENT, document).unwrap_or_default();
        let mut known = FxHashMap::with_capacity_and_hasher(entries.len(), FxBuildHasher);
        for Fenced {
            path,
            fence,
            digest,
        } in entries
        {
            known.insert(
                Cow::Borrowed(path),
                Known {
                    fence,
                    digest,
                    used: false,
                },
            );
        }
        Self {
            files,
            now,
            known,
            learned: false,
        }
    }

    /// The digest of each file, whose stat data the caller has just taken.
    pub fn digests(&mut self, wanted: &[(&Path, &Stat)]) -> Vec<FileResult<Digest>> {
        let mut unread = Vec::new();
        let mut digests = Vec::with_capacity(wanted.len());
        for (index, (path, stat)) in wanted.iter().enumerate() {
            digests.push(match self.known.get_mut(path.as_bytes()) {
                Some(known) if known.fence.holds(stat) => {
                    known.used = true;
                    Ok(known.digest)
                }
                _ => {
                    unread.push(index);
                    Err(FileError::Absent)
                }
            });
        }
        if unread.is_empty() {
            return digests;
        }
        let paths: Vec<&Path> = unread.iter().map(|&index| wanted[index].0).collect();
        for (index, answer) in unread.into_iter().zip(self.files.digest(&paths)) {
            let (path, stat) = wanted[index];
            if let (&Ok(digest), Some(fence)) =
                (&answer, Fence::new(stat, FenceKind::Source, self.now))
            {
                self.known.insert(
                    Cow::Owned(path.as_bytes().to_vec()),
                    Known {
                        fence,
                        digest,
                        used: true,
                    },
                );
                self.learned = true;
            }
            digests[index] = answer;
        }
        digests
    }

    /// Whether a fence says that the claims with this `digest` held of a folder's names as they are now.
    pub(crate) fn vouches_for_folder(&mut self, name: &[u8], stat: &Stat, digest: Digest) -> bool {
        self.known.get_mut(name).is_some_and(|known| {
            let holds = (known.fence, known.digest) == (Fence::of(stat), digest);
            known.used |= holds;
            holds
        })
    }

    /// Keeps such claims, which were tested after `stat` was taken. No file's path may equal `name`.
    pub(crate) fn fence_folder(&mut self, name: Vec<u8>, stat: &Stat, digest: Digest) {
        let fence = Fence::of(stat);
        if fence.ctime.is_some() && fence.is_settled(self.now) {
            let known = Known {
                fence,
                digest,
                used: true,
            };
            self.known.insert(Cow::Owned(name), known);
            self.learned = true;
        }
    }

    /// The document to keep for next time, if it has gained a fence. It drops those that went unused.
    pub fn finish(self) -> Option<Vec<u8>> {
        self.learned.then(|| {
            let used = self.known.iter().filter(|(_, known)| known.used);
            let mut entries: Vec<Fenced> = used
                .map(|(path, known)| Fenced {
                    path,
                    fence: known.fence,
                    digest: known.digest,
                })
                .collect();
            entries.sort_unstable_by_key(|entry| entry.path);
            envelope::seal(DOCUMENT, &entries)
        })
    }
}
