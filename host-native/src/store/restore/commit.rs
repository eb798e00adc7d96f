//! Moves staged files into place, and undoes that after an error.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::Dir;

use super::{Anchor, Change, Restore, RestoreError, times};
use crate::error::{CacheError, Doing, if_found};
use crate::platform;

/// The mode bits that let a folder's owner work in it.
const OWNER: u32 = 0o700;

enum Undo {
    /// Move this staged name back to the path.
    PutBack(String),
    Remove,
    RemoveFolder,
    MakeFolder(cap_std::fs::Permissions),
}

impl Restore<'_> {
    /// Makes the staged changes. After an error, everything is as it was.
    pub fn commit(mut self) -> Result<(), RestoreError> {
        self.stage_blobs()?;
        let changes = std::mem::take(&mut self.changes);
        let mut done = Vec::new();
        let result = changes
            .iter()
            .try_for_each(|(anchor, path, change)| {
                let mut log = |undo: Undo| done.push((anchor, path, undo));
                anchor
                    .at(path, |folder, name| {
                        self.apply(anchor, (folder, name, path), change, &mut log)
                    })
                    .doing("restore", anchor.path.join(path))
            })
            .and_then(|()| check_case_collisions(&changes))
            .and_then(|()| self.set_times())
            // The files that were replaced still wait in these folders, to be put back or removed.
            .and_then(|()| set_folder_modes(&changes, |mode| Some(mode | OWNER)));
        if result.is_err() {
            for (anchor, path, undo) in done.into_iter().rev() {
                // If undoing fails, the step runs anyway on the files as they are.
                let _ = anchor.at(path, |folder, name| match undo {
                    Undo::PutBack(staged) => anchor.folder()?.rename(staged, folder, name),
                    Undo::Remove => folder.remove_file(name),
                    Undo::RemoveFolder => folder.remove_dir(name),
                    Undo::MakeFolder(mode) => folder
                        .create_dir(name)
                        .and_then(|()| folder.set_permissions(name, mode)),
                });
            }
            return Ok(result?);
        }
        // What is left cannot be undone, but it only repeats calls that have just worked.
        self.remove_staged_and_keep_times()?;
        Ok(set_folder_modes(&changes, |mode| {
            (mode & OWNER != OWNER).then_some(mode)
        })?)
    }

    fn set_times(&self) -> Result<(), CacheError> {
        let Some(any) = self.timed.first() else {
            return Ok(());
        };
        times::stamp(&self.timed).doing("set the times in", &any.anchor.path)
    }

    /// Removing a file moves the time of its folder, which may be an output.
    fn remove_staged_and_keep_times(&mut self) -> Result<(), CacheError> {
        let mut folders = Vec::new();
        for output in std::mem::take(&mut self.timed) {
            let path = output.anchor.path.join(&output.path);
            if output.is_folder && self.anchors.contains_key(&path) {
                folders.push((output.modified().doing("look at", &path)?, output, path));
            }
        }
        self.remove_staged();
        folders.into_iter().try_for_each(|(time, folder, path)| {
            folder
                .set_modified(Some(time))
                .doing("set the time of", path)
        })
    }

    fn remove_staged(&mut self) {
        for (anchor, name) in self.staged_names.drain(..) {
            // Most of these files have been renamed away. Scans skip any that cannot be removed.
            let _ = anchor
                .folder()
                .and_then(|folder| platform::remove_in(&folder, &anchor.path, &name));
        }
    }

    fn apply(
        &mut self,
        anchor: &Arc<Anchor>,
        (folder, name, path): (&Dir, &Path, &Path),
        change: &Change,
        log: &mut dyn FnMut(Undo),
    ) -> io::Result<()> {
        let staging = &*anchor.folder()?;
        let found = if_found(folder.symlink_metadata(name))?;
        match (change, found) {
            (Change::Remove(_) | Change::RemoveFolder, None) => {}
            (Change::MakeFolder(_), Some(found)) if found.is_dir() => {}
            (Change::Remove(_) | Change::Install(_), Some(found)) if found.is_dir() => {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            (Change::Remove(aside), Some(_)) => {
                folder.rename(name, staging, aside)?;
                log(Undo::PutBack(aside.clone()));
            }
            (Change::RemoveFolder, Some(found)) => {
                folder.remove_dir(name)?;
                log(Undo::MakeFolder(found.permissions()));
            }
            (Change::MakeFolder(_), _) => match folder.create_dir(name) {
                Ok(()) => log(Undo::RemoveFolder),
                // Another step of a parallel build has just made it.
                Err(_) if folder.symlink_metadata(name).is_ok_and(|it| it.is_dir()) => {}
                Err(error) => return Err(error),
            },
            (Change::Install(staged), None) => {
                staging.rename(staged, folder, name)?;
                log(Undo::Remove);
            }
            // Hard links into the store are read-only, so a writable one is the user's.
            (Change::Install(_), Some(found))
                if self.protects_shared && found.nlink() > 1 && !found.permissions().readonly() =>
            {
                return Err(io::Error::other("it is a hard link to another file"));
            }
            (Change::Install(_), Some(found))
                if self.protects_shared
                    && found.is_file()
                    && platform::has_writer(&anchor.path.join(path)) =>
            {
                return Err(io::Error::other("another process has it open for writing"));
            }
            (Change::Install(staged), Some(_)) => {
                if platform::exchange((staging, staged.as_ref()), (folder, name)).is_ok() {
                    log(Undo::PutBack(staged.clone()));
                } else {
                    let aside = self.reserve(anchor);
                    folder.rename(name, staging, &aside)?;
                    log(Undo::PutBack(aside));
                    staging.rename(staged, folder, name)?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.remove_staged();
    }
}

/// Fails if two outputs became one, as `a` and `A` do on a file system that ignores case.
fn check_case_collisions(changes: &[(Arc<Anchor>, PathBuf, Change)]) -> Result<(), CacheError> {
    let mut seen = HashMap::new();
    for (anchor, path, _) in
        (changes.iter()).filter(|(.., change)| matches!(change, Change::Install(_)))
    {
        let path = anchor.path.join(path);
        if let Some(earlier) = seen.insert(path.as_os_str().to_ascii_lowercase(), path.clone())
            && earlier != path
            && dunce::canonicalize(&earlier).ok() == dunce::canonicalize(&path).ok()
            && !(earlier.is_symlink() || path.is_symlink())
        {
            let why = format!("its name differs only in case from `{}`", earlier.display());
            return Err(io::Error::other(why)).doing("write", path);
        }
    }
    Ok(())
}

/// Gives each folder the mode that `choose` makes of its recorded one, if any.
fn set_folder_modes(
    changes: &[(Arc<Anchor>, PathBuf, Change)],
    choose: impl Fn(u32) -> Option<u32>,
) -> Result<(), CacheError> {
    // Children first, since a folder's mode may shut us out of it.
    for (anchor, path, change) in changes.iter().rev() {
        if let Change::MakeFolder(Some(mode)) = change
            && let Some(mode) = choose(*mode)
        {
            anchor
                .at(path, |folder, name| set_folder_mode(folder, name, mode))
                .doing("set the mode of", anchor.path.join(path))?;
        }
    }
    Ok(())
}

fn set_folder_mode(parent: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    let folder = parent.open_dir_nofollow(name)?;
    let permissions =
        platform::permissions(|| folder.try_clone()?.into_std_file().metadata(), mode)?;
    folder.set_permissions(".", cap_std::fs::Permissions::from_std(permissions))
}
