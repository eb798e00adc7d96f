//! The objects on a remote. A host compresses them and moves them.
//!
//! Names are flat, since many servers make no folders for a PUT, and start with the format's version.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::shared::SharedSet;
use crate::base::{Digest, Fields, Key, envelope, hash_as};
use crate::record::candidates::MAX_CANDIDATES;
use crate::record::{Blob, Record};

const RECORDS: &str = "autocache 1 remote key";
const BUILD: &str = "autocache 1 remote build";

/// The most bytes that a key's records, or a build's list, may take before compression.
pub const MAX_DOCUMENT: usize = 16 << 20;
/// A record's smallest blobs are sent inside it, up to this many bytes, so that a small result needs no second round trip.
pub const INLINE_BYTES: u64 = 64 << 10;

/// An upper bound on the compressed and encrypted size of `size` bytes.
pub fn stored_size_bound(size: u64) -> u64 {
    size.saturating_add(size / 128 + 1024)
}

/// The objects that say which key a remote is encrypted with. The first that exists decides.
///
/// Results are expired by the start of their names, so the second has another start, and outlasts a remote that stands idle.
pub const ENCRYPTION_NOTICES: [&str; 2] = ["v1-encryption", "encryption-key-id"];

pub fn key_name(key: Key) -> String {
    format!("v1-key-{key}")
}

pub fn blob_name(digest: Digest) -> String {
    format!("v1-blob-{digest}")
}

pub fn lease_name(key: Key) -> String {
    format!("v1-lease-{key}")
}

/// The name of any encrypted object, from a keyed hash of the name that it would have in the clear.
pub fn encrypted_name(hash: Digest) -> String {
    format!("v1-encrypted-{hash}")
}

pub fn build_name(project: &str, platform: &str) -> String {
    let mut fields = Fields::default();
    fields.push(project).push(platform);
    format!("v1-build-{}", fields.digest(BUILD))
}

/// Tells apart the records of one key that apply in different cases. A collision only costs a miss.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant([u8; 8]);

impl Variant {
    pub fn of(record: &Record) -> Self {
        let hash = hash_as("autocache 1 variant", &encode(&record.case()));
        Self(std::array::from_fn(|at| hash[at]))
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("records hold only plain data")
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// An Ed25519 public key.
    pub signer: [u8; 32],
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// How the text of each kind of key starts, so that one kind cannot be mistaken for another.
const PUBLIC_PREFIX: &str = "ed25519:";
pub const SIGNING_PREFIX: &str = "ed25519-secret:";
pub const ENCRYPTION_PREFIX: &str = "encryption-secret:";

pub fn public_key(text: &str) -> Result<[u8; 32], String> {
    let key = text.strip_prefix(PUBLIC_PREFIX);
    let key = key.and_then(|hex| hex.parse::<Digest>().ok());
    key.map(|key| *key.as_bytes()).ok_or_else(|| {
        format!("a trusted key is `{PUBLIC_PREFIX}` and 64 hexadecimal digits, as `autocache keygen` prints it")
    })
}

pub fn public_key_text(key: [u8; 32]) -> String {
    format!("{PUBLIC_PREFIX}{}", Digest::from_bytes(key))
}

/// A record as a remote holds it. Nothing in it is checked yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteRecord {
    record: ByteBuf,
    pub signature: Option<Signature>,
    inline: Vec<ByteBuf>,
}

impl RemoteRecord {
    /// `inline` is the bytes of the blobs that [`Self::split`] chose.
    pub fn new(record: &Record, inline: Vec<Vec<u8>>) -> Self {
        Self {
            record: encode(record).into(),
            signature: None,
            inline: inline.into_iter().map(ByteBuf::from).collect(),
        }
    }

    /// The blobs that travel with `record`, and those that are objects of their own.
    pub fn split(record: &Record) -> (Vec<Blob>, Vec<Blob>) {
        let (mut blobs, mut total) = (record.blobs(), 0_u64);
        blobs.sort_by_key(|blob| blob.size);
        blobs.into_iter().partition(|blob| {
            total = total.saturating_add(blob.size);
            total <= INLINE_BYTES
        })
    }

    /// What a signature is over. The record holds its key and every blob's digest, so it covers those too.
    pub fn message(&self) -> [u8; 32] {
        hash_as("autocache 1 signed record", &self.record)
    }

    /// `None` if it is no record of `key`.
    pub fn record(&self, key: Key) -> Option<Record> {
        let record: Record = postcard::from_bytes(&self.record).ok()?;
        (record.key == key).then_some(record)
    }

    /// The set that the record refers to. Until it is expanded with that, it is no record of any key.
    pub fn shared_set(&self) -> Option<Digest> {
        SharedSet::named_by(&self.record)
    }

    pub fn expand(self, set: &SharedSet) -> Option<Self> {
        let record = encode(&set.expand(&self.record)?).into();
        Some(Self { record, ..self })
    }

    /// Makes it refer to `set`, if expanding it again gives the very bytes that were signed.
    pub fn shorten(&mut self, set: &SharedSet) {
        let short = postcard::from_bytes(&self.record).map(|record| set.shorten(record));
        let is_faithful = |short: &Vec<u8>| {
            set.expand(short)
                .is_some_and(|whole| self.record == encode(&whole))
        };
        if let Some(short) = short.ok().filter(is_faithful) {
            self.record = short.into();
        }
    }

    /// The blobs that came with the record, each under the digest that its bytes really have.
    pub fn inline(&self) -> impl Iterator<Item = (Blob, &[u8])> {
        self.inline.iter().map(|bytes| {
            let (digest, size) = (Digest::of(bytes), bytes.len() as u64);
            (Blob { digest, size }, &bytes[..])
        })
    }

    pub fn signer(&self) -> Option<[u8; 32]> {
        self.signature.as_ref().map(|signature| signature.signer)
    }
}

/// The object under a key: its records, newest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteRecords(pub Vec<RemoteRecord>);

impl RemoteRecords {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        envelope::open::<Self>(RECORDS, bytes).filter(|records| records.0.len() <= MAX_CANDIDATES)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(RECORDS, self)
    }

    /// The object with `new` at its head, or `None` if that alone is too large.
    ///
    /// A record replaces only an unsigned one or one from the same signer, since readers may trust only the other signer. Where room is
    /// short, unsigned records are dropped first, and then the oldest.
    pub fn with(self, key: Key, new: RemoteRecord) -> Option<Self> {
        let (variant, signer) = (Variant::of(&new.record(key)?), new.signer());
        let stays = |old: &RemoteRecord| {
            let is_replaceable = old.signer().is_none_or(|old| Some(old) == signer);
            old.record(key)
                .is_some_and(|old| !is_replaceable || Variant::of(&old) != variant)
        };
        let others = self.0.into_iter().filter(stays);
        let mut records = Self([new].into_iter().chain(others).collect());
        loop {
            if records.0.len() <= MAX_CANDIDATES && records.to_bytes().len() <= MAX_DOCUMENT {
                return Some(records);
            }
            let others = &records.0[1..];
            let unsigned = others.iter().rposition(|old| old.signature.is_none());
            records
                .0
                .remove(1 + unsigned.or(others.len().checked_sub(1))?);
        }
    }
}

/// The records that one build used. The list only suggests what to fetch, so it needs no signature.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build(pub Vec<(Key, Variant)>);

impl Build {
    /// As many as fit in [`MAX_DOCUMENT`].
    pub const MAX_RECORDS: usize = 400_000;

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        envelope::open(BUILD, bytes)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(BUILD, self)
    }
}
