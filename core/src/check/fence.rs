//! Fences: stat data which shows that a file is unchanged since it was read, so that it need not be read again.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::base::{Digest, FileError, FileResult, Files, Path, Stat, envelope, sorted};
use crate::record::{SECOND, TICK};

const DOCUMENT: &str = "autocache 1 fences";

/// FAT keeps times to two seconds.
const COARSE_TICK: i64 = 2 * SECOND + TICK;
/// A write sets the file's times when it starts, and may go on afterwards. This allows for writing at 100 MB a second.
const WRITE_NANOS_PER_BYTE: i64 = 10;

/// A document of fences that steps share is filled up to this size with those of earlier steps. Each new step decodes all of it.
const SHARED_BYTES: usize = 48 << 10;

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
    /// leave the same times, for stat data that is not reliable, or where the host lacks the ctime that a source fence needs.
    pub fn new(stat: &Stat, kind: FenceKind, now: i64) -> Option<Self> {
        let stat = Some(stat).filter(|stat| stat.is_file() && stat.is_reliable)?;
        let fence = match kind {
            FenceKind::Source => return Self::of_any_kind(stat, now),
            FenceKind::SizeAndMtime => Self {
                ctime: None,
                inode: None,
                device: None,
                ..Self::of(stat)
            },
        };
        fence.is_settled(now).then_some(fence)
    }

    /// A source fence, for a folder or a link as well as for a regular file.
    pub(crate) fn of_any_kind(stat: &Stat, now: i64) -> Option<Self> {
        Some(Self::of(stat))
            .filter(|fence| stat.is_reliable && fence.ctime.is_some() && fence.is_settled(now))
    }

    /// All of a file's stat data, whatever its age and its file system. Unlike [`Self::new`], it cannot stand for the bytes.
    pub fn of(stat: &Stat) -> Self {
        Self {
            size: stat.size,
            mtime: stat.mtime,
            ctime: stat.ctime,
            inode: stat.inode,
            device: stat.device,
        }
    }

    /// A file of at most `size` bytes is settled at `now` if both its times are before this.
    pub fn settled_before(now: i64, size: u32) -> i64 {
        now - COARSE_TICK - i64::from(size) * WRITE_NANOS_PER_BYTE
    }

    /// Whether the file is old enough that any write after `now` will change its times.
    pub fn is_settled(&self, now: i64) -> bool {
        let writing = i64::try_from(self.size)
            .unwrap_or(i64::MAX)
            .saturating_mul(WRITE_NANOS_PER_BYTE);
        let is_old = |time: i64| {
            let tick = match time % SECOND {
                0 => COARSE_TICK,
                _ => TICK,
            };
            time.saturating_add(tick).saturating_add(writing) < now
        };
        is_old(self.mtime) && self.ctime.is_none_or(is_old)
    }

    pub fn holds(&self, stat: &Stat) -> bool {
        stat.is_file()
            && stat.is_reliable
            && (self.size, self.mtime) == (stat.size, stat.mtime)
            && (self.ctime.is_none() || self.ctime == stat.ctime)
            && (self.inode.is_none() || self.inode == stat.inode)
            && (self.device.is_none() || self.device == stat.device)
    }
}

/// The document is a list of these, each after its path.
#[derive(Serialize, Deserialize)]
struct Known {
    fence: Fence,
    digest: Digest,
    #[serde(skip)]
    used: bool,
}

/// Digests files, and reads only those that have no fence that still holds.
pub struct Reader<'a> {
    pub files: &'a dyn Files,
    pub(crate) now: i64,
    known: FxHashMap<Cow<'a, [u8]>, Known>,
    learned: bool,
    /// How many fences were set aside, and their stored form.
    aside: (usize, Vec<u8>),
}

impl<'a> Reader<'a> {
    /// A damaged or empty `document` has no fences. `now` must have been read before any `stat`.
    pub fn new(files: &'a dyn Files, document: &'a [u8], now: i64) -> Self {
        let entries: Vec<(&[u8], Known)> = envelope::open(DOCUMENT, document).unwrap_or_default();
        let borrow = |(path, known)| (Cow::Borrowed(path), known);
        let known = entries.into_iter().map(borrow).collect();
        Self {
            files,
            now,
            known,
            learned: false,
            aside: Default::default(),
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
            if let Ok(digest) = answer
                && stat.is_file()
            {
                self.remember(path.as_bytes(), stat, digest);
            }
            digests[index] = answer;
        }
        digests
    }

    /// Whether the folder is unchanged since the observations that hash to `digest` were found to hold in it.
    pub(crate) fn folder_fence_holds(&mut self, name: &[u8], stat: &Stat, digest: Digest) -> bool {
        self.known.get_mut(name).is_some_and(|known| {
            let holds =
                stat.is_reliable && (known.fence, known.digest) == (Fence::of(stat), digest);
            known.used |= holds;
            holds
        })
    }

    /// Keeps a fence for `digest`, which was computed after `stat` was taken, unless the file is too young for one.
    /// `name` is a regular file's path. For a folder, it is a name that no file's path can equal.
    pub(crate) fn remember(&mut self, name: &[u8], stat: &Stat, digest: Digest) {
        if let Some(fence) = Fence::of_any_kind(stat, self.now) {
            let known = Known {
                fence,
                digest,
                used: true,
            };
            self.known.insert(Cow::Owned(name.to_vec()), known);
            self.learned = true;
        }
    }

    /// Keeps the fences of these files only in their stored form, which takes less than half the memory. Call it when they will not
    /// be asked about again.
    pub(crate) fn set_aside(&mut self, paths: &[(&Path, &Stat)]) {
        let (count, bytes) = &mut self.aside;
        for (path, _) in paths {
            if let Some(known) = self
                .known
                .remove(path.as_bytes())
                .filter(|known| known.used)
            {
                *count += 1;
                *bytes =
                    envelope::extend(&(Bytes::new(path.as_bytes()), known), std::mem::take(bytes));
            }
        }
    }

    /// The document to keep for next time, if it has gained a fence. It drops those that went unused.
    pub fn finish(self) -> Option<Vec<u8>> {
        self.learned.then(|| {
            let used = self.known.iter().filter(|(_, known)| known.used);
            let paths = sorted(used.map(|(path, _)| &path[..])).into_iter();
            let entries = Vec::from_iter(paths.map(|path| (Bytes::new(path), &self.known[path])));
            envelope::seal_list(DOCUMENT, &entries, self.aside)
        })
    }
}

/// The fences in the document `new`, and after them as many of the other files' fences in `old` as there is room for.
pub fn merge_fences(new: &[u8], old: impl FnOnce() -> Vec<u8>) -> Cow<'_, [u8]> {
    let Some(mut room) = SHARED_BYTES.checked_sub(new.len()) else {
        return new.into();
    };
    let old = old();
    let [mut all, old]: [Vec<(&Bytes, Known)>; 2] =
        [new, &old].map(|document| envelope::open(DOCUMENT, document).unwrap_or_default());
    let has = FxHashSet::from_iter(all.iter().map(|(path, _)| *path));
    // A folder's fence, whose name ends in a NUL, is for one step's lookups.
    let others = (old.into_iter()).filter(|(path, _)| !has.contains(path) && !path.ends_with(&[0]));
    all.extend(others.map_while(|other| {
        room = room.checked_sub(envelope::extend(&other, Vec::new()).len())?;
        Some(other)
    }));
    envelope::seal(DOCUMENT, &all).into()
}
