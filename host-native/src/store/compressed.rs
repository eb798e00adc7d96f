//! Compressed blobs. Such a file is a zstd frame, shorter than the blob that it holds.
//!
//! Only a step's outputs are compressed. The library hands out paths into the store, so its blobs stay uncompressed.

use std::fs::File;
use std::io::{self, Read, Seek};

use autocache_core::record::{Blob, Record, StepKind};
use serde::{Deserialize, Serialize};

use super::blobs::{Blobs, StagedBlob};
use super::layout::Temporary;
use crate::platform;

const LEVEL: i32 = 1;
/// A smaller file takes one block of the disk either way.
const SMALLEST: u64 = 4096;
/// An object this large is mostly debug information, which shrinks to a quarter, and took far longer to compile than to expand.
const LARGE_OBJECT: u64 = 128 << 10;
/// Bounds the memory that a frame can ask for.
pub const MAX_WINDOW_LOG: u32 = 23;

/// Which of the steps' outputs are kept compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    None,
    /// A C or C++ compile's large outputs, unless they are reflinks, which take no room while the build has them too.
    LargeObjects,
    All,
}

impl Compression {
    pub(super) fn covers(self, record: &Record, staged: &StagedBlob) -> bool {
        match self {
            Self::None => false,
            Self::LargeObjects => {
                staged.blob.size >= LARGE_OBJECT
                    && !staged.is_reflink
                    && StepKind::of(&record.step) == Some(StepKind::Cc)
            }
            Self::All => !record.trees.is_empty(),
        }
    }
}

pub(super) fn decoder(compressed: File, blob: Blob) -> io::Result<impl Read> {
    let mut decoder = zstd::Decoder::new(compressed)?;
    decoder.window_log_max(MAX_WINDOW_LOG)?;
    Ok(decoder.take(blob.size.saturating_add(1)))
}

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
            Some(Ok(Some(temporary))) => StagedBlob {
                temporary,
                blob,
                is_reflink: false,
            },
            _ => staged,
        }
    }

    /// Whether the blob's file is uncompressed, judging by its size.
    pub fn is_plain(&self, blob: Blob) -> bool {
        let metadata = self.path(blob.digest).metadata();
        metadata.is_ok_and(|metadata| metadata.len() == blob.size)
    }
}
