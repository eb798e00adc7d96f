//! The logs of known tools. A hit restores one, but it differs from run to run, so no comparison of two results counts it.

use crate::base::file_name;
use crate::base::pattern::matches;

const LOGS: &[u8] = b"{config.log,CMakeOutput.log,CMakeError.log,CMakeConfigureLog.yaml}";

/// `path` is an output's, as a record has it.
pub fn is_log(path: &[u8]) -> bool {
    matches(LOGS, file_name(path))
}
