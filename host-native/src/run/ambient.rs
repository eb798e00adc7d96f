//! Where `HOME` and `PATH` lead for this call. Under `--strict-env` they are not in the key, so a traced record asks.

use std::path::PathBuf;
use std::{env, fs, io};

use autocache_core::digest::{Digest, Fields};
use autocache_core::environment::EnvironmentRules;
use autocache_core::files::{FileResult, Files, Links, Stat};
use autocache_core::path::Path;
use autocache_core::place::Place;
use autocache_core::trace::{Ambient, AmbientWatch};

use crate::disk::{Disk, core_path, native_path};

/// The disk, and the answers to ambient look-ups.
pub(super) struct AmbientFiles<'a> {
    pub disk: &'a Disk,
    pub place: &'a Place,
}

fn home() -> PathBuf {
    PathBuf::from(env::var_os("HOME").unwrap_or_default())
}

/// With no `.` part and no final slash.
fn tidy(path: PathBuf) -> Path {
    core_path(&path.components().collect::<PathBuf>())
}

impl AmbientFiles<'_> {
    pub(super) fn watch(&self, rules: &EnvironmentRules) -> AmbientWatch {
        let mut watch = AmbientWatch::default();
        if rules.is_ambient(b"HOME") {
            watch.watch_home(tidy(home()));
        }
        if rules.is_ambient(b"PATH") {
            watch.watch_search(self.search().map(tidy).collect());
        }
        watch
    }

    fn search(&self) -> impl Iterator<Item = PathBuf> {
        let current = native_path(self.place.folder.as_bytes());
        let folders = env::var_os("PATH").map(|all| Vec::from_iter(env::split_paths(&all)));
        let folders = folders.into_iter().flatten();
        folders.map(move |folder| current.join(folder))
    }

    pub(super) fn answer(&self, lookup: &Ambient) -> Digest {
        let mut fields = Fields::default();
        match lookup {
            // Nothing there is the same in every home. The record's other observations cover what is in this one.
            Ambient::Home(name) => {
                let found = fs::symlink_metadata(home().join(native_path(name)));
                let is_absent = found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
                if name.is_empty() || !is_absent {
                    fields.push(core_path(&home()));
                }
            }
            Ambient::Program(name) => {
                for folder in self.folders_with(name) {
                    fields.push(folder);
                }
            }
        }
        Digest::from_bytes(fields.hash("autocache 1 ambient"))
    }

    /// The folders of PATH that hold `name`, in order, each once. Later ones count, since a wrapper passes over itself.
    fn folders_with(&self, name: &[u8]) -> Vec<Path> {
        let mut folders = Vec::new();
        for folder in self.search() {
            let real = dunce::canonicalize(&folder).unwrap_or(folder);
            let located = self.place.locate(core_path(&real).as_bytes());
            // The step may fill a folder of its own checkout. The record observes what that held before.
            let counts = !located.is_absolute()
                || fs::symlink_metadata(real.join(native_path(name))).is_ok();
            if counts && !folders.contains(&located) {
                folders.push(located);
            }
        }
        folders
    }
}

impl Files for AmbientFiles<'_> {
    fn digest(&self, paths: &[&Path]) -> Vec<FileResult<Digest>> {
        match paths.first().and_then(|path| Ambient::at(path)) {
            Some(lookup) => vec![Ok(self.answer(&lookup))],
            None => self.disk.digest(paths),
        }
    }

    fn stat(&self, paths: &[&Path], links: Links) -> Vec<FileResult<Stat>> {
        self.disk.stat(paths, links)
    }

    fn list(&self, paths: &[&Path]) -> Vec<FileResult<Vec<Vec<u8>>>> {
        self.disk.list(paths)
    }

    fn read_link(&self, paths: &[&Path]) -> Vec<FileResult<Vec<u8>>> {
        self.disk.read_link(paths)
    }
}
