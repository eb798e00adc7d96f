//! Logs everything that a run reads from the disk. The run has no other access to it.
//!
//! Each path is looked up or listed only once, and bytes that are read again are checked against their
//! first hash. So the log is what the guest saw, whatever happens to the disk meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use autocache_core::base::{Search, Stat};

use super::fault::Errno;
use super::grants::{Grants, Kind, Listing};
use super::path::GuestPath;

/// Files are cached in memory, and checked when they are read again, in pieces of this size.
pub(super) const PIECE: u64 = 1 << 20;

/// At most this many bytes of input stay in memory.
const MAX_CACHED: usize = 64 << 20;

/// What was found at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Observed {
    Absent,
    File,
    Folder,
    Link(Vec<u8>),
    Special,
    /// A file or nothing, which the guest replaced without learning which.
    Replaced,
}

/// A file whose bytes or size the guest read.
pub(crate) struct Source {
    pub digest: blake3::Hash,
    /// Taken before the first byte was read.
    pub stat: Stat,
    /// Whether an output takes its mode.
    pub gives_mode: bool,
    size: u64,
    /// The last is shorter than [`PIECE`], and may be empty.
    pub(super) pieces: Vec<blake3::Hash>,
}

/// Why the log does not fully describe the run, which therefore cannot be stored.
#[derive(Debug)]
pub(crate) enum Problem {
    Changed(GuestPath),
    Unreadable(GuestPath, io::Error),
}

#[derive(Default)]
pub(crate) struct Log {
    pub found: BTreeMap<GuestPath, Observed>,
    pub sources: BTreeMap<GuestPath, Source>,
    pub listings: BTreeMap<GuestPath, Listing>,
    pub problem: Option<Problem>,
}

pub(super) struct Recorder {
    pub grants: Arc<Grants>,
    pub log: Log,
    cached: HashMap<blake3::Hash, Vec<u8>>,
    cached_bytes: usize,
}

impl Recorder {
    pub fn new(grants: Arc<Grants>) -> Self {
        Self {
            grants,
            log: Log::default(),
            cached: HashMap::new(),
            cached_bytes: 0,
        }
    }

    pub fn observe(&mut self, path: &[u8]) -> Result<Observed, Errno> {
        let found = observe(&self.grants, path).map_err(|error| self.fail(path, error))?;
        self.log.found.insert(path.to_vec(), found.clone());
        Ok(found)
    }

    pub fn list(&mut self, path: &[u8]) -> Result<&Listing, Errno> {
        if !self.log.listings.contains_key(path) {
            let listing = self
                .grants
                .list(path)
                .map_err(|error| self.fail(path, error))?;
            self.log.listings.insert(path.to_vec(), listing);
        }
        Ok(&self.log.listings[path])
    }

    pub fn size(&mut self, path: &[u8]) -> Result<u64, Errno> {
        if !self.log.sources.contains_key(path) {
            let source = self.digest(path).map_err(|error| self.fail(path, error))?;
            self.log.sources.insert(path.to_vec(), source);
        }
        Ok(self.log.sources[path].size)
    }

    /// Fills `buffer`, unless the file ends first.
    pub fn read(&mut self, path: &[u8], offset: u64, buffer: &mut [u8]) -> Result<usize, Errno> {
        let left = self.size(path)?.saturating_sub(offset);
        let wanted = left.min(buffer.len() as u64) as usize;
        let mut done = 0;
        while done < wanted {
            let at = offset + done as u64;
            let piece = &self.piece(path, at / PIECE)?[(at % PIECE) as usize..];
            let count = piece.len().min(wanted - done);
            buffer[done..done + count].copy_from_slice(&piece[..count]);
            done += count;
        }
        Ok(done)
    }

    /// Whether `search` finds something in the files that were read. One that has become unreadable counts as a find.
    pub fn inputs_may_hold(&mut self, mut search: Search) -> bool {
        let sources = self.log.sources.iter();
        for (path, pieces) in
            Vec::from_iter(sources.map(|(path, source)| (path.clone(), source.pieces.len())))
        {
            for index in 0..pieces as u64 {
                let Ok(piece) = self.piece(&path, index) else {
                    return true;
                };
                search.feed(piece);
            }
        }
        search.found()
    }

    fn digest(&mut self, path: &[u8]) -> io::Result<Source> {
        let (mut file, stat) = self.grants.open_file(path)?;
        let mut whole = blake3::Hasher::new();
        let mut pieces = Vec::new();
        let mut size = 0;
        loop {
            let piece = read_piece(&mut file, stat.size.saturating_sub(size))?;
            let is_last = (piece.len() as u64) < PIECE;
            whole.update(&piece);
            let hash = if size == 0 {
                whole.finalize()
            } else {
                blake3::hash(&piece)
            };
            size += piece.len() as u64;
            pieces.push(hash);
            self.cache(hash, piece);
            if is_last {
                return Ok(Source {
                    digest: whole.finalize(),
                    stat,
                    gives_mode: false,
                    size,
                    pieces,
                });
            }
        }
    }

    fn piece(&mut self, path: &[u8], index: u64) -> Result<&[u8], Errno> {
        let hash = self.log.sources[path].pieces[index as usize];
        if !self.cached.contains_key(&hash) {
            let read = self.grants.open_file(path).and_then(|(mut file, _)| {
                file.seek(SeekFrom::Start(index * PIECE))?;
                read_piece(&mut file, PIECE)
            });
            let piece = read.map_err(|error| self.fail(path, error))?;
            if blake3::hash(&piece) != hash {
                self.log.problem = Some(Problem::Changed(path.to_vec()));
                return Err(Errno::Io);
            }
            self.cache(hash, piece);
        }
        Ok(&self.cached[&hash])
    }

    fn cache(&mut self, hash: blake3::Hash, piece: Vec<u8>) {
        if self.cached_bytes + piece.len() > MAX_CACHED {
            self.cached.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += piece.len();
        self.cached.insert(hash, piece);
    }

    fn fail(&mut self, path: &[u8], error: io::Error) -> Errno {
        let errno = Errno::from(&error);
        self.log
            .problem
            .get_or_insert(Problem::Unreadable(path.to_vec(), error));
        errno
    }
}

pub(crate) fn observe(grants: &Grants, path: &[u8]) -> io::Result<Observed> {
    Ok(match grants.kind(path)? {
        None => Observed::Absent,
        Some(Kind::File) => Observed::File,
        Some(Kind::Folder) => Observed::Folder,
        Some(Kind::Link) => Observed::Link(grants.read_link(path)?),
        Some(Kind::Special) => Observed::Special,
    })
}

fn read_piece(file: &mut impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut piece = Vec::with_capacity(expected.min(PIECE) as usize);
    file.take(PIECE).read_to_end(&mut piece)?;
    Ok(piece)
}
