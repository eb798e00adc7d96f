//! The folders through which a restore reaches its files.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use crate::platform;

/// A folder that exists, at or above the destinations of one plan. Files are staged in it.
pub struct Anchor {
    /// `None` for one that is opened for each use.
    pub kept_open: Option<Arc<Dir>>,
    pub path: PathBuf,
}

impl Anchor {
    pub fn folder(&self) -> io::Result<Arc<Dir>> {
        match &self.kept_open {
            Some(folder) => Ok(folder.clone()),
            None => Dir::open_ambient_dir(&self.path, ambient_authority()).map(Arc::new),
        }
    }

    /// Gives a staged file its mode.
    pub fn close(&self, file: File, name: &str, mode: u32) -> io::Result<()> {
        platform::set_mode(&file, mode)?;
        if mode & 0o111 != 0 {
            platform::close_program(file, || Ok(self.folder()?.open(name)?.into_std()));
        }
        Ok(())
    }

    pub fn link(&self, blob: &Path, name: &str) -> io::Result<File> {
        let path = self.path.join(name);
        std::fs::hard_link(blob, &path)?;
        // Update the mtime. With the blob's old one, make would think that files built from this output are up to date.
        let touch = |file| platform::touch(&file, &path, SystemTime::now()).map(|()| file);
        // A copy is tried next, under the same name.
        File::open(&path)
            .and_then(touch)
            .inspect_err(|_| drop(std::fs::remove_file(&path)))
    }

    /// Calls `act` with the folder that holds `path`, and its name there.
    pub fn at<T>(
        &self,
        path: &Path,
        act: impl FnOnce(&Dir, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut parts: Vec<&OsStr> = path.iter().collect();
        let name = parts.pop().unwrap_or(".".as_ref());
        let mut folder = self.folder()?;
        for part in parts {
            folder = Arc::new(folder.open_dir_nofollow(part)?);
        }
        act(&folder, name.as_ref())
    }
}
