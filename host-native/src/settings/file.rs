//! Reads a settings file, and names the line of what is wrong in it.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{CacheError, Doing, Result, if_found};
use crate::platform;

const MAX_SIZE: u64 = 1 << 20;

pub(super) struct SettingsFile<'a> {
    path: &'a Path,
    text: String,
}

impl<'a> SettingsFile<'a> {
    /// A missing file, or an empty path, reads as an empty file.
    pub(super) fn read(path: &'a Path) -> Result<Self> {
        let opened = match platform::open_regular(path) {
            // A home folder that we may not enter, as after `su`, counts as having no settings file.
            Err(_) if path.symlink_metadata().is_err() => None,
            opened => if_found(opened).doing("read", path)?,
        };
        let text = match opened {
            None => String::new(),
            Some((_, metadata)) if metadata.len() > MAX_SIZE => {
                let problem = format!("{} is larger than the limit of 1 MiB", path.display());
                return Err(CacheError::Invalid(problem));
            }
            Some((file, _)) => std::io::read_to_string(file).doing("read", path)?,
        };
        Ok(Self { path, text })
    }

    /// `hint` is added to an error about an unknown setting at the top level.
    pub(super) fn parse<T: DeserializeOwned + Default>(&self, hint: &str) -> Result<T> {
        if self.text.is_empty() {
            return Ok(T::default());
        }
        toml::from_str(&self.text).map_err(|error: toml::de::Error| {
            let message = match error.message() {
                message if super::holds_secret(message) => "a secret key does not belong here",
                message => message.trim_end(),
            };
            let hint = match message.starts_with("unknown field") {
                true if message.contains("`program`, ") => {
                    "; a setting that is not for one step goes above the first [[step]]"
                }
                true => hint,
                false if message.ends_with("expected a sequence") => {
                    "; write a list in brackets, as in [\"a\"]"
                }
                false => "",
            };
            self.error(
                error.span().unwrap_or_default(),
                format_args!("{message}{hint}"),
            )
        })
    }

    /// The file and the line at which `span` starts.
    pub(super) fn position(&self, span: Range<usize>) -> String {
        let before = &self.text.as_bytes()[..span.start.min(self.text.len())];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        format!("{}:{line}", self.path.display())
    }

    pub(super) fn error(&self, span: Range<usize>, problem: impl Display) -> CacheError {
        CacheError::Invalid(format!("{}: {problem}", self.position(span)))
    }
}
