//! What is kept on a remote, and what a record from there may do. `docs/reference/remotes.md` and `docs/team.md` describe them.

mod credentials;
mod expiry;
mod objects;
mod review;
mod shared;
mod trust;
pub mod variables;

pub use credentials::{Credentials, withheld};
pub use expiry::{Expiry, Listed};
pub use objects::{
    Build, ENCRYPTION_NOTICES, ENCRYPTION_PREFIX, INLINE_BYTES, MAX_DOCUMENT, RemoteRecord,
    RemoteRecords, SIGNING_PREFIX, Signature, Variant, blob_name, build_name, encrypted_name,
    key_name, lease_name, public_key, public_key_text, stored_size_bound,
};
pub use review::{Scope, adopt, is_shareable, needs_signature, review, review_artifact};
pub use shared::SharedSet;
pub use trust::{Trust, Trusted, may_sign, signer, trust};
