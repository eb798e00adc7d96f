//! Without a tracer: the paths at which a new file would change what a compile includes.

use std::collections::BTreeSet;

use super::context::{HEADER_PATHS, Invocation};
use crate::base::Path;

/// For each header in `included`, its precompiled forms, and its name in each folder that the arguments or
/// the variables put on the search path or that holds the source. The compiler's own folders are not known.
pub fn rivals(invocation: &Invocation, included: &[Vec<u8>]) -> BTreeSet<Path> {
    let compile = invocation.compile;
    let tidy = |spelled: &[u8]| Path::new(spelled).tidy();
    let listed = invocation
        .variables(HEADER_PATHS)
        .flat_map(|variable| variable.value.split(|&byte| byte == b':'));
    let mut folders: Vec<Path> = compile
        .search_path
        .iter()
        .map(Vec::as_slice)
        .chain(listed)
        .map(tidy)
        .collect();
    folders.extend(tidy(&compile.source).parent());
    let mut rivals = BTreeSet::new();
    for header in included
        .iter()
        .filter(|path| tidy(path) != tidy(&compile.source))
        .map(|path| tidy(path))
    {
        let mut names: Vec<&[u8]> = folders
            .iter()
            .filter_map(|folder| header.strip(folder))
            .collect();
        if names.is_empty() {
            // A system header may have been asked for as `a.h` or as `sys/a.h`.
            let bytes = header.as_bytes();
            names.extend(
                memchr::memrchr_iter(b'/', bytes)
                    .take(2)
                    .map(|slash| &bytes[slash + 1..]),
            );
        } else {
            rivals.extend(
                [".gch", ".pch"]
                    .map(|suffix| Path::new([header.as_bytes(), suffix.as_bytes()].concat())),
            );
        }
        rivals.extend(
            names
                .iter()
                .flat_map(|name| folders.iter().map(move |folder| folder.join(name))),
        );
    }
    rivals
}
