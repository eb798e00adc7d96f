//! Reads the files that a Rust step read, for its review.

use std::fs::File;
use std::io::{BufRead, BufReader};

use autocache_core::base::Path;
use autocache_core::front::rust::Inputs;
use object::{Object, ObjectSection, ReadCache};

use crate::disk::native_path;
use crate::platform;

/// A file that cannot be read is passed over here. The findings then object to it.
pub(super) struct OnDisk;

fn open(path: &Path) -> Option<File> {
    Some(
        platform::open_regular(&native_path(path.as_bytes()))
            .ok()?
            .0,
    )
}

impl Inputs for OnDisk {
    fn feed(&self, path: &Path, take: &mut dyn FnMut(&[u8])) {
        let Some(file) = open(path) else { return };
        let mut file = BufReader::with_capacity(128 << 10, file);
        while let Ok(piece @ [_, ..]) = file.fill_buf() {
            let length = piece.len();
            take(piece);
            file.consume(length);
        }
    }

    fn symbols(&self, path: &Path) -> Vec<u8> {
        // Debug information names functions that the linker dropped, so only the table of symbols counts.
        let read = |file: ReadCache<File>| {
            let program = object::File::parse(&file).ok()?;
            Some(program.section_by_name(".strtab")?.data().ok()?.to_vec())
        };
        open(path)
            .map(ReadCache::new)
            .and_then(read)
            .unwrap_or_default()
    }
}
