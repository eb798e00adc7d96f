//! Modification times that are the same in every run.
//!
//! Tools keep caches that they trust while a source's time and size are unchanged, as Python does with `.pyc` files. So a file's
//! time is a hash of its bytes.

use std::ops::Range;

use blake3::Hash;

use super::{Body, NodeId, Tree};
use crate::sandbox::clock::{EPOCH, SECOND};
use crate::sandbox::fault::Outcome;
use crate::sandbox::recorder::PIECE;

/// Times lie in the 57 years from [`EPOCH`], so that their seconds fit a signed 32-bit number.
const SPAN: u64 = 57 * 365 * 24 * 60 * 60 * SECOND;

/// The hashes of those pieces of a written file that are unchanged since they were hashed.
#[derive(Default)]
pub(super) struct Pieces(Vec<Option<Hash>>);

impl Pieces {
    /// Call it for the bytes that change, are added or are cut off.
    pub fn forget(&mut self, bytes: Range<u64>) {
        let (first, last) = (bytes.start / PIECE, bytes.end / PIECE);
        let pieces = self.0.iter_mut().take(last as usize + 1);
        pieces.skip(first as usize).for_each(|piece| *piece = None);
    }

    /// The same hashes as the recorder has for a file on the disk.
    fn of(&mut self, bytes: &[u8]) -> impl Iterator<Item = Hash> {
        self.0.resize(bytes.len() / PIECE as usize + 1, None);
        let pieces = bytes.chunks(PIECE as usize).chain([&[][..]]);
        (self.0.iter_mut().zip(pieces))
            .map(|(hash, piece)| *hash.get_or_insert_with(|| blake3::hash(piece)))
    }
}

fn time_of(pieces: impl IntoIterator<Item = Hash>) -> u64 {
    let (mut hasher, mut bytes) = (blake3::Hasher::new(), [0; 8]);
    for piece in pieces {
        hasher.update(piece.as_bytes());
    }
    hasher.finalize_xof().fill(&mut bytes);
    EPOCH + u64::from_le_bytes(bytes) % SPAN
}

impl Tree {
    /// A folder's time does not show its names, or every `stat` would make them inputs. It moves when the guest changes them.
    pub(super) fn modified(&mut self, id: NodeId) -> Outcome<u64> {
        let node = &mut self.nodes[id.0];
        Ok(match (&node.body, &node.origin) {
            (Body::Source, Some(origin)) => {
                self.recorder.size(origin)?;
                time_of(self.recorder.log.sources[origin].pieces.iter().copied())
            }
            (Body::Written(bytes) | Body::Link(bytes), _) => time_of(node.pieces.of(bytes)),
            (Body::Folder(folder), _) => EPOCH + folder.edits * SECOND % SPAN,
            _ => EPOCH,
        })
    }
}
