//! The checksummed frame around every document that a host stores for `core`.
//!
//! A frame is the body's length (four little-endian bytes), its checksum, and the body in
//! postcard's encoding. The checksum's context names the kind of document and its version, so a
//! document of another kind or version reads as a damaged one.

use serde::{Deserialize, Serialize};

use super::digest::hash_as;

const HEADER: usize = 4 + 32;

/// `bytes`, and then `value` as a document's body has it.
pub(crate) fn extend(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("documents hold only plain data")
}

pub(crate) fn seal(context: &str, value: &impl Serialize) -> Vec<u8> {
    fill_header(context, extend(value, vec![0; HEADER]))
}

/// Seals one list: `items`, and then `count` more that were written into `bytes` by [`extend`].
pub(crate) fn seal_list(
    context: &str,
    items: &[impl Serialize],
    (count, mut bytes): (usize, Vec<u8>),
) -> Vec<u8> {
    let start = extend(&(items.len() + count), vec![0; HEADER]);
    bytes.splice(
        ..0,
        items.iter().fold(start, |start, item| extend(item, start)),
    );
    fill_header(context, bytes)
}

fn fill_header(context: &str, mut bytes: Vec<u8>) -> Vec<u8> {
    let (header, body) = bytes.split_at_mut(HEADER);
    // A body past 4 GB gets a length that fails its checksum.
    header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
    header[4..].copy_from_slice(&hash_as(context, body));
    bytes
}

/// One frame whose checksum has not been tested yet.
pub(crate) struct Frame<'a> {
    pub bytes: &'a [u8],
    pub checksum: [u8; 32],
}

impl<'a> Frame<'a> {
    /// Splits the first frame off `bytes`.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (length, rest) = bytes.split_first_chunk::<4>()?;
        let checksum = *rest.first_chunk::<32>()?;
        let end = HEADER.checked_add(u32::from_le_bytes(*length) as usize)?;
        Some(Self {
            bytes: bytes.split_off(..end)?,
            checksum,
        })
    }

    /// Reads the start of the body, and returns the rest of it too.
    pub fn open_start<T: Deserialize<'a>>(&self, context: &str) -> Option<(T, &'a [u8])> {
        let body = &self.bytes[HEADER..];
        (hash_as(context, body) == self.checksum).then(|| postcard::take_from_bytes(body).ok())?
    }
}

/// Reads a document that is exactly one frame.
pub(crate) fn open<'a, T: Deserialize<'a>>(context: &str, mut bytes: &'a [u8]) -> Option<T> {
    let frame = Frame::take(&mut bytes)?;
    let (value, rest) = frame.open_start(context)?;
    (bytes.is_empty() && rest.is_empty()).then_some(value)
}
