//! Settings: flags, then the environment, then the project's `autocache.toml`, then the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error as _};

use crate::error::{CacheError, Doing, Result, if_found};
use crate::platform;
use crate::remote::{Remote, parse_keys, parse_url};
use crate::store::{LinkMode, Store, StoreOptions};

const FILE_NAME: &str = "autocache.toml";
const MAX_FILE_SIZE: u64 = 1 << 20;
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
    /// The current folder. Absolute, with no link in it, as the root is.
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
    pub compress: bool,
    pub remote: Option<Remote>,
    pub project: String,
    pub env: Vec<String>,
    pub ignore_env: Vec<String>,
    /// Where each setting that is not at its default came from.
    pub origins: BTreeMap<&'static str, String>,
}

/// A cloned repository is not trusted, so this is all that it may set.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    project: Option<String>,
    env: Option<Vec<String>>,
    ignore_env: Option<Vec<String>>,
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
    remote: Option<String>,
    remote_read_only: Option<bool>,
    remote_timeout: Option<u64>,
    remote_token_file: Option<PathBuf>,
    signing_key_file: Option<PathBuf>,
    trusted_keys: Option<Vec<String>>,
    env: Option<Vec<String>>,
    ignore_env: Option<Vec<String>>,
}

/// Reads `10GB`, `500 MiB`, `2g` or a number of bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    match text
        .trim()
        .parse::<bytesize::ByteSize>()
        .map(|size| size.as_u64())
    {
        Ok(0) => Err(format!(
            "the size `{text}` leaves room for nothing; AUTO_CACHE_ENABLED=0 turns the cache off"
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
            "`{text}` is neither 1 nor 0 (nor true, false, yes, no, on or off)"
        )),
    }
}

fn parse_seconds(text: &str) -> Result<u64, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not a whole number of seconds"))
}

/// An empty variable counts as unset.
fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn variable<T>(
    name: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<(&'static str, Option<T>)> {
    let value = path_variable(name).map(|value| parse(value.to_string_lossy().trim()));
    Ok((
        name,
        value
            .transpose()
            .map_err(|cause| CacheError::Invalid(format!("{name}: {cause}")))?,
    ))
}

pub(crate) fn fences_variable() -> Result<(&'static str, Option<bool>)> {
    variable("AUTO_CACHE_FENCES", parse_switch)
}

/// The nearest folder at or above `start` with `autocache.toml` or `.git`.
pub fn find_root(start: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| {
        [FILE_NAME, ".git"]
            .iter()
            .any(|name| folder.join(name).symlink_metadata().is_ok())
    };
    start.ancestors().find(is_root).map(Path::to_owned)
}

/// The user's own settings file.
pub fn user_file() -> Option<PathBuf> {
    let folder =
        path_variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(folder.join("autocache").join(FILE_NAME))
}

fn read_file<T: DeserializeOwned + Default>(path: &Path, hint: &str) -> Result<T> {
    let opened = match platform::open_regular(path) {
        // A home that we may not enter, as after `su`, holds no settings of ours.
        Err(_) if path.symlink_metadata().is_err() => None,
        opened => if_found(opened).doing("read", path)?,
    };
    let Some((file, metadata)) = opened else {
        return Ok(T::default());
    };
    if metadata.len() > MAX_FILE_SIZE {
        return Err(CacheError::Invalid(format!(
            "{} is larger than the limit of 1 MiB",
            path.display()
        )));
    }
    let text = std::io::read_to_string(file).doing("read", path)?;
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|&byte| byte == b'\n')
            .count()
            + 1;
        let hint = if error.message().starts_with("unknown field") {
            hint
        } else {
            ""
        };
        CacheError::Invalid(format!(
            "{}:{line}: {}{hint}",
            path.display(),
            error.message().trim_end()
        ))
    })
}

#[derive(Default)]
struct Origins(BTreeMap<&'static str, String>);

impl Origins {
    /// Takes the first value that is set, and notes where it came from.
    fn pick<T, const N: usize>(
        &mut self,
        setting: &'static str,
        sources: [(&str, Option<T>); N],
    ) -> Option<T> {
        let (origin, value) = sources
            .into_iter()
            .find_map(|(origin, value)| Some((origin, value?)))?;
        self.0.insert(setting, origin.into());
        Some(value)
    }

    fn remote(
        &mut self,
        user: &UserFile,
        in_user: &str,
        locate: impl Fn(PathBuf) -> PathBuf,
    ) -> Result<Option<Remote>> {
        let wrong = |cause| CacheError::Invalid(format!("{in_user}: {cause}"));
        let url = user
            .remote
            .as_deref()
            .map(parse_url)
            .transpose()
            .map_err(wrong)?;
        let Some(url) = self.pick(
            "remote",
            [variable("AUTO_CACHE_REMOTE", parse_url)?, (in_user, url)],
        ) else {
            return Ok(None);
        };
        let keys = user
            .trusted_keys
            .as_ref()
            .map(|keys| parse_keys(&keys.join(" ")));
        let keys = [
            variable("AUTO_CACHE_TRUSTED_KEYS", parse_keys)?,
            (in_user, keys.transpose().map_err(wrong)?),
        ];
        let read_only = [
            variable("AUTO_CACHE_REMOTE_READ_ONLY", parse_switch)?,
            (in_user, user.remote_read_only),
        ];
        let timeouts = [
            variable("AUTO_CACHE_REMOTE_TIMEOUT", parse_seconds)?,
            (in_user, user.remote_timeout),
        ];
        let timeout = self
            .pick("remote_timeout", timeouts)
            .unwrap_or(Remote::DEFAULT_TIMEOUT);
        if !(1..=3600).contains(&timeout) {
            return Err(CacheError::Invalid(format!(
                "{}: the remote's timeout is from 1 to 3600 seconds",
                self.0["remote_timeout"]
            )));
        }
        let mut file =
            |name, path: &Option<PathBuf>| self.pick(name, [(in_user, path.clone().map(&locate))]);
        Ok(Some(Remote {
            url,
            timeout: Duration::from_secs(timeout),
            token_file: file("remote_token_file", &user.remote_token_file),
            signing_key_file: file("signing_key_file", &user.signing_key_file),
            read_only: self.pick("remote_read_only", read_only).unwrap_or(false),
            trusted_keys: self.pick("trusted_keys", keys).unwrap_or_default(),
        }))
    }
}

impl Settings {
    pub fn load(flags: Flags) -> Result<Self> {
        Self::load_from(flags, None)
    }

    /// Looks for the root upward from `start`, and not from the current folder.
    pub fn load_from(mut flags: Flags, start: Option<&Path>) -> Result<Self> {
        let mut origins = Origins::default();
        let folder = platform::current_folder().doing("find", "the current folder")?;
        let root = match origins.pick(
            "root",
            [
                ("--root", flags.root.take()),
                ("AUTO_CACHE_ROOT", path_variable("AUTO_CACHE_ROOT")),
            ],
        ) {
            Some(root) => dunce::canonicalize(root.join(".")).doing("use as the root", root)?,
            None => find_root(start.unwrap_or(&folder)).unwrap_or_else(|| folder.clone()),
        };
        Self::in_root(
            flags,
            origins,
            folder,
            root.clone(),
            Some(root.join(FILE_NAME)),
        )
    }

    /// The settings that do not depend on a project, for a program that embeds the library.
    pub(crate) fn of_user() -> Result<Self> {
        Self::in_root(
            Flags::default(),
            Origins::default(),
            PathBuf::new(),
            PathBuf::new(),
            None,
        )
    }

    fn in_root(
        flags: Flags,
        mut origins: Origins,
        folder: PathBuf,
        root: PathBuf,
        project_path: Option<PathBuf>,
    ) -> Result<Self> {
        let user_path = user_file();
        let user: UserFile = user_path
            .as_deref()
            .map(|path| read_file(path, ""))
            .transpose()?
            .unwrap_or_default();
        let hint = "; a project's file may set only these, and any other setting belongs in the user's file";
        let project_path = project_path.filter(|path| Some(path) != user_path.as_ref());
        let project: ProjectFile = project_path
            .as_deref()
            .map(|path| read_file(path, hint))
            .transpose()?
            .unwrap_or_default();
        let (project_path, user_path) = (
            project_path.unwrap_or_default(),
            user_path.unwrap_or_default(),
        );
        let (in_project, in_user) = (
            &*project_path.to_string_lossy(),
            &*user_path.to_string_lossy(),
        );
        let locate = |path: PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => user_path.with_file_name("").join(path),
        };
        let remote = origins.remote(&user, in_user, locate)?;
        let user_dir = user.dir.map(locate);
        let sizes = [
            ("--max-size", flags.max_size),
            variable("AUTO_CACHE_MAX_SIZE", parse_size)?,
            (in_user, user.max_size),
        ];
        let waits = [
            variable("AUTO_CACHE_LOCK_WAIT", parse_seconds)?,
            (in_user, user.lock_wait),
        ];
        let name = origins.pick(
            "project",
            [("--project", flags.project), (in_project, project.project)],
        );
        Ok(Self {
            dir: origins
                .pick(
                    "dir",
                    [
                        ("AUTO_CACHE_DIR", path_variable("AUTO_CACHE_DIR")),
                        (in_user, user_dir),
                    ],
                )
                .or_else(|| Some(std::env::home_dir()?.join(".auto").join("cache"))),
            max_size: origins
                .pick("max_size", sizes)
                .unwrap_or(StoreOptions::default().max_size),
            enabled: origins
                .pick(
                    "enabled",
                    [
                        variable("AUTO_CACHE_ENABLED", parse_switch)?,
                        (in_user, user.enabled),
                    ],
                )
                .unwrap_or(true),
            debug: origins
                .pick(
                    "debug",
                    [
                        variable("AUTO_CACHE_DEBUG", parse_switch)?,
                        (in_user, user.debug),
                    ],
                )
                .unwrap_or(false),
            link: origins
                .pick("link", [("--link", flags.link), (in_user, user.link)])
                .unwrap_or_default(),
            fences: origins
                .pick("fences", [fences_variable()?, (in_user, user.fences)])
                .unwrap_or(true),
            protect_recent: origins
                .pick("protect_recent", [(in_user, user.protect_recent)])
                .unwrap_or(false),
            lock_wait: Duration::from_secs(
                origins
                    .pick("lock_wait", waits)
                    .unwrap_or(DEFAULT_LOCK_WAIT),
            ),
            compress: origins
                .pick(
                    "compress",
                    [
                        variable("AUTO_CACHE_COMPRESS", parse_switch)?,
                        (in_user, user.compress),
                    ],
                )
                .unwrap_or(false),
            remote,
            project: name.unwrap_or_else(|| {
                root.file_name()
                    .unwrap_or(root.as_os_str())
                    .to_string_lossy()
                    .into_owned()
            }),
            env: origins
                .pick("env", [(in_project, project.env), (in_user, user.env)])
                .unwrap_or_default(),
            ignore_env: origins
                .pick(
                    "ignore_env",
                    [(in_project, project.ignore_env), (in_user, user.ignore_env)],
                )
                .unwrap_or_default(),
            origins: origins.0,
            folder,
            root,
        })
    }

    pub(crate) fn store_options(&self) -> StoreOptions {
        StoreOptions {
            max_size: self.max_size,
            protect_recent: self.protect_recent,
            compress: self.compress,
        }
    }

    pub fn open_store(&self) -> Result<Store> {
        let no_home = || CacheError::Invalid("there is no home folder; set AUTO_CACHE_DIR".into());
        Store::open(
            self.dir.as_deref().ok_or_else(no_home)?,
            self.store_options(),
        )
    }
}
