//! The logs of known tools. A hit restores one, but it differs from run to run, so no comparison of two results counts it.

/// `path` is an output's, as a record has it.
pub fn is_log(path: &[u8]) -> bool {
    crate::base::file_name(path) == b"config.log"
}
