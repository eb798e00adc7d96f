//! The sharded blobs alone, with no records, index or eviction.

use std::path::{Path, PathBuf};

use autocache_core::base::Digest;
use autocache_core::record::Blob;

use crate::error::{CacheError, Doing, Result, if_found};
use crate::store::{Blobs, Content, is_store};

/// Files by their digest, in a folder of their own. Equal bytes are stored once, and nothing is ever evicted.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let blobs = autocache::BlobStore::new(folder.path())?;
/// let digest = blobs.put_bytes("hello")?;
/// assert_eq!(std::fs::read(blobs.get(digest).expect("it was just stored"))?, b"hello");
/// assert_eq!((blobs.count()?, blobs.total_size()?), (1, 5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct BlobStore(Blobs);

impl BlobStore {
    /// Uses `dir`, and makes it if it is missing. It cannot be a cache's folder, whose sweep removes blobs that have no entry.
    pub fn new(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        if is_store(dir) {
            return Err(CacheError::Invalid(format!(
                "`{}` is an AutoCache store; give the BlobStore a folder of its own",
                dir.display()
            )));
        }
        // Create a subfolder now, because a cache that is opened on an empty folder would adopt it.
        let real = std::fs::create_dir_all(dir.join(crate::store::layout::BLOBS))
            .and_then(|()| dunce::canonicalize(dir));
        Ok(Self(Blobs::new(&real.doing("create", dir)?)))
    }

    /// Stores a copy of `file`.
    pub fn put(&self, file: impl AsRef<Path>) -> Result<Digest> {
        self.put_content(Content::File(file.as_ref()))
    }

    /// Stores `bytes`.
    pub fn put_bytes(&self, bytes: impl AsRef<[u8]>) -> Result<Digest> {
        self.put_content(Content::Bytes(bytes.as_ref()))
    }

    fn put_content(&self, content: Content) -> Result<Digest> {
        let (staged, _) = self.0.stage(content)?;
        let blob = staged.blob;
        if !self.0.is_intact(blob) {
            self.0.publish(staged)?;
        }
        Ok(blob.digest)
    }

    /// The blob's read-only file, if its bytes still have that digest.
    pub fn get(&self, digest: Digest) -> Option<PathBuf> {
        let path = self.0.path(digest);
        let size = path.metadata().ok()?.len();
        self.0.is_intact(Blob { digest, size }).then_some(path)
    }

    /// Removes the blob. False if there was none.
    pub fn remove(&self, digest: Digest) -> Result<bool> {
        let path = self.0.path(digest);
        Ok(if_found(crate::platform::remove_file(&path))
            .doing("remove", path)?
            .is_some())
    }

    /// The number of blobs.
    pub fn count(&self) -> Result<u64> {
        self.sum(|_| 1)
    }

    /// Their size in bytes.
    pub fn total_size(&self) -> Result<u64> {
        // A blob that is removed meanwhile counts as zero.
        self.sum(|digest| self.0.path(digest).metadata().map_or(0, |file| file.len()))
    }

    fn sum(&self, measure: impl Fn(Digest) -> u64) -> Result<u64> {
        let mut sum = 0;
        for shard in 0..=u8::MAX {
            let digests = self.0.digests_in(shard)?.named;
            sum += digests.into_iter().map(&measure).sum::<u64>();
        }
        Ok(sum)
    }
}
