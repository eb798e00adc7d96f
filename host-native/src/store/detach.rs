//! Turns an output that is a hard link into the store back into a file of its own, before a tool writes to it in place.

use std::fs;
use std::io::{self, Seek};
use std::path::Path;

use cap_std::fs::Dir;

use super::blobs::Blobs;
use super::layout::unique_name;
use crate::copy::{self, Method};
use crate::error::{Doing, Result};
use crate::platform;

/// Which read-only files are treated as hard links into the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detach {
    /// Those that are one of the store's blobs.
    Blobs,
    /// All of them. For a step that is known to use hard links, whose blobs may have been evicted since.
    AllReadOnly,
}

impl Blobs {
    /// Replaces the file at the absolute `path` with a writable copy that has the same bytes and mtime, if `suspect` selects it.
    pub fn detach(&self, path: &Path, suspect: Detach, umask: u32) -> Result<()> {
        let is_read_only = path
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.permissions().readonly());
        if !is_read_only {
            return Ok(());
        }
        let detach = || -> io::Result<()> {
            let (mut source, metadata) = platform::open_regular(path)?;
            if suspect == Detach::Blobs {
                let digest =
                    || copy::hash(&source, metadata.len(), |_| Ok(())).map(|blob| blob.digest);
                let is_blob = platform::link_count(&source)? > 1
                    && platform::same_file(path, &self.path(digest()?));
                if !is_blob {
                    return Ok(());
                }
                source.rewind()?;
            }
            let (folder, name) = (path.parent().unwrap_or(path), unique_name());
            let open = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
            let replace = || {
                let (size, target) = (metadata.len(), (&open, &*name));
                let file =
                    copy::duplicate(&source, size, target, Method::CloneOrCopy, &mut |_| {})?.file;
                file.set_modified(metadata.modified()?)?;
                let mode = platform::mode(&metadata);
                platform::set_mode(&file, mode | (mode >> 1 & 0o222 & !umask))?;
                platform::close_program(file, || fs::File::open(folder.join(&name)));
                fs::rename(folder.join(&name), path)
            };
            replace().inspect_err(|_| drop(open.remove_file(&name)))
        };
        detach().doing("detach the hard link", path)
    }
}
