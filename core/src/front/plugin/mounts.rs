//! The folders that a plugin sees.

use crate::base::Path;
use crate::record::Step;

pub(super) const READ_OPTION: &str = "--dir";

fn mount_path(in_key: &[u8]) -> Path {
    Path::new(in_key.strip_prefix(b"/").unwrap_or(in_key))
}

/// The folders that the plugin of `step` may write in.
pub(crate) fn outputs(step: &Step) -> impl Iterator<Item = Path> {
    step.outputs().map(mount_path)
}

/// Every folder that the plugin of `step` sees, whether or not it exists.
pub(crate) fn mounts(step: &Step) -> impl Iterator<Item = Path> {
    let readable = (step.context.iter()).filter(|part| part.is_option(READ_OPTION));
    (readable.map(|part| mount_path(&part.value))).chain(outputs(step))
}
