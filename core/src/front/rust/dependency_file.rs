//! Reads the dependency file that rustc writes.

use super::arguments::split;
use crate::base::Path;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct DependencyFile {
    /// As the crate spells them.
    pub sources: Vec<Path>,
    /// Those that `env!` and `option_env!` asked for.
    pub variables: Vec<Vec<u8>>,
}

impl DependencyFile {
    pub(super) fn parse(text: &[u8]) -> Self {
        let mut file = Self::default();
        for line in text.split(|&byte| byte == b'\n') {
            if let Some(variable) = line.strip_prefix(b"# env-dep:") {
                file.variables
                    .push(split(variable).map_or(variable, |(name, _)| name).into());
            } else if let Some(source) = line.strip_suffix(b":") {
                // Each source has a rule of its own, with no prerequisites.
                file.sources.push(Path::new(
                    String::from_utf8_lossy(source).replace("\\ ", " "),
                ));
            }
        }
        file
    }
}
