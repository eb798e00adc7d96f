//! The kinds of 32-byte hash, and the field encoding that keys are made from.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Text that is not 64 hexadecimal digits.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected 64 hexadecimal digits")]
#[non_exhaustive]
pub struct ParseHashError;

macro_rules! hash_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name([u8; 32]);

        impl $name {
            /// Wraps a hash that was computed elsewhere.
            pub const fn from_bytes(bytes: [u8; 32]) -> Self {
                Self(bytes)
            }

            /// The raw hash.
            pub const fn as_bytes(&self) -> &[u8; 32] {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&blake3::Hash::from(self.0).to_hex())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl FromStr for $name {
            type Err = ParseHashError;

            fn from_str(text: &str) -> Result<Self, ParseHashError> {
                blake3::Hash::from_hex(text).map(|hash| Self(hash.into())).map_err(|_| ParseHashError)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    serializer.serialize_bytes(&self.0)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
                } else {
                    serde_bytes::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

hash_type! {
    /// The BLAKE3 hash of some bytes, as `b3sum` prints it.
    Digest
}
hash_type! {
    /// The hash of a fingerprint. It selects candidate records.
    Key
}
hash_type! {
    /// The first level of a fingerprint: the whole of a step's source.
    ContentHash
}
hash_type! {
    /// A compiler's hash of what a module shows to its dependents.
    ///
    /// It can identify a dependency. It cannot identify content, since it leaves out function bodies.
    InterfaceHash
}
hash_type! {
    /// A record's checksum, which tells it from the other candidates of its key.
    RecordId
}

impl Digest {
    /// Hashes `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }
}

impl InterfaceHash {
    /// Hashes an interface, given as any text or bytes that hold all that a dependent can see.
    pub fn of(interface: impl AsRef<[u8]>) -> Self {
        Self(hash_as("autocache 1 interface", interface.as_ref()))
    }
}

/// Hashes `bytes` under a BLAKE3 context. Every kind of hash has its own, so none can pass for another.
pub(crate) fn hash_as(context: &str, bytes: &[u8]) -> [u8; 32] {
    blake3::derive_key(context, bytes)
}

/// A sequence of fields, each preceded by its length as eight little-endian bytes.
#[derive(Default)]
pub struct Fields(Vec<u8>);

impl Fields {
    /// Appends one field.
    pub fn push(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        let field = field.as_ref();
        self.0
            .extend_from_slice(&(field.len() as u64).to_le_bytes());
        self.0.extend_from_slice(field);
        self
    }

    /// Appends each of `fields`.
    pub fn push_all(&mut self, fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        fields.into_iter().fold(self, Self::push)
    }

    pub fn digest(&self, context: &str) -> Digest {
        Digest(self.hash(context))
    }

    /// Hashes the fields under `context`.
    pub fn hash(&self, context: &str) -> [u8; 32] {
        hash_as(context, &self.0)
    }
}
