//! The records under one key. A host keeps them as one document, newest first.

use super::outputs::OutputTree;
use super::provenance::Provenance;
use super::run::Record;
use crate::base::envelope::{self, Frame};
use crate::base::{Key, RecordId, hash_as};

const RECORD: &str = "autocache 1 record";

/// Bounds the cost of a miss, which tries them all.
pub const MAX_CANDIDATES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    pub id: RecordId,
    /// The bytes that it takes in the document.
    pub size: u64,
    pub record: Record,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Candidates {
    pub intact: Vec<Candidate>,
    /// Some part of the document could not be read.
    pub damaged: bool,
}

/// A record's declared inputs are stored after the rest of it. The key covers them, so a hit need not decode them.
#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    Read,
    Skip,
}

fn decode(frame: &Frame, inputs: Inputs) -> Option<Record> {
    let (mut record, rest): (Record, _) = frame.open_start(RECORD)?;
    if inputs == Inputs::Read {
        record.step.inputs = postcard::from_bytes(rest).ok()?;
    }
    record.provenance = provenance_at_end(rest, record.created);
    Some(record)
}

/// Ends a record that has a provenance. Without one, a record ends in bytes that a remote may have chosen. The tag depends on
/// the time at which the record entered this store, which a remote cannot choose.
fn tag(created: i64) -> [u8; 16] {
    let hash = hash_as("autocache 1 provenance", &created.to_le_bytes());
    std::array::from_fn(|at| hash[at])
}

/// Reads from the end, so that a hit need not decode the declared inputs.
fn provenance_at_end(bytes: &[u8], created: i64) -> Option<Provenance> {
    let (bytes, length) = bytes.strip_suffix(&tag(created))?.split_last_chunk()?;
    let start = bytes
        .len()
        .checked_sub(u32::from_le_bytes(*length) as usize)?;
    postcard::from_bytes(&bytes[start..]).ok()
}

fn encode(record: &Record) -> Vec<u8> {
    let mut start = record.clone();
    let inputs = std::mem::take(&mut start.step.inputs);
    let Some(provenance) = &record.provenance else {
        return envelope::seal(RECORD, &(start, inputs));
    };
    let length = (envelope::extend(provenance, Vec::new()).len() as u32).to_le_bytes();
    envelope::seal(
        RECORD,
        &(start, inputs, provenance, length, tag(record.created)),
    )
}

/// Decodes one candidate at a time, with its bytes. Each `None` is damage.
fn each(
    key: Key,
    mut document: &[u8],
    inputs: Inputs,
) -> impl Iterator<Item = Option<(Candidate, &[u8])>> {
    let next = move || {
        if document.is_empty() {
            return None;
        }
        let Some(frame) = Frame::take(&mut document) else {
            document = &[];
            return Some(None);
        };
        let record = decode(&frame, inputs).filter(|record| record.key == key && is_sound(record));
        let id = RecordId::from_bytes(frame.checksum);
        let size = frame.bytes.len() as u64;
        Some(record.map(|record| (Candidate { id, size, record }, frame.bytes)))
    };
    std::iter::from_fn(next).take(MAX_CANDIDATES)
}

fn is_sound(record: &Record) -> bool {
    record.trees.iter().all(OutputTree::is_sound)
}

/// The candidates without their declared inputs, decoded only as they are asked for. Each `None` is damage.
pub(crate) fn lazily(key: Key, document: &[u8]) -> impl Iterator<Item = Option<Candidate>> {
    each(key, document, Inputs::Skip).map(|found| Some(found?.0))
}

pub fn read(key: Key, document: &[u8]) -> Candidates {
    let mut candidates = Candidates::default();
    for candidate in each(key, document, Inputs::Read) {
        match candidate {
            Some((candidate, _)) => candidates.intact.push(candidate),
            None => candidates.damaged = true,
        }
    }
    candidates
}

/// A key's document with a new record at its head.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admitted {
    pub document: Vec<u8>,
    pub id: RecordId,
    /// The bytes that the new record takes.
    pub size: u64,
}

/// Adds `record`. Drops damaged candidates, those that apply in exactly the same cases as `record`, and the oldest past the cap.
pub fn admit(document: &[u8], record: &Record) -> Admitted {
    let others = each(record.key, document, Inputs::Skip)
        .flatten()
        .filter(|(old, _)| !(old.record.case() == record.case()));
    let mut document = encode(record);
    let checksum = Frame::take(&mut &document[..]).map_or([0; 32], |frame| frame.checksum);
    let (id, size) = (RecordId::from_bytes(checksum), document.len() as u64);
    for (_, bytes) in others.take(MAX_CANDIDATES - 1) {
        document.extend_from_slice(bytes);
    }
    Admitted { document, id, size }
}

/// The document without `unwanted` and without damage. It may be empty.
pub fn without(key: Key, document: &[u8], unwanted: &[RecordId]) -> Vec<u8> {
    let wanted = each(key, document, Inputs::Skip)
        .flatten()
        .filter(|(candidate, _)| !unwanted.contains(&candidate.id));
    wanted.map(|(_, bytes)| bytes).collect::<Vec<_>>().concat()
}
