//! A `file://` remote: one file for each object, in a folder that several users may write to.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use autocache::Digest;
use autocache::internal::open_regular;
use autocache_core::remote::Listed;
use url::Url;

use crate::backend::{Backend, Expected, Listable, Object, Put, Source, oversized};
use crate::{Fault, Result};

/// Only a file up to this size has a version, since that is the digest of its bytes.
const MAX_VERSIONED: u64 = 1024;

pub struct Folder(PathBuf);

/// A file that is still being written. It is removed unless it has been renamed.
struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn failure(doing: &str, path: &Path) -> impl Fn(io::Error) -> Fault {
    move |error| {
        let hint = match error.kind() {
            ErrorKind::PermissionDenied => {
                "; each user needs access to the folder, and it must not have the sticky bit"
            }
            _ => "",
        };
        let path = path.display();
        Fault(format!("cannot {doing} `{path}`: {error}{hint}"))
    }
}

impl Folder {
    pub fn new(url: &str) -> Result<Self> {
        let path = Url::parse(url)?.to_file_path();
        let why = "it is not the absolute path of a folder, as in file:///mnt/cache";
        path.map(Self).map_err(|()| Fault(why.into()))
    }

    /// The name starts as an object's does, so that whatever expires those also removes what a killed writer left.
    fn stage(&self, body: &mut dyn Read) -> io::Result<Temporary> {
        fs::create_dir_all(&self.0)?;
        let name = format!("v1-partial-{:032x}", fastrand::u128(..));
        let mut file = File::create_new(self.0.join(&name))?;
        let temporary = Temporary(self.0.join(name));
        #[cfg(unix)]
        share_as(&file, &self.0.metadata()?);
        io::copy(body, &mut file)?;
        Ok(temporary)
    }
}

/// Opens `file` to whoever may use its `folder`, whatever this user's umask and group are.
#[cfg(unix)]
fn share_as(file: &File, folder: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    // Each fails on a mount that decides owners and modes itself, and the first for a user outside the group.
    let _ = fchown(file, None, Some(folder.gid()));
    let _ = file.set_permissions(fs::Permissions::from_mode(folder.mode() & 0o666 | 0o600));
}

impl Listable for Folder {
    fn list(&self) -> Result<Vec<Listed>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failure("list", &self.0))?,
        };
        // Another machine may remove a file while we look.
        let listed = entries.flatten().filter_map(|entry| {
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            Some(Listed {
                name: entry.file_name().into_string().ok()?,
                size: file.len(),
                written: file.modified().ok()?,
            })
        });
        Ok(listed.collect())
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.0.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failure("remove", &path)),
        }
    }
}

impl Backend for Folder {
    fn listable(&self) -> Option<&dyn Listable> {
        Some(self)
    }

    fn get(&self, name: &str, most: u64) -> Result<Option<Object<'_>>> {
        let path = self.0.join(name);
        let (file, metadata) = match open_regular(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failure("read", &path))?,
        };
        if metadata.len() > most {
            return Err(oversized(name));
        }
        let mut body = file.take(metadata.len());
        if metadata.len() > MAX_VERSIONED {
            let (body, version) = (Box::new(body), None);
            return Ok(Some(Object { body, version }));
        }
        let mut bytes = Vec::new();
        (body.read_to_end(&mut bytes)).map_err(failure("read", &path))?;
        Ok(Some(Object {
            version: Some(Digest::of(&bytes).to_string()),
            body: Box::new(io::Cursor::new(bytes)),
        }))
    }

    fn has(&self, name: &str) -> Result<bool> {
        let path = self.0.join(name);
        path.try_exists().map_err(failure("read", &path))
    }

    fn put(&self, name: &str, body: &mut dyn Source) -> Result<Put> {
        let path = self.0.join(name);
        body.rewind()?;
        let staged = self.stage(body).map_err(failure("write in", &self.0))?;
        fs::rename(&staged.0, &path).map_err(failure("replace", &path))?;
        Ok(Put::Stored)
    }

    fn put_if(&self, name: &str, mut bytes: &[u8], expected: &Expected) -> Result<bool> {
        let path = self.0.join(name);
        let staged = (self.stage(&mut bytes)).map_err(failure("write in", &self.0))?;
        // A file system may have no hard links or no locks. The write then has no condition.
        let _locked = match expected {
            Expected::Anything => None,
            Expected::Nothing => match fs::hard_link(&staged.0, &path) {
                Ok(()) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
                Err(_) => None,
            },
            Expected::Version(version) => {
                let old = File::options().read(true).write(true).open(&path).ok();
                let lock = old.as_ref().map(File::try_lock);
                let found = self.get(name, MAX_VERSIONED)?.and_then(|now| now.version);
                if matches!(lock, Some(Err(TryLockError::WouldBlock)))
                    || found.as_ref() != Some(version)
                {
                    return Ok(false);
                }
                old
            }
        };
        fs::rename(&staged.0, &path).map_err(failure("replace", &path))?;
        Ok(true)
    }
}
