//! What a step inherits. It is read from this process once, and passed to whatever needs it.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use autocache_core::base::{self, Cause, Location, Reason};
use autocache_core::front::{MovedFolders, Variable};
use autocache_core::record::{StepKind, Streams};
use autocache_core::remote::variables::HANDLE;

use crate::disk::{core_path, native_path};
use crate::platform;
use crate::settings::Settings;

#[derive(Debug, Clone)]
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub fn of_this_process() -> Self {
        // The handle to our secrets differs on every run. It is passed on, but no rule may key on it or hide it.
        Self(env::vars_os().filter(|(name, _)| name != HANDLE).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&OsStr> {
        let is_it =
            |found: &OsStr| found == name || cfg!(windows) && found.eq_ignore_ascii_case(name);
        Some(&self.0.iter().find(|(found, _)| is_it(found))?.1)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &OsString> {
        self.0.iter().map(|(name, _)| name)
    }

    pub(crate) fn variables(&self) -> Vec<Variable> {
        let variable = |(name, value): &(OsString, OsString)| Variable {
            name: name.as_encoded_bytes().into(),
            value: value.as_encoded_bytes().into(),
        };
        self.0.iter().map(variable).collect()
    }

    /// The folders that `PATH` lists. There are none if it is not set.
    pub(crate) fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        self.get("PATH").into_iter().flat_map(env::split_paths)
    }

    /// The programs that `name` may lead to, in the order that the system tries them.
    pub fn find_programs(&self, name: &Path) -> impl Iterator<Item = PathBuf> {
        let bytes = name.as_os_str().as_encoded_bytes();
        let mut folders = vec![PathBuf::new()];
        if !bytes
            .iter()
            .any(|&byte| std::path::is_separator(byte.into()))
        {
            let path = self.get("PATH").unwrap_or(platform::DEFAULT_PATH.as_ref());
            folders = env::split_paths(path).collect();
            // An empty entry is the current folder, and a bare name would be searched for again.
            let empty = folders
                .iter_mut()
                .filter(|folder| folder.as_os_str().is_empty());
            empty.for_each(|folder| folder.push("."));
        }
        folders
            .into_iter()
            .filter_map(move |folder| platform::as_program(folder.join(name)))
    }

    /// Every spelling of the `root` and the current `folder`, which are absolute and have no link in them.
    pub fn location(&self, root: &Path, folder: &Path) -> Location {
        // A shell that came here through a link says so in `PWD`, and `pwd` and gcc then use that spelling.
        // On Windows the system itself keeps the spelling: a junction, a short name or another case.
        let spelled = match cfg!(windows) {
            true => env::current_dir().ok(),
            false => self.get("PWD").map(PathBuf::from),
        };
        let spelled = spelled.filter(|spelled| {
            spelled != folder && spelled.is_absolute() && platform::same_file(spelled, folder)
        });
        let root_alias = spelled.as_deref().and_then(|spelled| {
            spelled
                .ancestors()
                .find(|above| platform::same_file(above, root))
        });
        Location {
            root: core_path(root),
            folder: core_path(folder),
            root_aliases: root_alias
                .filter(|alias| *alias != root)
                .map(core_path)
                .into_iter()
                .collect(),
            folder_aliases: spelled.as_deref().map(core_path).into_iter().collect(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Caller {
    pub environment: Environment,
    pub location: Location,
    pub umask: u32,
    pub streams: Streams,
}

impl Caller {
    /// Call it before any thread makes files, since reading the umask sets it for a moment.
    pub(crate) fn of_this_process(settings: &Settings) -> Self {
        let environment = Environment::of_this_process();
        Self {
            location: environment.location(&settings.root, &settings.folder),
            environment,
            umask: platform::umask(),
            streams: platform::streams(),
        }
    }

    /// Fails if the caller closed a stream that a step of this `kind` may use. Only the bare command can meet it closed.
    pub(crate) fn check_streams(kind: StepKind) -> Result<(), Reason> {
        let streams = ["standard input", "stdout", "stderr"]
            .into_iter()
            .zip(platform::closed_streams());
        // A compile that is cached reads no standard input.
        let closed = streams
            .skip((kind == StepKind::Cc).into())
            .find(|(_, is_closed)| *is_closed);
        closed.map_or(Ok(()), |(name, _)| {
            Err(Cause::CacheTrouble
                .reason()
                .because(format_args!("{name} is closed")))
        })
    }

    /// The folders with made-up names that `paths` lead into, other than the location and the `fixed` paths.
    pub(crate) fn moved_folders<'a>(
        &'a self,
        paths: impl Iterator<Item = &'a [u8]>,
        fixed: impl Iterator<Item = &'a base::Path>,
    ) -> MovedFolders {
        let fixed = Vec::from_iter(fixed.chain([&self.location.root, &self.location.folder]));
        let scratch = core_path(&env::temp_dir()).tidy();
        MovedFolders::find(paths, &fixed, &scratch, |folder| {
            let folder = native_path(folder.as_bytes());
            folder.is_dir()
                && dunce::canonicalize(&folder)
                    .is_ok_and(|real| real.as_os_str() == folder.as_os_str())
        })
    }

    /// The name that a path on the command line has in any checkout.
    pub(crate) fn locate(&self, path: &Path) -> base::Path {
        self.location.locate(core_path(path).as_bytes())
    }
}
