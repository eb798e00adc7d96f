//! Adds the flags of the `remap_paths` setting to a compiler's command line.

use std::ffi::OsString;
use std::io::Read;

use autocache_core::base::Location;
use autocache_core::front::cc::{
    BuildFolder, MAX_RESPONSE_BYTES, expand_response_files, remap_flags, remap_position,
};

use crate::disk::native_path;
use crate::platform;

/// `command` and `words` are the same command line, with the compiler's name first.
pub(super) fn add_flags(
    location: &Location,
    build: Option<&BuildFolder>,
    command: &mut Vec<OsString>,
    words: &mut Vec<Vec<u8>>,
) {
    let arguments = &words[1..];
    let expanded = expand_response_files(arguments, |name| {
        let (file, _) = platform::open_regular(&native_path(name)).ok()?;
        let (mut file, mut text) = (file.take(MAX_RESPONSE_BYTES as u64 + 1), Vec::new());
        file.read_to_end(&mut text).ok().map(|_| text)
    });
    let flags = remap_flags(location, build, expanded.as_deref().unwrap_or(arguments));
    let at = 1 + remap_position(arguments);
    let native = flags.iter().map(|flag| native_path(flag).into_os_string());
    command.splice(at..at, native);
    words.splice(at..at, flags);
}
