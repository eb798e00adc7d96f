//! Sets of observations that a remote holds once, for all the records that refer to them.
//!
//! Every compile reads much the same hundred system files, whose digests would otherwise take more room than its object.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::objects::MAX_DOCUMENT;
use crate::base::{Digest, envelope};
use crate::record::{Observation, Record};

const SET: &str = "autocache 1 shared set";
/// Starts a record that refers to a set. A whole record starts with its key.
const SHORT: &[u8] = b"short record 1\0";

/// Fewer system files than this are not worth a request of their own.
const SMALLEST_SET: usize = 64;
/// A record gets a new set if the best known one lacks more than one in this many of its system files.
const LACKING: usize = 5;

#[derive(Debug, Clone)]
pub struct SharedSet {
    pub digest: Digest,
    pub bytes: Vec<u8>,
    observations: Vec<Observation>,
    /// Where each observation is, by its encoding.
    places: FxHashMap<Vec<u8>, usize>,
}

#[derive(Serialize, Deserialize)]
enum Piece {
    /// Skips so many of the set's observations from where the last such piece ended, and takes so many.
    Shared(isize, usize),
    Own(Observation),
}

/// It is stored after [`SHORT`] and the set's digest. The record has no observations of its own.
type Short = (Record, Vec<Piece>);

fn encoded(observation: &Observation) -> Vec<u8> {
    envelope::extend(observation, Vec::new())
}

impl SharedSet {
    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        let observations: Vec<Observation> = envelope::open(SET, &bytes)?;
        Some(Self {
            digest: Digest::of(&bytes),
            places: observations.iter().map(encoded).zip(0..).collect(),
            observations,
            bytes,
        })
    }

    /// The set that `record` should refer to, if any: one of the `known` ones, or a new one with all its observations.
    pub fn for_record(record: &Record, known: &[Self]) -> Option<Self> {
        let system = record
            .observations
            .iter()
            .filter(|seen| seen.path.is_absolute());
        let system = Some(Vec::from_iter(system)).filter(|all| all.len() >= SMALLEST_SET)?;
        let wanted = Vec::from_iter(system.iter().copied().map(encoded));
        let lacking = |set: &Self| {
            wanted
                .iter()
                .filter(|seen| !set.places.contains_key(*seen))
                .count()
        };
        match known.iter().min_by_key(|set| lacking(set)) {
            Some(best) if lacking(best) <= system.len() / LACKING => Some(best.clone()),
            _ => Self::from_bytes(envelope::seal(SET, &record.observations)),
        }
    }

    /// The digest of the set that a stored record refers to.
    pub(super) fn named_by(stored: &[u8]) -> Option<Digest> {
        Some(Digest::from_bytes(
            *stored.strip_prefix(SHORT)?.first_chunk()?,
        ))
    }

    pub(super) fn shorten(&self, mut record: Record) -> Vec<u8> {
        let (mut pieces, mut end) = (Vec::new(), 0);
        for observation in std::mem::take(&mut record.observations) {
            let Some(&place) = self.places.get(&encoded(&observation)) else {
                pieces.push(Piece::Own(observation));
                continue;
            };
            match pieces.last_mut() {
                Some(Piece::Shared(_, count)) if place == end => *count += 1,
                _ => pieces.push(Piece::Shared(place.wrapping_sub(end).cast_signed(), 1)),
            }
            end = place + 1;
        }
        envelope::extend(&(record, pieces), [SHORT, self.digest.as_bytes()].concat())
    }

    /// The reverse of [`Self::shorten`], for bytes that may be anything.
    pub(super) fn expand(&self, stored: &[u8]) -> Option<Record> {
        let body = stored
            .strip_prefix(SHORT)?
            .strip_prefix(self.digest.as_bytes())?;
        let (mut record, pieces): Short = postcard::from_bytes(body).ok()?;
        let (mut end, mut size) = (0_usize, 0);
        for piece in pieces {
            match piece {
                Piece::Own(observation) => record.observations.push(observation),
                Piece::Shared(skip, count) => {
                    let start = end.checked_add_signed(skip)?;
                    end = start.checked_add(count)?;
                    let taken = self.observations.get(start..end)?;
                    // A few bytes could ask for the whole set over and over.
                    size += taken.iter().map(|seen| encoded(seen).len()).sum::<usize>();
                    if size > self.bytes.len().min(MAX_DOCUMENT) {
                        return None;
                    }
                    record.observations.extend_from_slice(taken);
                }
            }
        }
        Some(record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{ContentHash, Key, Path};
    use crate::record::{Labels, State, Step};

    fn record(numbers: impl Iterator<Item = usize>) -> Record {
        let step = Step {
            content: ContentHash::from_bytes([0; 32]),
            inputs: Vec::new(),
            context: Vec::new(),
            dependencies: Vec::new(),
        };
        let seen = |number| Observation::new(Path::new(format!("/{number}")), State::Absent);
        Record {
            observations: numbers.map(seen).collect(),
            ..Record::new(Key::from_bytes([0; 32]), step, Labels::default(), 0, 0)
        }
    }

    #[test]
    fn a_record_comes_back_whole_in_any_order() {
        let set = SharedSet::for_record(&record(0..100), &[]).unwrap();
        let other = record((50..110).chain((0..40).rev()));
        let chosen = SharedSet::for_record(&other, std::slice::from_ref(&set));
        assert_eq!(chosen.unwrap().digest, set.digest);
        assert_eq!(set.expand(&set.shorten(other.clone())), Some(other));
    }

    #[test]
    fn a_record_cannot_take_more_than_the_set_has() {
        let set = SharedSet::for_record(&record(0..100), &[]).unwrap();
        for pieces in [
            vec![Piece::Shared(-1, 1)],
            vec![Piece::Shared(99, 2)],
            vec![Piece::Shared(1, usize::MAX)],
            vec![Piece::Shared(0, 100), Piece::Shared(-100, 100)],
        ] {
            let start = [SHORT, set.digest.as_bytes()].concat();
            assert_eq!(
                set.expand(&envelope::extend(&(record(0..0), pieces), start)),
                None
            );
        }
    }
}
