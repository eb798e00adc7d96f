//! Files' bytes, each stored once under its digest. No blob is trusted before it has been hashed.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use autocache_core::base::Digest;
use autocache_core::record::Blob;
use cap_std::fs::Dir;

use super::compressed::decoder;
use super::layout::{self, BLOBS, Shard, TEMPORARIES, Temporary};
use crate::copy::{self, Method};
use crate::error::{Doing, Result};
use crate::platform;

#[derive(Debug, Clone)]
pub struct Blobs {
    pub(super) store: PathBuf,
}

/// A blob in a temporary file, which is removed when this is dropped.
#[derive(Debug)]
pub struct StagedBlob {
    pub(super) temporary: Temporary,
    pub blob: Blob,
    /// It shares its room on the disk with the file that it came from.
    pub(super) is_reflink: bool,
}

/// A blob's file, whose bytes are not checked yet.
pub(super) enum Stored {
    /// With its mode.
    Plain(File, u32),
    /// It gives the plain bytes, and at most one more than the blob has.
    Compressed(Box<dyn Read>),
}

impl StagedBlob {
    pub(crate) fn open(&self) -> io::Result<File> {
        File::open(self.temporary.path())
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        std::fs::read(self.temporary.path()).ok()
    }
}

/// Bytes to store.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

impl Content<'_> {
    pub(super) fn size(self) -> Result<u64> {
        match self {
            Self::File(path) => Ok(path.metadata().doing("read", path)?.len()),
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
        }
    }
}

/// The mode of a blob that was first stored from a file with `mode`. It is what a hard link shows.
pub(super) fn blob_mode(mode: u32) -> u32 {
    mode & 0o555 | 0o400
}

fn seal(file: File, temporary: Temporary, blob: Blob, mode: u32) -> io::Result<StagedBlob> {
    platform::set_mode(&file, blob_mode(mode))?;
    if mode & 0o111 != 0 {
        platform::close_program(file, || File::open(temporary.path()));
    }
    Ok(StagedBlob {
        temporary,
        blob,
        is_reflink: false,
    })
}

impl Blobs {
    pub(crate) fn new(store: &Path) -> Self {
        Self {
            store: store.into(),
        }
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        layout::sharded(&self.store, BLOBS, digest)
    }

    /// Copies `content` to a temporary file, and also returns the mode to restore it with.
    pub fn stage(&self, content: Content) -> Result<(StagedBlob, u32)> {
        match content {
            Content::File(path) => self.stage_file(path, &mut |_| {}),
            Content::Bytes(bytes) => Ok((self.stage_bytes(bytes, 0o644)?, 0o644)),
        }
    }

    /// Copies the file at `path`, and returns its mode as well. `inspect` sees every byte.
    pub fn stage_file(
        &self,
        path: &Path,
        inspect: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<(StagedBlob, u32)> {
        let (source, metadata) = platform::open_regular(path).doing("read", path)?;
        let mode = platform::mode(&metadata);
        let temporary = Temporary::reserve(&self.store);
        let folder = self.store.join(TEMPORARIES);
        let mut stage = || {
            let open = || Dir::open_ambient_dir(&folder, cap_std::ambient_authority());
            let folder = layout::with_parents(&self.store, temporary.path(), open)?;
            let name = temporary.path().file_name().unwrap_or_default();
            let target = (&folder, &*name.to_string_lossy());
            copy::duplicate(
                &source,
                metadata.len(),
                target,
                Method::CloneOrCopy,
                inspect,
            )
        };
        let staged = stage().and_then(|copy| {
            Ok(StagedBlob {
                is_reflink: copy.is_reflink,
                ..seal(copy.file, temporary, copy.blob, mode)?
            })
        });
        Ok((staged.doing("write to", folder)?, mode))
    }

    pub fn stage_bytes(&self, bytes: &[u8], mode: u32) -> Result<StagedBlob> {
        let mut writer = self.writer()?;
        writer.write(bytes)?;
        writer.finish(mode)
    }

    pub(crate) fn digests_in(&self, shard: u8) -> Result<Shard<Digest>> {
        layout::read_shard(&self.store, BLOBS, shard)
    }

    /// For bytes that arrive in pieces.
    pub fn writer(&self) -> Result<BlobWriter> {
        let (temporary, file) =
            Temporary::create(&self.store).doing("write to", self.store.join(TEMPORARIES))?;
        Ok(BlobWriter {
            temporary,
            file,
            hasher: blake3::Hasher::new(),
        })
    }

    /// Moves a staged blob into place, over any file that is there.
    pub(crate) fn publish(&self, staged: StagedBlob) -> Result<()> {
        let path = self.path(staged.blob.digest);
        if path.is_dir() {
            layout::remove(&path)?;
        }
        staged
            .temporary
            .rename(&self.store, &path)
            .doing("write", path)
    }

    pub(super) fn open_stored(&self, blob: Blob) -> Option<Stored> {
        let (file, metadata) = platform::open_regular(&self.path(blob.digest)).ok()?;
        match metadata.len().cmp(&blob.size) {
            Ordering::Equal => Some(Stored::Plain(file, platform::mode(&metadata))),
            Ordering::Less => Some(Stored::Compressed(Box::new(decoder(file, blob).ok()?))),
            Ordering::Greater => None,
        }
    }

    /// The blob's uncompressed bytes, which are not checked.
    pub(crate) fn reader(&self, blob: Blob) -> Option<Box<dyn Read>> {
        Some(match self.open_stored(blob)? {
            Stored::Plain(file, _) => Box::new(file),
            Stored::Compressed(plain) => plain,
        })
    }

    /// Opens a blob at its start, if it is intact. The handle outlives eviction.
    pub fn open(&self, blob: Blob) -> Option<File> {
        let mut file = match self.open_stored(blob)? {
            Stored::Plain(file, _) => file,
            Stored::Compressed(mut plain) => {
                let mut file = self.scratch_file().ok()?;
                io::copy(&mut plain, &mut file)
                    .and_then(|_| file.rewind())
                    .ok()?;
                file
            }
        };
        (is_intact(&file, blob) && file.rewind().is_ok()).then_some(file)
    }

    pub fn is_intact(&self, blob: Blob) -> bool {
        self.reader(blob)
            .is_some_and(|plain| is_intact(plain, blob))
    }

    /// The file that holds a blob's plain bytes, if it is intact.
    pub fn intact_path(&self, blob: Blob) -> Option<PathBuf> {
        (self.is_plain(blob) && self.is_intact(blob)).then(|| self.path(blob.digest))
    }

    /// A blob's bytes, if it is intact.
    pub fn read(&self, blob: Blob) -> Option<Vec<u8>> {
        let (mut plain, mut bytes) = (self.reader(blob)?, Vec::new());
        bytes
            .try_reserve_exact(usize::try_from(blob.size).ok()?)
            .ok()?;
        (plain.read_to_end(&mut bytes).is_ok() && Digest::of(&bytes) == blob.digest)
            .then_some(bytes)
    }

    /// An empty file on the store's disk, which has no name.
    pub fn scratch_file(&self) -> io::Result<File> {
        Temporary::create(&self.store).map(|(_, file)| file)
    }

    /// Removes this process's temporary files. Call it before exiting without running destructors.
    pub fn abandon_temporaries(&self) {
        layout::remove_staged(&self.store.join(TEMPORARIES), std::process::id());
    }
}

pub(super) fn is_intact(plain: impl Read, blob: Blob) -> bool {
    copy::hash(plain, blob.size, |_| Ok(())).is_ok_and(|found| found == blob)
}

#[derive(Debug)]
pub struct BlobWriter {
    temporary: Temporary,
    file: File,
    hasher: blake3::Hasher,
}

impl BlobWriter {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.file
            .write_all(bytes)
            .doing("write", self.temporary.path())
    }

    pub fn finish(self, mode: u32) -> Result<StagedBlob> {
        let blob = copy::blob_of(&self.hasher);
        let path = self.temporary.path().to_owned();
        seal(self.file, self.temporary, blob, mode).doing("write", path)
    }
}
