//! Gives each machine a store of its own in a cache folder that is on a network file system.
//!
//! A store relies on one kernel: SQLite's log is in shared memory, lines are appended without a lock, and process ids name
//! temporary files and running steps. So the first machine keeps the folder's store, and each other one has a store under it.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use autocache_core::base::Digest;

use super::layout::{self, JOURNAL, MACHINES, Temporary};
use super::marker::adopt;
use crate::error::{Doing, Result};

/// Names the machine that a store belongs to.
const OWNER: &str = "machine";
/// A machine's store is removed once it has gone unused for this long, since a container's name is new each time.
const UNUSED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The store for `machine`, which is `store` or a folder in it.
pub(super) fn of_machine(store: PathBuf, machine: &[u8]) -> Result<PathBuf> {
    let name = format!("{:.16}", Digest::of(machine));
    if is_claimed_by(&store, &name)? {
        return Ok(store);
    }
    let own = store.join(MACHINES).join(&name);
    if !own.exists() {
        let others = layout::children(&store.join(MACHINES)).map(|found| found.path());
        layout::discard(others.filter(|other| is_unused(other)));
    }
    let own = adopt(&own)?;
    is_claimed_by(&own, &name).map(|_| own)
}

/// Claims `store` for the machine called `name`, unless another has.
fn is_claimed_by(store: &Path, name: &str) -> Result<bool> {
    let path = store.join(OWNER);
    let claim = || {
        // Making a link is atomic on NFS, and shows the whole name at once.
        let (temporary, _) = Temporary::create(store)?;
        fs::write(temporary.path(), name)?;
        match fs::hard_link(temporary.path(), &path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => fs::read(&path),
        }
    };
    let owner = fs::read(&path).or_else(|_| claim());
    Ok(owner.doing("write", &path)? == name.as_bytes())
}

fn is_unused(store: &Path) -> bool {
    let journal = layout::children(&store.join(JOURNAL)).map(|found| found.path());
    let mut paths = journal.chain([store.into(), store.join(JOURNAL)]);
    paths.all(|path| !path.exists() || layout::is_older(&path, UNUSED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_machine_keeps_the_store_and_each_other_has_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let top = adopt(folder.path()).unwrap();
        let open =
            |store: &Path, machine: &str| of_machine(store.into(), machine.as_bytes()).unwrap();
        let [a, b, c] = ["a", "b", "c"].map(|machine| open(&top, machine));
        assert!(a == top && b != c && b.starts_with(top.join(MACHINES)));
        assert_eq!(
            [open(&top, "a"), open(&top, "b"), open(&b, "b")],
            [a, b.clone(), b.clone()]
        );

        let long_ago = std::time::SystemTime::now() - 2 * UNUSED;
        if let Ok(()) = fs::File::open(&b).and_then(|folder| folder.set_modified(long_ago)) {
            open(&top, "d");
            assert!(!b.exists() && c.exists());
        }
    }
}
