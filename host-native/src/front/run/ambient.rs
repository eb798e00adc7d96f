//! Where `HOME` and `PATH` lead for this call. Under `--strict-env` they are not in the key, so a traced record asks.

use std::path::PathBuf;
use std::{fs, io};

use autocache_core::base::{Digest, Fields, Path};
use autocache_core::front::EnvironmentRules;
use autocache_core::trace::{Ambient, AmbientWatch};

use crate::disk::{core_path, native_path};
use crate::front::workspace::Virtual;
use crate::process::Caller;

pub(super) struct AmbientLookups<'a>(pub &'a Caller, pub &'a EnvironmentRules);

impl AmbientLookups<'_> {
    pub(super) fn watch(&self) -> AmbientWatch {
        let (mut watch, rules) = (AmbientWatch::default(), self.1);
        if rules.is_ambient(b"HOME") {
            watch.watch_home(core_path(&self.home()).tidy());
        }
        if rules.is_ambient(b"PATH") {
            watch.watch_search(
                self.search()
                    .map(|folder| core_path(&folder).tidy())
                    .collect(),
            );
        }
        watch
    }

    fn home(&self) -> PathBuf {
        self.0.environment.get("HOME").unwrap_or_default().into()
    }

    fn search(&self) -> impl Iterator<Item = PathBuf> {
        let current = native_path(self.0.location.folder.as_bytes());
        self.0
            .environment
            .search_path()
            .map(move |folder| current.join(folder))
    }

    pub(super) fn answer(&self, lookup: &Ambient) -> Digest {
        let mut fields = Fields::default();
        match lookup {
            Ambient::Make => return self.1.make_flags(&self.0.environment.variables()).digest(),
            // Nothing there is the same in every home. The record's other observations cover what is in this one.
            Ambient::Home(name) => {
                let found = fs::symlink_metadata(self.home().join(native_path(name)));
                let is_absent = found.is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
                if name.is_empty() || !is_absent {
                    fields.push(core_path(&self.home()));
                }
            }
            // Only compiles and Rust steps observe these.
            Ambient::Variable(_) | Ambient::Place(_) | Ambient::Above(_) => {}
            Ambient::Program(name) => {
                for folder in self.folders_with(name) {
                    fields.push(folder);
                }
            }
        }
        fields.digest("autocache 1 ambient")
    }

    /// The folders of PATH that hold `name`, in order, each once. Later ones count, since a wrapper passes over itself.
    fn folders_with(&self, name: &[u8]) -> Vec<Path> {
        let mut folders = Vec::new();
        for folder in self.search() {
            let real = dunce::canonicalize(&folder).unwrap_or(folder);
            let located = self.0.locate(&real);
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

impl Virtual for AmbientLookups<'_> {
    fn digest(&self, path: &Path) -> Option<Digest> {
        Some(self.answer(&Ambient::at(path)?))
    }
}
