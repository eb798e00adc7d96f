//! Notices when two steps run or restore into the same place at once. Nobody waits.
//!
//! Each writes its paths to a file, locks it, and only then reads the others' files. So of any two that overlap in time,
//! at least one sees the other, and it marks both.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use autocache_core::reason::{Cause, Reason};

use super::Store;
use super::layout::{self, CLAIMS};
use crate::error::{Doing, Result};
use crate::platform;

const MARK: &str = "shared";
/// An unlocked claim that is younger may be one that is just being made.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// Says that this process is writing to some paths, until it is dropped.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    _file: File,
}

/// The real path of something that may not exist yet.
fn real(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|above| {
        Some(
            dunce::canonicalize(above)
                .ok()?
                .join(path.strip_prefix(above).ok()?),
        )
    });
    resolved.unwrap_or_else(|| path.into())
}

impl Store {
    /// Claims absolute `paths`.
    pub fn claim(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Claim> {
        let mut ours: Vec<PathBuf> = paths.into_iter().map(|path| real(&path)).collect();
        ours.sort_unstable();
        let folder = self.folder.join(CLAIMS);
        let name = format!("{}-{:016x}", std::process::id(), fastrand::u64(..));
        let path = folder.join(&name);
        let file = layout::with_parents(&self.folder, &path, || File::create_new(&path))
            .doing("write", &path)?;
        let mut claim = Claim { path, _file: file };
        let text = ours
            .iter()
            .map(|path| platform::path_to_bytes(path))
            .collect::<Vec<_>>()
            .join(&0);
        claim
            ._file
            .write_all(&text)
            .and_then(|()| claim._file.lock_shared())
            .doing("write", &claim.path)?;

        for other in layout::names(&folder).doing("list", &folder)? {
            let Some((pid, _)) = other
                .split_once('-')
                .filter(|_| other != name && !other.ends_with(MARK))
            else {
                continue;
            };
            let other = folder.join(&other);
            // What a step nested in another writes is the outer step's own work.
            if let Some(shared) = overlap(&other, &ours)
                && !pid.parse().is_ok_and(platform::is_ancestor)
            {
                for claim in [&claim.path, &other] {
                    let mark = claim.with_extension(MARK);
                    fs::write(&mark, platform::path_to_bytes(&shared)).doing("write", mark)?;
                }
            }
        }
        Ok(claim)
    }
}

/// The innermost path that both the live claim in the file `other` and `ours`, which are sorted, cover.
fn overlap(other: &Path, ours: &[PathBuf]) -> Option<PathBuf> {
    let (mut file, mut text) = (File::open(other).ok()?, Vec::new());
    file.read_to_end(&mut text).ok()?;
    let shared = text
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty())
        .map(platform::path_from_bytes)
        .find_map(|theirs| {
            let beneath = ours
                .get(ours.partition_point(|path| *path < theirs))
                .filter(|path| path.starts_with(&theirs))
                .cloned();
            let is_inside = theirs.ancestors().any(|above| {
                ours.binary_search_by(|path| path.as_path().cmp(above))
                    .is_ok()
            });
            beneath.or(is_inside.then_some(theirs))
        });
    if file.try_lock().is_err() {
        return shared;
    }
    if layout::is_older(other, ABANDONED_AFTER) {
        // If it stays, it only costs the next claim a look.
        let _ = fs::remove_file(other);
    }
    None
}

impl Claim {
    /// Whether another step has written to the same place since this claim was made.
    pub fn is_shared(&self) -> Option<Reason> {
        if !self.path.exists() {
            return Some(
                Cause::CacheTrouble
                    .reason()
                    .because("the claim on the outputs was removed"),
            );
        }
        let path = fs::read(self.path.with_extension(MARK)).ok()?;
        Some(Cause::OutputShared.about(platform::path_from_bytes(&path).display()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // What is left is swept later.
        let _ = (
            fs::remove_file(&self.path),
            fs::remove_file(self.path.with_extension(MARK)),
        );
    }
}
