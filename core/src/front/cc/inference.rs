//! Without a tracer: the likely paths at which a new file would change what a compile includes, so that a miss can name that file.

use std::collections::BTreeSet;

use super::context::Invocation;
use super::variables::HEADER_PATHS;
use crate::base::Path;

const PRECOMPILED: [&[u8]; 2] = [b".gch", b".pch"];

/// The files that a compiler prefers to the header at `path`.
pub fn precompiled_forms(path: &[u8]) -> [Vec<u8>; 2] {
    PRECOMPILED.map(|suffix| [path, suffix].concat())
}

pub fn is_precompiled(path: &[u8]) -> bool {
    PRECOMPILED.iter().any(|suffix| path.ends_with(suffix))
}

/// For each header in `included`, its precompiled forms, and its name in each folder that the arguments or
/// the variables put on the search path or that holds the source. The compiler's own folders are not known.
pub fn rivals(invocation: &Invocation, included: &[Vec<u8>]) -> BTreeSet<Path> {
    let compile = invocation.compile;
    let tidy = |written: &[u8]| Path::new(written).tidy();
    let listed = invocation
        .variables(HEADER_PATHS)
        .flat_map(|variable| variable.value.split(|&byte| byte == b':'));
    let named = compile.search_path.iter().map(Vec::as_slice);
    let mut folders: Vec<Path> = named.chain(listed).map(tidy).collect();
    let source = tidy(&compile.source);
    folders.extend(source.parent());
    let mut rivals = BTreeSet::new();
    let included = included.iter().map(|path| tidy(path));
    for header in included.filter(|path| *path != source) {
        let bytes = header.as_bytes();
        let mut names: Vec<&[u8]> = folders
            .iter()
            .filter_map(|folder| header.strip(folder))
            .collect();
        if names.is_empty() {
            // A system header may have been asked for as `a.h` or as `sys/a.h`.
            let slashes = memchr::memrchr_iter(b'/', bytes).take(2);
            names.extend(slashes.map(|slash| &bytes[slash + 1..]));
        } else {
            rivals.extend(precompiled_forms(bytes).map(Path::new));
        }
        for name in names {
            rivals.extend(folders.iter().map(|folder| folder.join(name)));
        }
    }
    rivals
}
