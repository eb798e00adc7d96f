//! Whose results count: when one is downloaded, whenever it is used later, and when it is signed again.

use super::objects::{RemoteRecord, Signature};
use super::review::is_shareable;
use crate::base::{Cause, Reason};
use crate::record::{Record, Source};

/// What a record from a remote is allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// A trusted key signed the record.
    Signed,
    Unsigned,
}

/// Whose downloaded results a machine uses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trusted {
    Anyone,
    Keys(Vec<[u8; 32]>),
    /// The settings have this mistake, which may have been meant to restrict trust.
    Nobody(String),
}

/// The key that really signed `record`. `verify` takes a public key, a message and its signature.
pub fn signer(
    record: &RemoteRecord,
    verify: impl FnOnce(&[u8], &[u8], &[u8]) -> bool,
) -> Option<[u8; 32]> {
    let Signature { signer, bytes } = record.signature.as_ref()?;
    verify(signer, &record.message(), bytes).then_some(*signer)
}

/// With `trusted` keys, only their records count. `verified` is the record's [`signer`].
pub fn trust(
    record: &RemoteRecord,
    verified: Option<[u8; 32]>,
    trusted: &[[u8; 32]],
) -> Result<Trust, Reason> {
    let why = match record.signer() {
        _ if trusted.is_empty() => return Ok(Trust::Unsigned),
        None => "it has no signature",
        Some(signer) if !trusted.contains(&signer) => "another key signed it",
        signer if signer == verified => return Ok(Trust::Signed),
        Some(_) => "its signature is wrong",
    };
    Err(Cause::RemoteUntrusted.reason().because(why))
}

impl Trusted {
    /// An empty list stands for a setting that was left out.
    pub fn of(keys: Vec<[u8; 32]>) -> Self {
        match keys.is_empty() {
            true => Self::Anyone,
            false => Self::Keys(keys),
        }
    }

    /// Why a record in the store may not be used, if it may not.
    pub fn objection(&self, record: &Record) -> Option<Reason> {
        match &record.provenance {
            Some(provenance) => provenance.sources.iter().find_map(|&one| self.doubt(one)),
            None if *self != Self::Anyone && is_shareable(record) => self.doubt(Source::Unknown),
            None => None,
        }
    }

    fn doubt(&self, source: Source) -> Option<Reason> {
        let why = match (self, source) {
            (
                Self::Anyone,
                Source::Signed {
                    needs_signature: true,
                    ..
                },
            ) => "it writes files that only a signed result may, and no key is trusted now",
            (Self::Anyone, _) => return None,
            (_, Source::Unknown) => {
                let why = "it did not note whether the result came from a remote, or who signed it";
                return Some(Cause::OlderRules.reason().because(why));
            }
            (Self::Nobody(mistake), _) => mistake,
            (Self::Keys(_), Source::Unsigned) => "it has no valid signature",
            (Self::Keys(keys), Source::Signed { signer, .. }) if keys.contains(&signer) => {
                return None;
            }
            (Self::Keys(_), Source::Signed { .. }) => "the key that signed it is not a trusted one",
        };
        Some(Cause::Untrusted.reason().because(why))
    }
}

/// Whether a machine may sign `record`: all of it was built here, or signed by one of `keys`.
pub fn may_sign(record: &Record, keys: &[[u8; 32]]) -> bool {
    let is_vouched_for =
        |source: &Source| matches!(source, Source::Signed { signer, .. } if keys.contains(signer));
    (record.provenance.as_ref()).is_some_and(|known| known.sources.iter().all(is_vouched_for))
}
