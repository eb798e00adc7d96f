//! Detects two steps that run or restore into the same paths at once. Neither waits for the other.
//!
//! Each step writes its paths to a claim file, locks the file, and only then reads the other claims. So if two steps overlap
//! in time, at least one sees the other, and it marks both claims as shared.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use autocache_core::base::{Cause, Reason};

use super::layout::{self, CLAIMS, Temporary};
use super::locks::Locks;
use crate::error::{Doing, Result};
use crate::platform;

const SHARED: &str = "shared";

/// Says that this process is writing to some paths, until it is dropped.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    _file: File,
}

/// The real path of something that may not exist yet.
fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?;
        Some(dunce::canonicalize(above).ok()?.join(rest))
    };
    path.ancestors().find_map(resolve).unwrap_or(path.into())
}

impl Locks<'_> {
    /// Claims absolute `paths`.
    pub fn claim(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Claim> {
        let mut ours: Vec<PathBuf> = paths.into_iter().map(|path| real(&path)).collect();
        ours.sort_unstable();
        let folder = self.0.join(CLAIMS);
        let name = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        let path = folder.join(&name);
        let text = Vec::from_iter(ours.iter().map(|path| platform::path_to_bytes(path))).join(&0);
        // The file is complete and locked before it gets its name, so an unlocked claim means that its owner has died.
        let publish = || {
            let (temporary, mut file) = Temporary::create(self.0)?;
            file.write_all(&text).and_then(|()| file.lock_shared())?;
            temporary.rename(self.0, &path).map(|()| file)
        };
        let claim = Claim {
            _file: publish().doing("write", &path)?,
            path,
        };

        for other in layout::names(&folder).doing("list", &folder)? {
            let pid = other.split_once('-').and_then(|(pid, _)| pid.parse().ok());
            let Some(pid) = pid.filter(|_| other != name && !other.ends_with(SHARED)) else {
                continue;
            };
            let other = folder.join(&other);
            // What a step nested in another writes is the outer step's own work.
            if let Some(shared) = live_paths(&other, pid).and_then(|theirs| overlap(theirs, &ours))
                && !platform::is_ancestor(pid)
            {
                for claim in [&claim.path, &other] {
                    let mark = claim.with_extension(SHARED);
                    fs::write(&mark, platform::path_to_bytes(&shared)).doing("write", mark)?;
                }
            }
        }
        Ok(claim)
    }

    /// Removes the claims that killed processes left, and the marks on claims that are gone.
    pub(super) fn remove_abandoned_claims(&self) {
        for found in layout::children(&self.0.join(CLAIMS)) {
            let (path, name) = (found.path(), found.file_name());
            let pid = name
                .to_str()
                .and_then(|name| name.split_once('-')?.0.parse().ok());
            if path.extension().is_some() {
                layout::discard((!path.with_extension("").exists()).then_some(path));
            } else if let Some(pid) = pid {
                live_paths(&path, pid);
            }
        }
    }
}

/// The paths in the file `claim`. If its owner has died, this removes the claim and returns `None`.
fn live_paths(claim: &Path, pid: u32) -> Option<Vec<PathBuf>> {
    let (mut file, mut text) = (File::open(claim).ok()?, Vec::new());
    file.read_to_end(&mut text).ok()?;
    let paths = text
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty())
        .map(platform::path_from_bytes)
        .collect();
    if file.try_lock().is_err() {
        return Some(paths);
    }
    // An owner that exits normally removes the file before unlocking it, so a file that remains means it was killed.
    if fs::remove_file(claim).is_ok() {
        remove_staged(&paths, pid);
    }
    None
}

/// Removes what a killed restore had staged: in a claimed folder, or in the nearest folder above a claimed path.
fn remove_staged(paths: &[PathBuf], pid: u32) {
    let folders: BTreeSet<&Path> = paths
        .iter()
        .flat_map(|path| path.ancestors().filter(|folder| folder.is_dir()).take(2))
        .collect();
    for folder in folders {
        layout::remove_staged(folder, pid);
    }
}

/// The innermost path that both lists cover. Both must be sorted.
fn overlap(theirs: Vec<PathBuf>, ours: &[PathBuf]) -> Option<PathBuf> {
    theirs.into_iter().find_map(|theirs| {
        let under = ours
            .get(ours.partition_point(|path| *path < theirs))
            .filter(|path| path.starts_with(&theirs))
            .cloned();
        let is_inside = theirs.ancestors().any(|above| {
            ours.binary_search_by(|path| path.as_path().cmp(above))
                .is_ok()
        });
        under.or(is_inside.then_some(theirs))
    })
}

impl Claim {
    /// Whether another step has written to the same paths since this claim was made.
    pub fn is_shared(&self) -> Option<Reason> {
        if !self.path.exists() {
            let why = "the lock file for the step's outputs was deleted while the step ran";
            return Some(Cause::CacheTrouble.reason().because(why));
        }
        let path = fs::read(self.path.with_extension(SHARED)).ok()?;
        Some(Cause::OutputShared.about(platform::path_from_bytes(&path).display()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // What is left is swept later.
        let _ = fs::remove_file(&self.path);
        let _ = fs::remove_file(self.path.with_extension(SHARED));
    }
}
