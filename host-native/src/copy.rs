//! Hashes a file in bounded memory, and can copy it in the same pass.

use std::fs::File;
use std::io::{self, Read, Write};

use autocache_core::base::Digest;
use autocache_core::record::Blob;
use cap_std::fs::{Dir, OpenOptions};

use crate::platform;

/// A buffer of this size fits in the processor's second-level cache.
const PIECE: u64 = 128 << 10;
/// From this size on, threads save more time than they take to start.
pub(crate) const THREADED_SIZE: u64 = 16 << 20;
const THREADED_PIECE: u64 = 4 << 20;

/// Reads `source`, which is about `size` bytes long, to its end. `each` sees every piece.
pub(crate) fn hash(
    mut source: impl Read,
    size: u64,
    mut each: impl FnMut(&[u8]) -> io::Result<()> + Send,
) -> io::Result<Blob> {
    let threaded = size >= THREADED_SIZE && has_threads();
    let limit = if threaded {
        THREADED_PIECE
    } else {
        size.clamp(4096, PIECE)
    };
    let mut buffer = vec![0; limit as usize];
    let mut hasher = blake3::Hasher::new();
    loop {
        let piece = match source.read(&mut buffer) {
            Ok(0) => return Ok(blob_of(&hasher)),
            Ok(length) => &buffer[..length],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        if threaded {
            rayon::join(|| each(piece), || hasher.update_rayon(piece)).0?;
        } else {
            hasher.update(piece);
            each(piece)?;
        }
    }
}

/// The digest and the size of all that `hasher` was given.
pub(crate) fn blob_of(hasher: &blake3::Hasher) -> Blob {
    let (digest, size) = (Digest::from_bytes(hasher.finalize().into()), hasher.count());
    Blob { digest, size }
}

/// The digest of the regular file at `path`.
pub(crate) fn hash_file(path: &std::path::Path) -> io::Result<Digest> {
    let (file, metadata) = platform::open_regular(path)?;
    Ok(hash(file, metadata.len(), |_| Ok(()))?.digest)
}

/// Starts the thread pool. Returns false if threads cannot be created, as under a limit on processes.
pub(crate) fn has_threads() -> bool {
    use std::error::Error;
    static STARTED: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    // An error with no source means that the program has started the pool itself.
    *STARTED.get_or_init(|| {
        let started = rayon::ThreadPoolBuilder::new().build_global();
        started.err().is_none_or(|error| error.source().is_none())
    })
}

/// How a file is duplicated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    /// A reflink where the file system has them.
    CloneOrCopy,
    Copy,
}

pub(crate) struct Duplicate {
    pub file: File,
    pub blob: Blob,
    pub is_reflink: bool,
}

/// Creates `name` in `folder` as a copy of `source`, and hashes the copied bytes. `inspect` sees every byte.
pub(crate) fn duplicate(
    source: &File,
    size: u64,
    (folder, name): (&Dir, &str),
    method: Method,
    inspect: &mut (dyn FnMut(&[u8]) + Send),
) -> io::Result<Duplicate> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create_new(true);
    let create = || Ok(folder.open_with(name, &options)?.into_std());
    let (mut file, is_reflink) = match method {
        Method::CloneOrCopy => platform::clone_or_create(source, folder, name, create)?,
        Method::Copy => (create()?, false),
    };
    let blob = if is_reflink {
        hash(&file, size, |piece| {
            inspect(piece);
            Ok(())
        })
    } else {
        hash(source, size, |piece| {
            inspect(piece);
            file.write_all(piece)
        })
    };
    Ok(Duplicate {
        file,
        blob: blob?,
        is_reflink,
    })
}
