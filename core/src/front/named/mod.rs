//! Entries that a caller stores and fetches under a key of its own.

use std::sync::LazyLock;

use crate::base::{ContentHash, Key};
use crate::record::{Fingerprint, Record, Step, StepKind};

/// The caller's key is only ever hashed, so any string is safe.
pub fn step(caller_key: &str) -> Step {
    Step {
        content: ContentHash::of_source(caller_key),
        ..Step::of_context(vec![StepKind::Named.part()])
    }
}

/// The key of [`step`].
pub fn key(caller_key: &str) -> Key {
    // Only the content differs from one key to the next, so the rest is hashed once.
    static SHARED: LazyLock<Fingerprint> = LazyLock::new(|| {
        let step = step("");
        Fingerprint::new(step.content, &step.context, &step.dependencies)
    });
    let content = ContentHash::of_source(caller_key);
    Fingerprint { content, ..*SHARED }.key()
}

/// Whether `record` is stored under the caller's key in its labels, as the library's modules are too.
pub fn is_named(record: &Record) -> bool {
    record.key == key(&record.labels.caller_key)
}
