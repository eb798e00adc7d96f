//! Transfers documents and blobs. Uploads are compressed; downloads are limited in size and checked.

use std::io::{self, Cursor, Read};
use std::sync::Mutex;

use autocache::internal::{MAX_WINDOW_LOG, RemoteState, StagedBlob, StateFile};
use autocache_core::record::Blob;
use autocache_core::remote::{MAX_DOCUMENT, blob_name};

use crate::client::{Client, Put};
use crate::deadline::Deadline;
use crate::records::Sets;
use crate::{Fault, Result};

/// The zstd level for `size` bytes. High levels take milliseconds on a small file and minutes on a large one.
fn level(size: u64) -> i32 {
    match size {
        ..0x2_0000 => 19,
        0x2_0000..0x100_0000 => 6,
        _ => 3,
    }
}

/// An upper bound on the compressed size of `size` bytes.
fn compressed_bound(size: u64) -> u64 {
    size.saturating_add(size / 128 + 1024)
}

pub struct Session<'a> {
    pub state: RemoteState<'a>,
    pub client: Client,
    /// Set when a step is waiting.
    pub deadline: Option<Deadline>,
    pub sets: Mutex<Sets>,
}

pub enum Download<T> {
    Absent,
    /// The remote returned bytes that differ from what was uploaded.
    Damaged,
    Intact(T),
}

impl<T> Download<T> {
    /// Treats damage as a failure of the remote.
    pub fn or_fault(self, name: &str) -> Result<Option<T>> {
        match self {
            Self::Absent => Ok(None),
            Self::Damaged => Err(Fault(format!("its object {name} is damaged"))),
            Self::Intact(value) => Ok(Some(value)),
        }
    }
}

impl Session<'_> {
    /// Downloads an object and passes its decompressed bytes to `take`. More than `most` of them count as damage.
    fn download(
        &self,
        name: &str,
        most: u64,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Download<()>> {
        let Some(body) = self.client.get(name, compressed_bound(most))? else {
            return Ok(Download::Absent);
        };
        let mut decoder = zstd::Decoder::new(body)?;
        decoder.window_log_max(MAX_WINDOW_LOG)?;
        let (mut buffer, mut total) = (vec![0; 128 << 10], 0);
        loop {
            let length = match decoder.read(&mut buffer) {
                Ok(0) => return Ok(Download::Intact(())),
                Ok(length) if total + length as u64 <= most => length,
                Err(error) if is_from_network(&error) => {
                    return Err(Fault(format!(
                        "the transfer of its object {name} broke off or stalled"
                    )));
                }
                _ => return Ok(Download::Damaged),
            };
            total += length as u64;
            take(&buffer[..length])?;
            self.deadline
                .iter()
                .for_each(|deadline| deadline.extend(length));
        }
    }

    pub fn get_document<T>(
        &self,
        name: &str,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Result<Download<T>> {
        let mut bytes = Vec::new();
        let found = self.download(name, MAX_DOCUMENT as u64, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        });
        Ok(match found? {
            Download::Absent => Download::Absent,
            Download::Damaged => Download::Damaged,
            Download::Intact(()) => parse(&bytes).map_or(Download::Damaged, Download::Intact),
        })
    }

    pub fn put_document(&self, name: &str, bytes: &[u8]) -> Result<Put> {
        let compressed = zstd::bulk::compress(bytes, level(bytes.len() as u64))?;
        self.client.put(name, &mut Cursor::new(compressed))
    }

    /// Downloads a blob, and stages it if its bytes match its digest.
    pub fn get_blob(&self, blob: Blob, mode: u32) -> Result<Download<StagedBlob>> {
        let mut writer = self.state.store.blobs().writer()?;
        let found = self.download(&blob_name(blob.digest), blob.size, |piece| {
            Ok(writer.write(piece)?)
        });
        let staged = writer.finish(mode)?;
        match found {
            Ok(Download::Absent) => Ok(Download::Absent),
            Ok(Download::Intact(())) if staged.blob == blob => Ok(Download::Intact(staged)),
            _ => {
                self.state.set(StateFile::Damaged(blob.digest), "")?;
                found.map(|_| Download::Damaged)
            }
        }
    }

    /// Sends a blob unless the remote has it. `None` if the local store no longer has it intact.
    pub fn put_blob(&self, blob: Blob) -> Result<Option<Put>> {
        let (name, blobs) = (blob_name(blob.digest), self.state.store.blobs());
        if self.state.get(StateFile::Damaged(blob.digest)).is_none() && self.client.has(&name)? {
            return Ok(Some(Put::Stored));
        }
        let Some(mut plain) = blobs.open(blob) else {
            return Ok(None);
        };
        // A PUT states its length first, so the blob is compressed into a temporary file.
        let mut encoder = zstd::Encoder::new(blobs.scratch_file()?, level(blob.size))?;
        encoder.set_pledged_src_size(Some(blob.size))?;
        io::copy(&mut plain, &mut encoder)?;
        let put = self.client.put(&name, &mut encoder.finish()?)?;
        self.state.clear(StateFile::Damaged(blob.digest));
        Ok(Some(put))
    }
}

/// Tells network errors from zstd's own, whose kind is always `Other` or `UnexpectedEof`.
fn is_from_network(error: &io::Error) -> bool {
    error
        .get_ref()
        .is_some_and(|inner| inner.is::<ureq::Error>())
        || !matches!(
            error.kind(),
            io::ErrorKind::Other | io::ErrorKind::UnexpectedEof
        )
}
