//! Transfers documents and blobs. Uploads are compressed and then encrypted; downloads are limited in size and checked.

use std::io::{self, Cursor, Read, Seek, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use autocache::internal::{MAX_WINDOW_LOG, RemoteState, StagedBlob, StateFile};
use autocache_core::record::Blob;
use autocache_core::remote::{MAX_DOCUMENT, blob_name, stored_size_bound};

use crate::backend::{self, Backend, Put, Source};
use crate::client::ATTEMPTS;
use crate::deadline::Deadline;
use crate::encryption::{self, Cipher};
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

pub struct Session<'a> {
    pub state: RemoteState<'a>,
    pub backend: Box<dyn Backend>,
    /// The first is for writing. All are for reading.
    pub ciphers: Vec<Cipher>,
    /// The total size of the objects that were sent and received.
    pub moved: AtomicU64,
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

impl<'a> Session<'a> {
    /// `patience` is how long one request may wait for a server that asks it to slow down.
    pub fn open(state: &RemoteState<'a>, patience: Duration) -> Result<Self> {
        Ok(Self {
            state: state.clone(),
            ciphers: encryption::ciphers(state.remote)?,
            backend: backend::open(state, patience)?,
            moved: AtomicU64::new(0),
            deadline: None,
            sets: Mutex::default(),
        })
    }

    /// The one for writing.
    pub fn cipher(&self) -> &Cipher {
        &self.ciphers[0]
    }

    /// Whether the remote has the object under the key that we write with.
    pub fn has(&self, name: &str) -> Result<bool> {
        self.backend.has(&self.cipher().name(name))
    }

    /// The first of `ciphers` under which `download` finds anything decides.
    fn under_any<T>(
        ciphers: &[Cipher],
        download: impl FnMut(&Cipher) -> Result<Download<T>>,
    ) -> Result<Download<T>> {
        let mut found = ciphers.iter().map(download);
        (found.find(|found| !matches!(found, Ok(Download::Absent)))).unwrap_or(Ok(Download::Absent))
    }

    /// Downloads an object, and passes its plain bytes to `take`, with what `start` gives for each try. More than `most` of them
    /// count as damage.
    fn download<S>(
        &self,
        (cipher, name): (&Cipher, &str),
        most: u64,
        start: impl Fn() -> Result<S>,
        take: impl Fn(&mut S, &[u8]) -> Result<()>,
    ) -> Result<Download<S>> {
        let (stored, mut last_length) = (cipher.name(name), None);
        let mut buffer = vec![0; 128 << 10];
        for _ in 0..ATTEMPTS {
            let Some(object) = self.backend.get(&stored, stored_size_bound(most))? else {
                return Ok(Download::Absent);
            };
            let (mut sink, mut total, mut transfer) = (start()?, 0, Transfer::default());
            let mut decoder =
                zstd::Decoder::new(cipher.decrypt(name, Watched(object.body, &mut transfer)))?;
            decoder.window_log_max(MAX_WINDOW_LOG)?;
            let is_intact = loop {
                match decoder.read(&mut buffer) {
                    Ok(0) => break true,
                    Ok(length) if total + length as u64 <= most => {
                        total += length as u64;
                        take(&mut sink, &buffer[..length])?;
                        self.deadline.iter().for_each(|it| it.extend(length));
                    }
                    _ => break false,
                }
            };
            drop(decoder);
            self.moved.fetch_add(transfer.length, Ordering::Relaxed);
            match transfer.end {
                _ if is_intact => return Ok(Download::Intact(sink)),
                Some(End::Stalled) => break,
                Some(End::Broken) => {}
                // A server need not state a length, so an object is short only if it ends at the same byte twice.
                Some(End::Reached)
                    if last_length.replace(transfer.length) != Some(transfer.length) => {}
                _ => return Ok(Download::Damaged),
            }
        }
        Err(Fault(format!(
            "the transfer of its object {stored} broke off or stalled"
        )))
    }

    pub fn get_document<T>(
        &self,
        ciphers: &[Cipher],
        name: &str,
        parse: fn(&[u8]) -> Option<T>,
    ) -> Result<Download<T>> {
        let found = Self::under_any(ciphers, |cipher| {
            let take = |bytes: &mut Vec<u8>, piece: &[u8]| Ok(bytes.write_all(piece)?);
            self.download((cipher, name), MAX_DOCUMENT as u64, || Ok(Vec::new()), take)
        });
        Ok(match found? {
            Download::Absent => Download::Absent,
            Download::Damaged => Download::Damaged,
            Download::Intact(bytes) => parse(&bytes).map_or(Download::Damaged, Download::Intact),
        })
    }

    /// As [`Self::put_document`], and fails if the remote then does not have it.
    pub fn put_and_confirm(&self, name: &str, bytes: &[u8]) -> Result<()> {
        match self.put_document(name, bytes)? == Put::Stored && !self.has(name)? {
            true => Err(Fault("it accepts uploads and does not keep them".into())),
            false => Ok(()),
        }
    }

    pub fn put_document(&self, name: &str, bytes: &[u8]) -> Result<Put> {
        let compressed = zstd::bulk::compress(bytes, level(bytes.len() as u64))?;
        let mut object = Vec::new();
        self.cipher().encrypt(name, &compressed[..], &mut object)?;
        self.put(name, &mut Cursor::new(object))
    }

    fn put(&self, name: &str, object: &mut impl Source) -> Result<Put> {
        let put = self.backend.put(&self.cipher().name(name), object)?;
        if put == Put::Stored {
            let length = Seek::seek(object, io::SeekFrom::End(0))?;
            self.moved.fetch_add(length, Ordering::Relaxed);
        }
        Ok(put)
    }

    /// Downloads a blob, and stages it if its bytes match its digest.
    pub fn get_blob(&self, blob: Blob, mode: u32) -> Result<Download<StagedBlob>> {
        let found = Self::under_any(&self.ciphers, |cipher| {
            self.download(
                (cipher, &blob_name(blob.digest)),
                blob.size,
                || Ok(self.state.store.blobs().writer()?),
                |writer, piece| Ok(writer.write(piece)?),
            )
        });
        let staged = match found? {
            Download::Absent => return Ok(Download::Absent),
            Download::Damaged => None,
            Download::Intact(writer) => Some(writer.finish(mode)?),
        };
        match staged.filter(|staged| staged.blob == blob) {
            Some(staged) => Ok(Download::Intact(staged)),
            None => {
                self.state.set(StateFile::Damaged(blob.digest), "")?;
                Ok(Download::Damaged)
            }
        }
    }

    /// Sends a blob unless the remote has it. `None` if the local store no longer has it intact.
    pub fn put_blob(&self, blob: Blob) -> Result<Option<Put>> {
        let (name, blobs) = (blob_name(blob.digest), self.state.store.blobs());
        if self.state.get(StateFile::Damaged(blob.digest)).is_none() && self.has(&name)? {
            return Ok(Some(Put::Stored));
        }
        let Some(plain) = blobs.open(blob) else {
            return Ok(None);
        };
        // A PUT states its length first, so the blob is compressed into a temporary file.
        let mut compressed = zstd::stream::read::Encoder::new(plain, level(blob.size))?;
        compressed.set_pledged_src_size(Some(blob.size))?;
        let mut object = blobs.scratch_file()?;
        self.cipher().encrypt(&name, compressed, &mut object)?;
        let put = self.put(&name, &mut object)?;
        self.state.clear(StateFile::Damaged(blob.digest));
        Ok(Some(put))
    }
}

enum End {
    Reached,
    Broken,
    Stalled,
}

/// What happened on the way from the remote, which zstd's and the cipher's errors do not tell from damage.
#[derive(Default)]
struct Transfer {
    length: u64,
    end: Option<End>,
}

struct Watched<'a, R>(R, &'a mut Transfer);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer);
        let is_timeout = |error: &io::Error| {
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            matches!(cause, Some(ureq::Error::Timeout(_)))
                || error.kind() == io::ErrorKind::TimedOut
        };
        match &read {
            Ok(0) => _ = self.1.end.get_or_insert(End::Reached),
            Ok(length) => self.1.length += *length as u64,
            Err(error) if is_timeout(error) => self.1.end = Some(End::Stalled),
            Err(_) => self.1.end = Some(End::Broken),
        }
        read
    }
}
