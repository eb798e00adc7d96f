//! Tries out, for `doctor`, what AutoCache needs of this machine.

use std::fs::File;
use std::io::Write;

use cap_std::fs::Dir;

use crate::front::build::library::{self, Place};
use crate::platform::{self, finder, tracer};
use crate::store::Store;

/// Each of these fails with the cause, for the user.
pub type Trial = Result<(), String>;

pub fn try_tracing() -> Trial {
    tracer::check().map_err(|reason| reason.subject)
}

pub fn try_preloading(store: &Store) -> Trial {
    if finder::LIBRARY.is_empty() {
        return Err("caching a whole build needs Linux".into());
    }
    let [library, _] = library::install(store, Place::Store).map_err(|it| it.to_string())?;
    finder::try_out(&library).map_err(|error| error.to_string())
}

/// Whether a file of the store can be cloned into `folder`.
pub fn try_reflinks(store: &Store, folder: &std::path::Path) -> Trial {
    let clone = || -> Result<bool, Box<dyn std::error::Error>> {
        let mut source = store.blobs().scratch_file()?;
        source.write_all(&[1; 4096])?;
        let scratch = tempfile::tempdir_in(folder)?;
        let inside = Dir::open_ambient_dir(&scratch, cap_std::ambient_authority())?;
        let create = || File::create(scratch.path().join("clone"));
        Ok(platform::clone_or_create(&source, &inside, "clone", create)?.1)
    };
    match clone() {
        Ok(true) => Ok(()),
        Ok(false) => {
            Err("the cache and this folder are not on one file system that has them".into())
        }
        Err(error) => Err(format!("they could not be tried in this folder: {error}")),
    }
}

/// Fails if the store cannot be written.
pub fn try_writing(store: &Store) -> Trial {
    let file = store.blobs().scratch_file().map_err(|it| it.to_string());
    file?.write_all(&[1]).map_err(|error| error.to_string())
}

pub fn is_on_network(store: &Store) -> bool {
    platform::machine_on_network(store.folder()).is_some()
}
