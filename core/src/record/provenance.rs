//! What a store knows about one of its records: which downloads it rests on, and whether it holds a credential.
//!
//! A remote neither gets nor supplies any of this.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The default describes a result that was built here from nothing that was downloaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    /// How the result was downloaded, or how those were that steps inside it restored.
    pub sources: BTreeSet<Source>,
    pub leak: Option<Leak>,
}

/// Records store a variant by its position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Source {
    /// The release that stored the result noted no provenance.
    Unknown,
    /// A download with no valid signature.
    Unsigned,
    Signed {
        /// An Ed25519 public key.
        signer: [u8; 32],
        /// Whether the result would have been refused without a trusted signature.
        needs_signature: bool,
    },
}

/// A credential that was found in a result. Neither field holds its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leak {
    /// The variable or the setting that has the credential.
    pub name: String,
    /// The output or the stream that has it too. `None` for the record itself, whose text then must not be shown.
    pub file: Option<String>,
}

impl Provenance {
    pub fn downloaded(source: Source) -> Self {
        Self {
            sources: [source].into(),
            leak: None,
        }
    }

    /// Adds the provenance of a step that ran or hit inside this one, and whose files may be among this one's.
    pub fn inherit(&mut self, inner: Self) {
        self.sources.extend(inner.sources);
        self.leak = self.leak.take().or(inner.leak);
    }
}
