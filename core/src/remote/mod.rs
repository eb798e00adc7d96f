//! What is kept on a remote, and what a record from there may do. `docs/team.md` describes both.

mod objects;
mod review;
mod shared;

pub use objects::{
    Build, INLINE_BYTES, MAX_DOCUMENT, RemoteRecord, RemoteRecords, Signature, Variant, blob_name,
    build_name, key_name,
};
pub use review::{Scope, Trust, is_shareable, review, review_artifact, trust};
pub use shared::SharedSet;
