//! Puts a record's outputs in place: all of them or none.
//!
//! Every file is first staged near its destination and checked against its digest. Only then does anything that the user
//! can see change, by renames that are undone if a later one fails. Under a named path no link is followed.

mod anchor;
mod commit;
mod files;
mod times;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use autocache_core::base::{Digest, Kind};
use autocache_core::record::{Artifact, Made, Output, RestorePlan, Time};
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use self::anchor::Anchor;
use self::files::Wanted;
use self::times::Timed;
use super::blobs::Blobs;
use super::layout::unique_name;
use crate::error::{CacheError, Doing, if_found};
use crate::{clock, platform};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkMode {
    /// A reflink, else a copy.
    #[default]
    Auto,
    Copy,
    /// A read-only hard link to the blob, else as `Auto`.
    Hard,
    /// As `Hard`, but the file keeps its mode and the blob's time. It is for a file that its tool replaces and never writes to.
    #[serde(skip)]
    Unchanged,
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("the stored copy of `{}` is damaged or missing", .0.display())]
    Damaged(PathBuf),
    #[error(transparent)]
    Failed(#[from] CacheError),
}

/// A traced step may write into thousands of folders, and a process has only so many descriptors.
const OPEN_ANCHORS: usize = 32;

/// One change, with a path relative to its anchor.
enum Change {
    /// Moves a file or link to this staged name.
    Remove(String),
    RemoveFolder,
    MakeFolder(Option<u32>),
    /// Moves this staged name to the path.
    Install(String),
}

/// Returns the bytes with a given digest, if they are in memory.
pub type InMemory<'a> = &'a dyn Fn(Digest) -> Option<&'a [u8]>;

/// A restore in progress. Dropping it removes what it staged.
pub struct Restore<'a> {
    blobs: Option<&'a Blobs>,
    memory: Option<InMemory<'a>>,
    changes: Vec<(Arc<Anchor>, PathBuf, Change)>,
    /// Every staged name that may hold a file.
    staged_names: Vec<(Arc<Anchor>, String)>,
    anchors: HashMap<PathBuf, Arc<Anchor>>,
    timed: Vec<Timed>,
    wanted: Vec<Wanted>,
    protects_shared: bool,
}

impl<'a> Restore<'a> {
    pub fn new(blobs: &'a Blobs) -> Self {
        Self::from_sources(Some(blobs), None)
    }

    /// For files that may be in no store. `memory` is asked first.
    pub fn from_sources(blobs: Option<&'a Blobs>, memory: Option<InMemory<'a>>) -> Self {
        Self {
            blobs,
            memory,
            changes: Vec::new(),
            staged_names: Vec::new(),
            anchors: HashMap::new(),
            timed: Vec::new(),
            wanted: Vec::new(),
            protects_shared: false,
        }
    }

    /// Makes the restore fail where it would replace a file that the user has hard-linked, or that a process has open for writing.
    /// A step might write to that file in place, and the other name or the other writer would lose touch with a new one.
    pub fn protect_shared_files(&mut self) {
        self.protects_shared = true;
    }

    /// Copies and checks the blobs, which [`Self::commit`] does otherwise. Returns whether some became hard links into the store.
    pub fn stage_blobs(&mut self) -> Result<bool, RestoreError> {
        files::stage_all(self.blobs, &std::mem::take(&mut self.wanted))
    }

    /// Stages `plan`, whose base is the absolute path `base`.
    pub fn stage(
        &mut self,
        base: &Path,
        plan: &RestorePlan,
        link: LinkMode,
    ) -> Result<(), CacheError> {
        let first = plan.outputs.first();
        let stays = first
            .is_some_and(|base| base.path.is_empty() && base.made.kind() == Kind::Folder)
            && !plan.deletions.iter().any(|gone| gone.path.is_empty());
        let (anchor, base) = self.anchor(base, stays)?;
        let under_base =
            |path: &[u8]| PathBuf::from_iter(base.iter().chain(&platform::path_from_bytes(path)));
        let mut parent = PathBuf::new();
        for part in base.parent().into_iter().flatten() {
            parent.push(part);
            self.changes
                .push((anchor.clone(), parent.clone(), Change::MakeFolder(None)));
        }
        for deletion in &plan.deletions {
            let change = if deletion.kind == Kind::Folder {
                Change::RemoveFolder
            } else {
                Change::Remove(self.reserve(&anchor))
            };
            self.changes
                .push((anchor.clone(), under_base(deletion.path.as_bytes()), change));
        }
        for output in &plan.outputs {
            let path = under_base(output.path.as_bytes());
            let shown = || anchor.path.join(&path);
            let change = match &output.made {
                Made::Folder { mode } => Change::MakeFolder(*mode),
                Made::Link(target) => {
                    let name = self.reserve(&anchor);
                    let target = platform::path_from_bytes(target);
                    anchor
                        .folder()
                        .and_then(|folder| platform::symlink(&target, &folder, &name))
                        .doing("write", shown())?;
                    Change::Install(name)
                }
                Made::File { blob, mode } => {
                    // Compilers and make rewrite dependency files in place, and a link would share its time with the blob.
                    let needs_a_copy = path.extension() == Some("d".as_ref())
                        || matches!(output.time, Time::Set(_) | Time::Kept);
                    let link = if link == LinkMode::Hard && needs_a_copy {
                        LinkMode::Auto
                    } else {
                        link
                    };
                    let name = self.reserve(&anchor);
                    let file = Wanted {
                        anchor: anchor.clone(),
                        name: name.clone(),
                        path: path.clone(),
                        blob: *blob,
                        mode: *mode,
                        link,
                    };
                    match self.memory.and_then(|memory| memory(blob.digest)) {
                        Some(bytes) => file.write(bytes).doing("write", shown())?,
                        None => self.wanted.push(file),
                    }
                    Change::Install(name)
                }
            };
            if output.time != Time::Now && link != LinkMode::Unchanged {
                let is_folder = output.made.kind() == Kind::Folder;
                let mut timed = Timed {
                    anchor: anchor.clone(),
                    path: path.clone(),
                    time: output.time,
                    is_folder,
                };
                if timed.time == Time::Kept {
                    timed.time = timed
                        .modified()
                        .map_or(Time::Now, |old| Time::Set(clock::nanos(old)));
                }
                self.timed.push(timed);
            }
            self.changes.push((anchor.clone(), path, change));
        }
        Ok(())
    }

    /// Stages a file that is made anew for each hit, at the absolute `path`.
    pub fn stage_bytes(
        &mut self,
        path: &Path,
        bytes: &[u8],
        mode: u32,
    ) -> Result<(), RestoreError> {
        let (anchor, rest) = self.anchor(path, false)?;
        let name = self.reserve(&anchor);
        let write = || {
            let mut file = File::create_new(anchor.path.join(&name))?;
            file.write_all(bytes)?;
            platform::set_mode(&file, mode)
        };
        write().doing("write", path)?;
        self.changes.push((anchor, rest, Change::Install(name)));
        Ok(())
    }

    /// Opens the nearest existing folder: `base` itself if the restore keeps it as a folder (`stays`), else one above it. Also
    /// returns `base` relative to that folder.
    fn anchor(&mut self, base: &Path, stays: bool) -> Result<(Arc<Anchor>, PathBuf), CacheError> {
        for above in base.ancestors().skip(usize::from(!stays)) {
            let rest = base.strip_prefix(above).unwrap_or(base).to_owned();
            if let Some(anchor) = self.anchors.get(above) {
                return Ok((anchor.clone(), rest));
            }
            if let Some(folder) =
                if_found(Dir::open_ambient_dir(above, ambient_authority())).doing("open", above)?
            {
                let anchor = Arc::new(Anchor {
                    kept_open: (self.anchors.len() < OPEN_ANCHORS).then(|| Arc::new(folder)),
                    path: above.into(),
                });
                self.anchors.insert(above.into(), anchor.clone());
                return Ok((anchor, rest));
            }
        }
        Err(io::Error::from(io::ErrorKind::NotFound)).doing("open a folder above", base)
    }

    fn reserve(&mut self, anchor: &Arc<Anchor>) -> String {
        let name = unique_name();
        self.staged_names.push((anchor.clone(), name.clone()));
        name
    }
}

/// Writes each artifact to its path, all or none. False if a blob is damaged.
pub fn restore_artifacts(
    blobs: &Blobs,
    artifacts: &[(&Artifact, &Path)],
    link: LinkMode,
) -> Result<bool, CacheError> {
    let mut restore = Restore::new(blobs);
    for &(&Artifact { blob, mode, .. }, path) in artifacts {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file")).doing("write", path);
        }
        let plan = RestorePlan {
            outputs: vec![Output::new(Default::default(), Made::File { blob, mode })],
            ..RestorePlan::default()
        };
        // If the user named a symbolic link, its target is written and the link stays.
        let base = dunce::canonicalize(path).or_else(|_| std::path::absolute(path));
        restore.stage(&base.doing("write", path)?, &plan, link)?;
    }
    match restore.commit() {
        Ok(()) => Ok(true),
        Err(RestoreError::Damaged(_)) => Ok(false),
        Err(RestoreError::Failed(error)) => Err(error),
    }
}
