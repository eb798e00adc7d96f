//! The logs that known tools write.

/// Whether the file at `path` is a known tool's log, which is restored but is no part of a step's result.
pub fn is_log(path: &[u8]) -> bool {
    path.rsplit(|&byte| byte == b'/').next() == Some(b"config.log")
}
