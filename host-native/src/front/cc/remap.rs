//! Adds the flags of the `remap_paths` setting to a compiler's command line.

use std::ffi::OsString;

use autocache_core::base::Location;
use autocache_core::front::MovedFolders;
use autocache_core::front::cc::{BuildFolder, expand_response_files, remap_flags, remap_position};

use super::request::read_response_file;
use crate::disk::native_path;

/// `command` and `words` are the same command line, with the compiler's name first.
pub(super) fn add_flags(
    location: &Location,
    build: Option<&BuildFolder>,
    moved: &MovedFolders,
    command: &mut Vec<OsString>,
    words: &mut Vec<Vec<u8>>,
) {
    let arguments = &words[1..];
    let expanded = expand_response_files(arguments, |name| read_response_file(&native_path(name)));
    let flags = remap_flags(
        location,
        build,
        moved,
        expanded.as_deref().unwrap_or(arguments),
    );
    let at = 1 + remap_position(arguments);
    let native = flags.iter().map(|flag| native_path(flag).into_os_string());
    command.splice(at..at, native);
    words.splice(at..at, flags);
}
