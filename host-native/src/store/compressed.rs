//! Blobs that the `compress` setting made smaller. Such a file is a zstd frame, shorter than the blob that it holds.
//!
//! Only a step's outputs are compressed. The library hands out paths into the store, so its blobs stay uncompressed.

use std::fs::File;
use std::io::{self, Read, Seek};

use autocache_core::record::Blob;

use super::blobs::{Blobs, StagedBlob};
use super::layout::{self, TEMPORARIES, Temporary};
use crate::platform;

const LEVEL: i32 = 3;
/// A smaller file takes one block of the disk either way.
const SMALLEST: u64 = 4096;
/// Bounds the memory that a frame can ask for.
pub const MAX_WINDOW_LOG: u32 = 23;

impl Blobs {
    /// `staged` in its compressed form, if that saves an eighth or more.
    pub(super) fn compress(&self, staged: StagedBlob) -> StagedBlob {
        let blob = staged.blob;
        let compress = || -> io::Result<Option<Temporary>> {
            let plain = File::open(staged.temporary.path())?;
            let (temporary, mut file) = Temporary::create(&self.store)?;
            zstd::stream::copy_encode(&plain, &mut file, LEVEL)?;
            platform::set_mode(&file, 0o400)?;
            Ok((file.stream_position()? <= blob.size - blob.size / 8).then_some(temporary))
        };
        match (blob.size > SMALLEST).then(compress) {
            Some(Ok(Some(temporary))) => StagedBlob { temporary, blob },
            _ => staged,
        }
    }

    /// The plain bytes of a compressed blob, in a file that has no name. They are not checked yet.
    pub(super) fn expand(&self, compressed: File, blob: Blob) -> Option<File> {
        let mut decoder = zstd::Decoder::new(compressed).ok()?;
        decoder.window_log_max(MAX_WINDOW_LOG).ok()?;
        let (_name, mut file) = Temporary::create(&self.store).ok()?;
        let length = io::copy(&mut decoder.take(blob.size.saturating_add(1)), &mut file).ok()?;
        (length == blob.size && file.rewind().is_ok()).then_some(file)
    }

    /// Whether the blob's file is uncompressed, judging by its size.
    pub fn is_plain(&self, blob: Blob) -> bool {
        let metadata = self.path(blob.digest).metadata();
        metadata.is_ok_and(|metadata| metadata.len() == blob.size)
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
