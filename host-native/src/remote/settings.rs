//! Which remote a store uses, and how.

use std::path::PathBuf;
use std::time::Duration;

use autocache_core::remote::public_key;
use serde::{Deserialize, Serialize};

/// A remote's settings. They hold no secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub url: String,
    pub read_only: bool,
    /// Whether machines that miss the same slow step wait for each other.
    pub locks: bool,
    pub timeout: Duration,
    pub trusted_keys: Vec<[u8; 32]>,
    pub files: SecretFiles,
}

/// The files that hold our secrets. A path is empty if its variable is set but empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretFiles {
    pub token: Option<PathBuf>,
    pub login: Option<PathBuf>,
    pub signing_key: Option<PathBuf>,
    pub encryption_key: Option<PathBuf>,
}

impl Remote {
    pub const DEFAULT_TIMEOUT: u64 = 5;
    /// In the order that the AWS tools read them.
    pub const ENDPOINT_VARIABLES: [&str; 2] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"];
    /// The first that is set names the AWS profile.
    pub const PROFILE_VARIABLES: [&str; 2] = ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"];
}

/// An error never repeats the text, which may hold a secret.
pub(crate) fn parse_url(text: &str) -> Result<String, String> {
    if let Some(path) = text.strip_prefix("file:") {
        let path = path.strip_prefix("//localhost").or(path.strip_prefix("//"));
        return match path {
            _ if text.contains(['?', '#']) => {
                Err("in a folder's address, write `?` as %3F and `#` as %23".into())
            }
            Some(path) if path.starts_with('/') && path.len() > 1 => {
                Ok(text.trim_end_matches('/').into())
            }
            _ => Err("a folder is named by its absolute path, as in file:///mnt/cache".into()),
        };
    }
    let rest = ["s3://", "http://", "https://"]
        .iter()
        .find_map(|scheme| text.strip_prefix(scheme))
        .ok_or("a remote starts with s3://, http://, https:// or file://")?;
    let host = rest.split('/').next().unwrap_or_default();
    if rest.contains(['@', '?', '#']) {
        Err(
            "a remote's address holds no password and no query; credentials go in \
             AUTO_CACHE_REMOTE_TOKEN, AUTO_CACHE_REMOTE_LOGIN or the AWS variables"
                .into(),
        )
    } else if host.is_empty() {
        Err("the remote's address names no host or bucket".into())
    } else if !rest.bytes().all(|byte| byte.is_ascii_graphic()) {
        Err("a remote's address is ASCII, with no spaces".into())
    } else {
        Ok(text.trim_end_matches('/').into())
    }
}

/// Parses keys separated by commas or spaces. An empty list is an error, since it would mean trusting everyone.
pub(crate) fn parse_keys(text: &str) -> Result<Vec<[u8; 32]>, String> {
    let keys = text.split(|c: char| c == ',' || c.is_whitespace());
    let keys: Vec<&str> = keys.filter(|key| !key.is_empty()).collect();
    if keys.is_empty() {
        return Err("the list of trusted keys is empty".into());
    }
    keys.into_iter().map(public_key).collect()
}
