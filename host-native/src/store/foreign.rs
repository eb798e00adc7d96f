//! Gets past the files and folders that another user left in our store, as a build under `sudo` can.
//!
//! We may neither empty such a folder nor move it to another, but we may rename it where it is, and make our own in its place.

use std::fs;
use std::path::Path;

use autocache_core::base::STAGED_PREFIX;

use super::layout::{
    self, BLOBS, CLAIMS, INDEX, JOURNAL, LOCKS, PRELOAD, RECORDS, REMOTE, STEPS, TEMPORARIES,
};
use crate::platform;

const SUFFIX: &str = "-foreign";

/// Each part of a store, and how many levels below it may hold something that we have to write into. Any deeper file is only
/// replaced or removed, which its folder allows.
const PARTS: [(&str, usize); 8] = [
    (BLOBS, 1),
    (RECORDS, 1),
    (STEPS, 1),
    (JOURNAL, 1),
    (LOCKS, 2),
    (PRELOAD, 0),
    (REMOTE, 2),
    (TEMPORARIES, 0),
];

/// Calls `each` for everything in `store` that we may have to write into, and for what has been set aside.
fn visit(store: &Path, each: &mut dyn FnMut(&Path, &str)) {
    fn descend(
        store: &Path,
        found: &fs::DirEntry,
        depth: usize,
        each: &mut dyn FnMut(&Path, &str),
    ) {
        let path = found.path();
        each(&path, &found.file_name().to_string_lossy());
        // A claim is only ever read by others.
        if depth > 0 && path != store.join(CLAIMS) {
            layout::children(&path).for_each(|child| descend(store, &child, depth - 1, each));
        }
    }
    for found in layout::children(store) {
        let name = found.file_name().to_string_lossy().into_owned();
        let depth = PARTS
            .iter()
            .find(|(part, _)| *part == name)
            .map(|&(_, depth)| depth);
        if depth.is_some() || name.starts_with(INDEX) || is_aside(&name) {
            descend(store, &found, depth.unwrap_or(0), each);
        }
    }
}

fn is_aside(name: &str) -> bool {
    name.starts_with(STAGED_PREFIX) && name.ends_with(SUFFIX)
}

/// Renames all that shuts us out of our own store. False if nothing was renamed.
pub(super) fn set_aside(store: &Path) -> bool {
    let mut any = false;
    if platform::is_ours(store) {
        visit(store, &mut |path, name| {
            if !is_aside(name) && platform::shuts_us_out(path) {
                any |=
                    fs::rename(path, path.with_file_name(layout::unique_name() + SUFFIX)).is_ok();
            }
        });
    }
    any
}

/// Removes what was set aside, where we may. Returns the bytes freed.
pub(super) fn discard(store: &Path) -> u64 {
    let mut aside = Vec::new();
    visit(store, &mut |path, name| {
        aside.extend(is_aside(name).then(|| path.to_owned()))
    });
    layout::discard(aside)
}
