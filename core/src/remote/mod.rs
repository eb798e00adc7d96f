//! What is kept on a remote, and what a record from there may do. `docs/reference/remotes.md` and `docs/team.md` describe them.

mod objects;
mod review;
mod shared;

pub use objects::{
    Build, ENCRYPTION_NOTICE, ENCRYPTION_PREFIX, INLINE_BYTES, MAX_DOCUMENT, RemoteRecord,
    RemoteRecords, SIGNING_PREFIX, Signature, Variant, blob_name, build_name, encrypted_name,
    key_name, lease_name, public_key, public_key_text, stored_size_bound,
};
pub use review::{Scope, Trust, adopt, is_shareable, review, review_artifact, trust};
pub use shared::SharedSet;
