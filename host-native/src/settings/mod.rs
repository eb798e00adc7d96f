//! Settings: flags, then the environment, then the project's `autocache.toml`, then the user's.

mod build;
mod file;
mod rules;
mod unknown;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use autocache_core::front::StepRule;
use autocache_core::remote::{ENCRYPTION_PREFIX, SIGNING_PREFIX, Trusted};
use serde::Deserialize;
use serde::de::{Deserializer, Error as _};
use toml::Spanned;

#[cfg(feature = "command")]
pub use self::build::check_every_step;
pub use self::build::{build, is_every_step_checked};
#[cfg(feature = "command")]
pub(crate) use self::build::{build_variable, inherited_context};
use self::file::SettingsFile;
use crate::error::{CacheError, Doing, Result};
use crate::platform;
use crate::remote::{Remote, SecretFiles, parse_keys, parse_url};
use crate::store::{Compression, LinkMode, Store, StoreOptions};

pub const FILE_NAME: &str = "autocache.toml";
const DEFAULT_LOCK_WAIT: u64 = 300;

/// The settings that a command line can give.
#[derive(Debug, Clone, Default)]
pub struct Flags {
    pub root: Option<PathBuf>,
    pub project: Option<String>,
    pub link: Option<LinkMode>,
    pub max_size: Option<u64>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    /// The current folder. Like `root`, it is absolute and has no symbolic link in it. Both are empty if it cannot be found.
    pub folder: PathBuf,
    pub root: PathBuf,
    /// `None` if it is not set and the user has no home.
    pub dir: Option<PathBuf>,
    pub max_size: u64,
    pub enabled: bool,
    pub debug: bool,
    pub link: LinkMode,
    pub fences: bool,
    pub protect_recent: bool,
    pub lock_wait: Duration,
    /// `None` if it is not set.
    pub compress: Option<bool>,
    /// `None` also if the settings have a [mistake](Self::mistake).
    pub remote: Option<Remote>,
    pub trusted: Trusted,
    pub secret_files: SecretFiles,
    pub remap_paths: bool,
    /// No step of the project depends on the path of its checkout.
    pub relocatable: bool,
    pub project: String,
    pub env: Vec<String>,
    pub ignore_env: Vec<String>,
    /// The `[[step]]` tables of the user's file, and then those of the project's.
    pub rules: Vec<StepRule>,
    /// Where each setting that is not at its default came from.
    pub origins: BTreeMap<String, String>,
}

/// A project's settings file. A cloned repository is not trusted, so the file may set nothing else.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    project: Option<String>,
    remap_paths: Option<bool>,
    relocatable: Option<bool>,
    env: Option<Vec<String>>,
    ignore_env: Option<Vec<String>>,
    #[serde(default, deserialize_with = "rules::tables")]
    step: Vec<Spanned<rules::Table>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct UserFile {
    dir: Option<PathBuf>,
    #[serde(default, deserialize_with = "size")]
    max_size: Option<u64>,
    enabled: Option<bool>,
    debug: Option<bool>,
    link: Option<LinkMode>,
    fences: Option<bool>,
    protect_recent: Option<bool>,
    lock_wait: Option<u64>,
    compress: Option<bool>,
    remap_paths: Option<bool>,
    remote: Option<String>,
    remote_read_only: Option<bool>,
    remote_timeout: Option<u64>,
    remote_token_file: Option<PathBuf>,
    remote_login_file: Option<PathBuf>,
    remote_lock: Option<bool>,
    signing_key_file: Option<PathBuf>,
    encryption_key_file: Option<PathBuf>,
    trusted_keys: Option<Vec<String>>,
    env: Option<Vec<String>>,
    ignore_env: Option<Vec<String>>,
    #[serde(default, deserialize_with = "rules::tables")]
    step: Vec<Spanned<rules::Table>>,
}

/// Reads `10GB`, `500 MiB`, `2g` or a number of bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    match text.trim().parse().map(|bytesize::ByteSize(size)| size) {
        Ok(0) => Err(format!(
            "the size `{text}` is too small to hold anything; to turn the cache off, set AUTO_CACHE_ENABLED=0"
        )),
        Ok(size) if size < u64::MAX => Ok(size),
        _ => Err(format!(
            "`{text}` is not a size; write it as in 10GB, 500 MiB or 2g"
        )),
    }
}

fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(bytes) => bytes.to_string(),
        other => format!("<{}>", other.type_str()),
    };
    parse_size(&text).map(Some).map_err(D::Error::custom)
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err(format!(
            "`{text}` is not one of 1, 0, true, false, yes, no, on and off"
        )),
    }
}

fn parse_seconds(text: &str) -> Result<u64, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not a whole number of seconds"))
}

/// Whether `text` holds one of the secret keys that `autocache keygen` writes.
fn holds_secret(text: &str) -> bool {
    [SIGNING_PREFIX, ENCRYPTION_PREFIX]
        .iter()
        .any(|prefix| text.contains(prefix))
}

/// An empty variable counts as unset.
fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

type Parser<T> = fn(&str) -> Result<T, String>;

fn variable<T>(name: &str, parse: Parser<T>) -> Result<Option<T>> {
    let value = path_variable(name).map(|value| parse(value.to_string_lossy().trim()));
    let invalid = |cause| CacheError::Invalid(format!("{name}: {cause}"));
    value.transpose().map_err(invalid)
}

pub(crate) fn fences_variable() -> Result<Option<bool>> {
    variable("AUTO_CACHE_FENCES", parse_switch)
}

/// The nearest folder at or above `start` with `autocache.toml`, or with a `.git` that is not a submodule's. uv leaves an empty file
/// of that name in its cache, only to stop git.
pub fn find_root(start: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| {
        let has = |name| folder.join(name).symlink_metadata().ok();
        has(FILE_NAME).is_some()
            || has(".git")
                .is_some_and(|git| !git.is_file() || (git.len() > 0 && !is_submodule(folder)))
    };
    start.ancestors().find(is_root).map(Path::to_owned)
}

/// Whether a folder above lists this one in its `.gitmodules`.
fn is_submodule(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|above| {
        let list = std::fs::read_to_string(above.join(".gitmodules")).unwrap_or_default();
        let mut settings = list.lines().filter_map(|line| line.split_once('='));
        settings.any(|(name, path)| {
            name.trim() == "path" && above.join(path.trim().trim_matches('"')) == folder
        })
    })
}

/// The user's own settings file.
pub fn user_file() -> Option<PathBuf> {
    let folder =
        path_variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(folder.join("autocache").join(FILE_NAME))
}

/// Chooses each setting's value among its sources, and records which source it came from.
#[derive(Default)]
struct Origins {
    by_setting: BTreeMap<String, String>,
    user_file: PathBuf,
}

impl Origins {
    /// Takes the first of `sources` that has a value, or else the value from the user's file.
    fn pick<T, const N: usize>(
        &mut self,
        setting: &str,
        sources: [(&str, Option<T>); N],
        in_user_file: Option<T>,
    ) -> Option<T> {
        let user_file = self.user_file.to_string_lossy();
        let mut sources = sources.into_iter().chain([(&*user_file, in_user_file)]);
        let (origin, value) = sources.find_map(|(origin, value)| Some((origin, value?)))?;
        self.by_setting.insert(setting.into(), origin.into());
        Some(value)
    }

    /// Picks the variable `AUTO_CACHE_SOME_NAME`, or else `some_name` from the user's file.
    fn env<T>(&mut self, name: &str, parse: Parser<T>, in_file: Option<T>) -> Result<Option<T>> {
        let setting = name.trim_start_matches("AUTO_CACHE_").to_lowercase();
        Ok(self.pick(&setting, [(name, variable(name, parse)?)], in_file))
    }

    fn switch(&mut self, name: &str, in_file: Option<bool>, default: bool) -> Result<bool> {
        Ok(self.env(name, parse_switch, in_file)?.unwrap_or(default))
    }

    /// Resolves a path from the user's file. `~` is the home folder, and a relative path starts at the file's folder.
    fn resolve(&self, path: Option<&Path>) -> Option<PathBuf> {
        Some(match (path?.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.user_file.with_file_name("").join(path?),
        })
    }

    /// The path of a file that holds a secret. Paths are shown in messages, so a secret in place of one is refused.
    fn secret_file(&mut self, setting: &str, in_file: Option<&Path>) -> Result<Option<PathBuf>> {
        let name = format!("AUTO_CACHE_{}", setting.to_uppercase());
        let named = path_variable(&name).and_then(|path| std::path::absolute(path).ok());
        let path = self.pick(setting, [(&name, named)], self.resolve(in_file));
        if path
            .as_ref()
            .is_some_and(|path| holds_secret(&path.to_string_lossy()))
        {
            let origin = &self.by_setting[setting];
            return Err(CacheError::Invalid(format!(
                "{origin}: {setting} takes the path of the key's file, not the key"
            )));
        }
        // A CI system gives an empty value for a file that it lacks, and that must not read as wanting no secret.
        Ok(path.or_else(|| std::env::var_os(&name).map(|_| PathBuf::new())))
    }

    fn secret_files(&mut self, user: &UserFile) -> Result<SecretFiles> {
        Ok(SecretFiles {
            token: self.secret_file("remote_token_file", user.remote_token_file.as_deref())?,
            login: self.secret_file("remote_login_file", user.remote_login_file.as_deref())?,
            encryption_key: self
                .secret_file("encryption_key_file", user.encryption_key_file.as_deref())?,
            signing_key: self.secret_file("signing_key_file", user.signing_key_file.as_deref())?,
        })
    }

    fn wrong_in_user_file(&self, cause: String) -> CacheError {
        CacheError::Invalid(format!("{}: {cause}", self.user_file.display()))
    }

    /// It matters with no remote too, since the store may hold what an earlier one supplied.
    fn trusted(&mut self, user: &UserFile) -> Result<Trusted> {
        const NAME: &str = "AUTO_CACHE_TRUSTED_KEYS";
        let listed = user
            .trusted_keys
            .as_ref()
            .map(|keys| parse_keys(&keys.join(" ")));
        let listed = listed
            .transpose()
            .map_err(|cause| self.wrong_in_user_file(cause))?;
        let is_blank = std::env::var(NAME).is_ok_and(|value| value.trim().is_empty());
        let keys = match is_blank {
            true => self.pick("trusted_keys", [], listed),
            false => self.env(NAME, parse_keys, listed)?,
        };
        Ok(match (unknown::variable(), keys) {
            (Some(mistake), _) => Trusted::Nobody(mistake),
            (None, Some(keys)) => Trusted::Keys(keys),
            (None, None) if is_blank => Trusted::Nobody(format!("{NAME} is set but empty")),
            (None, None) => Trusted::Anyone,
        })
    }

    fn remote(
        &mut self,
        user: &UserFile,
        trusted: &Trusted,
        files: &SecretFiles,
    ) -> Result<Option<Remote>> {
        let url = user.remote.as_deref().map(parse_url).transpose();
        let url = url.map_err(|cause| self.wrong_in_user_file(cause))?;
        let Some(url) = self.env("AUTO_CACHE_REMOTE", parse_url, url)? else {
            return Ok(None);
        };
        let read_only = self.switch("AUTO_CACHE_REMOTE_READ_ONLY", user.remote_read_only, false)?;
        let locks = self.switch("AUTO_CACHE_REMOTE_LOCK", user.remote_lock, false)?;
        let timeout = user.remote_timeout;
        let timeout = self.env("AUTO_CACHE_REMOTE_TIMEOUT", parse_seconds, timeout)?;
        if timeout.is_some_and(|timeout| !(1..=3600).contains(&timeout)) {
            return Err(CacheError::Invalid(format!(
                "{}: the remote's timeout is from 1 to 3600 seconds",
                self.by_setting["remote_timeout"]
            )));
        }
        let trusted_keys = match trusted {
            Trusted::Anyone => Vec::new(),
            Trusted::Keys(keys) => keys.clone(),
            Trusted::Nobody(_) => return Ok(None),
        };
        Ok(Some(Remote {
            url,
            read_only,
            locks,
            timeout: Duration::from_secs(timeout.unwrap_or(Remote::DEFAULT_TIMEOUT)),
            trusted_keys,
            files: files.clone(),
        }))
    }
}

impl Settings {
    pub fn load(flags: Flags) -> Result<Self> {
        Self::load_from(flags, None)
    }

    /// Looks for the root upward from `start`, if that is given, instead of from the current folder.
    pub fn load_from(mut flags: Flags, start: Option<&Path>) -> Result<Self> {
        let mut origins = Origins::default();
        let Ok(folder) = platform::current_folder() else {
            return Self::in_root(flags, origins, None);
        };
        let roots = [
            ("--root", flags.root.take()),
            ("AUTO_CACHE_ROOT", path_variable("AUTO_CACHE_ROOT")),
        ];
        let mut started_in = None;
        let root = match origins.pick("root", roots, None) {
            Some(root) => dunce::canonicalize(root.join(".")).doing("use as the root", root)?,
            None if let Some(build) = build().filter(|build| build.is_watched) => {
                platform::path_from_bytes(build.root.as_bytes())
            }
            None => {
                let start = start.unwrap_or(&folder);
                let of_build =
                    build().map(|build| platform::path_from_bytes(build.root.as_bytes()));
                match (find_root(start), of_build) {
                    (Some(root), _) => root,
                    (None, Some(root)) if start.starts_with(&root) => root,
                    (None, elsewhere) => {
                        started_in = elsewhere;
                        folder.clone()
                    }
                }
            }
        };
        let mut settings = Self::in_root(flags, origins, Some(root))?;
        // An installer may build a copy of the project in a temporary folder.
        if started_in.is_some() {
            let of_build = Self::in_root(Flags::default(), Origins::default(), started_in)?;
            settings.remap_paths |= of_build.remap_paths;
        }
        Ok(Self { folder, ..settings })
    }

    /// The settings that do not depend on a project, for a program that embeds the library.
    pub(crate) fn of_user() -> Result<Self> {
        Self::in_root(Flags::default(), Origins::default(), None)
    }

    fn in_root(flags: Flags, mut origins: Origins, root: Option<PathBuf>) -> Result<Self> {
        origins.user_file = user_file().unwrap_or_default();
        let file = SettingsFile::read(&origins.user_file)?;
        let user: UserFile = file.parse("")?;
        let mut rules = rules::check(&user.step, &file)?;
        let project_path = root
            .as_ref()
            .map(|root| root.join(FILE_NAME))
            .filter(|path| *path != origins.user_file)
            .unwrap_or_default();
        let hint = "; a project's file may set only these, and any other setting belongs in the user's file";
        let file = SettingsFile::read(&project_path)?;
        let project: ProjectFile = file.parse(hint)?;
        let of_project = rules::check(&project.step, &file)?;
        let source = [(&*project_path.to_string_lossy(), of_project.first())];
        origins.pick("step", source, rules.first());
        rules.extend(of_project);
        let in_project = &*project_path.to_string_lossy();
        let root = root.unwrap_or_default();

        let (trusted, secret_files) = (origins.trusted(&user)?, origins.secret_files(&user)?);
        let remote = origins.remote(&user, &trusted, &secret_files)?;
        let dirs = [("AUTO_CACHE_DIR", path_variable("AUTO_CACHE_DIR"))];
        let dir = origins.pick("dir", dirs, origins.resolve(user.dir.as_deref()));
        let max_size = origins.env("AUTO_CACHE_MAX_SIZE", parse_size, user.max_size)?;
        let size_flag = origins.pick("max_size", [("--max-size", flags.max_size)], None);
        let lock_wait = origins.env("AUTO_CACHE_LOCK_WAIT", parse_seconds, user.lock_wait)?;
        let link = origins.pick("link", [("--link", flags.link)], user.link);
        let names = [("--project", flags.project), (in_project, project.project)];
        let remap = "AUTO_CACHE_REMAP_PATHS";
        let remaps = [
            (remap, variable(remap, parse_switch)?),
            (in_project, project.remap_paths),
        ];
        let remap_paths = origins.pick("remap_paths", remaps, user.remap_paths) == Some(true);
        let relocatable =
            origins.pick("relocatable", [(in_project, project.relocatable)], None) == Some(true);
        let root_name = root.file_name().unwrap_or(root.as_os_str()).display();
        let mut list = |name, ours, users| origins.pick(name, [(in_project, ours)], users);
        Ok(Self {
            env: list("env", project.env, user.env).unwrap_or_default(),
            ignore_env: list("ignore_env", project.ignore_env, user.ignore_env).unwrap_or_default(),
            dir: dir.or_else(|| Some(std::env::home_dir()?.join(".auto").join("cache"))),
            max_size: size_flag
                .or(max_size)
                .unwrap_or(StoreOptions::default().max_size),
            enabled: origins.switch("AUTO_CACHE_ENABLED", user.enabled, true)?,
            debug: origins.switch("AUTO_CACHE_DEBUG", user.debug, false)?,
            fences: origins.switch("AUTO_CACHE_FENCES", user.fences, true)?,
            compress: origins.env("AUTO_CACHE_COMPRESS", parse_switch, user.compress)?,
            protect_recent: origins.pick("protect_recent", [], user.protect_recent) == Some(true),
            link: link.unwrap_or_default(),
            lock_wait: Duration::from_secs(lock_wait.unwrap_or(DEFAULT_LOCK_WAIT)),
            remote,
            trusted,
            secret_files,
            rules,
            remap_paths,
            relocatable,
            project: origins
                .pick("project", names, None)
                .unwrap_or_else(|| root_name.to_string()),
            origins: origins.by_setting,
            folder: PathBuf::new(),
            root,
        })
    }

    /// What keeps every remote from being used, for the user.
    pub fn mistake(&self) -> Option<String> {
        match &self.trusted {
            Trusted::Nobody(mistake) => Some(format!("no remote is used, because {mistake}")),
            Trusted::Anyone | Trusted::Keys(_) => None,
        }
    }

    pub(crate) fn store_options(&self) -> StoreOptions {
        StoreOptions {
            max_size: self.max_size,
            protect_recent: self.protect_recent,
            compression: match self.compress {
                Some(true) => Compression::All,
                // A compressed blob cannot be hard-linked.
                None if self.link != LinkMode::Hard => Compression::LargeObjects,
                _ => Compression::None,
            },
        }
    }

    pub fn open_store(&self) -> Result<Store> {
        let no_home = || CacheError::Invalid("there is no home folder; set AUTO_CACHE_DIR".into());
        let dir = self.dir.as_deref().ok_or_else(no_home)?;
        Store::open(dir, self.store_options())
    }
}
