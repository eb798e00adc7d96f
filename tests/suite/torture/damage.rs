//! Random damage to a store's files.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

fn files_beneath(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_beneath(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Cuts, flips or deletes one file. It may have gone meanwhile.
///
/// `format` and `CACHEDIR.TAG` are spared, since without them the folder is rightly taken for someone else's. So is the preloaded
/// library, since no program survives damage to code that it has loaded.
pub fn damage(store: &Path, random: &mut Rng) -> Option<()> {
    // The index is a few files among hundreds, so each part of the store gets its turns.
    let part = random.choice([
        "blobs", "records", "steps", "journal", "locks", "tmp", "index.db",
    ])?;
    let mut files = files_beneath(store);
    files.retain(|path| {
        path.to_string_lossy()
            .starts_with(&*store.join(part).to_string_lossy())
    });
    let path = random.choice(files)?;
    let file = fs::File::options()
        .read(true)
        .write(true)
        .open(&path)
        .ok()?;
    let (at, mut byte) = (random.u64(..file.metadata().ok()?.len().max(1)), [0]);
    match random.u8(..3) {
        0 => file.set_len(at),
        1 => file
            .read_exact_at(&mut byte, at)
            .and_then(|()| file.write_all_at(&[byte[0] ^ 1 << random.u8(..8)], at)),
        _ => fs::remove_file(path),
    }
    .ok()
}
