//! Copies blobs to their staged names, in several threads if there is much to copy.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use autocache_core::record::Blob;
use cap_std::fs::OpenOptions;
use rayon::prelude::*;

use super::{Anchor, LinkMode, RestoreError};
use crate::copy::{self, Method, THREADED_SIZE};
use crate::error::Doing;
use crate::platform;
use crate::store::blobs::{Blobs, Stored, blob_mode, is_intact};

/// With less to copy than this, starting threads costs more than it saves.
const THREADED_TOTAL: u64 = 4 << 20;
/// Making a file costs as much as copying about this many bytes.
const COST_OF_A_FILE: u64 = 32 << 10;

/// A file that is still to be staged.
pub(super) struct Wanted {
    pub anchor: Arc<Anchor>,
    pub name: String,
    /// Where it goes in the end, relative to the anchor.
    pub path: PathBuf,
    pub blob: Blob,
    pub mode: u32,
    pub link: LinkMode,
}

#[derive(PartialEq)]
enum Staged {
    Copy,
    HardLink,
}

/// Returns whether any of them became a hard link.
pub(super) fn stage_all(blobs: Option<&Blobs>, wanted: &[Wanted]) -> Result<bool, RestoreError> {
    let stage = |file: &Wanted| {
        let shown = || file.anchor.path.join(&file.path);
        let staged = blobs.map_or(Ok(None), |blobs| file.stage(blobs));
        let staged = staged.doing("write", shown())?;
        Ok(staged.ok_or_else(|| RestoreError::Damaged(shown()))? == Staged::HardLink)
    };
    let in_turn =
        |files: &[&Wanted]| (files.iter()).try_fold(false, |any, file| Ok(stage(file)? || any));
    // A large file uses every thread by itself.
    let (large, small): (Vec<_>, Vec<_>) = wanted
        .iter()
        .partition(|file| file.blob.size >= THREADED_SIZE);
    let total: u64 = small
        .iter()
        .map(|file| file.blob.size + COST_OF_A_FILE)
        .sum();
    let small: Result<bool, RestoreError> =
        if small.len() > 1 && total >= THREADED_TOTAL && copy::has_threads() {
            let staged = small.into_par_iter().map(stage);
            staged.try_reduce(|| false, |one, other| Ok(one || other))
        } else {
            in_turn(&small)
        };
    Ok(small? | in_turn(&large)?)
}

impl Wanted {
    /// Stages `bytes` in place of the blob's.
    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.create()?;
        file.write_all(bytes)?;
        self.anchor.close(file, &self.name, self.mode)
    }

    fn create(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        let file =
            (self.anchor.folder()?).open_with(&self.name, options.write(true).create_new(true));
        Ok(file?.into_std())
    }

    /// `None` if the blob is damaged.
    fn stage(&self, blobs: &Blobs) -> io::Result<Option<Staged>> {
        let Self {
            anchor,
            name,
            blob,
            mode,
            link,
            ..
        } = self;
        let (file, copied) = match blobs.open_stored(*blob) {
            None => return Ok(None),
            Some(Stored::Compressed(plain)) => self.expand(plain)?,
            Some(Stored::Plain(source, stored_mode)) => {
                // Empty files are never linked: their one blob would soon reach the limit on links, and stamp files are touched in place.
                let may_link = blob.size > 0 && stored_mode == blob_mode(*mode) && *mode <= 0o777;
                let may_share = blob.size > 0 && [*mode, blob_mode(*mode)].contains(&stored_mode);
                if *link == LinkMode::Unchanged
                    && may_share
                    && (stored_mode == *mode || platform::set_mode(&source, *mode).is_ok())
                    && std::fs::hard_link(blobs.path(blob.digest), anchor.path.join(name)).is_ok()
                {
                    let file = File::open(anchor.path.join(name))?;
                    return Ok(is_intact(&file, *blob).then_some(Staged::Copy));
                }
                if *link == LinkMode::Hard
                    && may_link
                    && let Ok(file) = anchor.link(&blobs.path(blob.digest), name)
                {
                    return Ok(is_intact(&file, *blob).then_some(Staged::HardLink));
                }
                let method = match link {
                    LinkMode::Copy => Method::Copy,
                    LinkMode::Auto | LinkMode::Hard | LinkMode::Unchanged => Method::CloneOrCopy,
                };
                let target = (&*anchor.folder()?, &**name);
                let copy = copy::duplicate(&source, blob.size, target, method, &mut |_| {})?;
                (copy.file, Some(copy.blob))
            }
        };
        anchor.close(file, name, *mode)?;
        Ok((copied == Some(*blob)).then_some(Staged::Copy))
    }

    /// An error in reading is damage, and gives no blob.
    fn expand(&self, plain: impl Read) -> io::Result<(File, Option<Blob>)> {
        let (mut file, mut is_unwritable) = (self.create()?, false);
        let write = |piece: &[u8]| file.write_all(piece).inspect_err(|_| is_unwritable = true);
        match copy::hash(plain, self.blob.size, write) {
            Err(error) if is_unwritable => Err(error),
            copied => Ok((file, copied.ok())),
        }
    }
}
