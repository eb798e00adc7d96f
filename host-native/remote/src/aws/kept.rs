//! Keeps temporary credentials for a few minutes, since each step that misses starts a process of its own.
//!
//! They stay out of the cache folder, which CI systems save and pass around. On Linux they stay in memory.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use autocache::internal::{aws_files, open_regular};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "autocache-aws-";
/// So that signing out, or losing a role, soon takes effect.
const LONGEST: Duration = Duration::from_secs(15 * 60);
/// Credentials have to outlast the transfer that they are taken for.
const MARGIN: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    until: SystemTime,
    /// `None` says that there are none to be had.
    keys: Option<Keys>,
}

/// The file for one user, one cache and one state of AWS's settings.
pub struct Kept(PathBuf);

impl Kept {
    pub fn new(store: &Path) -> Self {
        let mut variables =
            Vec::from_iter(env::vars_os().filter(|(name, _)| {
                name.as_encoded_bytes().starts_with(b"AWS_") || name == "HOME"
            }));
        variables.sort();
        let files = Vec::from_iter(aws_files());
        let name = blake3::hash(format!("{store:?} {variables:?} {files:?}").as_bytes());
        let folder = match cfg!(target_os = "linux") {
            true => "/dev/shm".into(),
            false => env::temp_dir(),
        };
        Self(folder.join(format!("{PREFIX}{name}")))
    }

    pub fn get(&self) -> Option<Option<Keys>> {
        let (file, _) = open_regular(&self.0).ok().filter(|(_, it)| is_ours(it))?;
        let Contents { until, keys } = serde_json::from_reader(file).ok()?;
        (SystemTime::now() < until).then_some(keys)
    }

    /// A failure only means that the next step asks again.
    pub fn set(&self, keys: Option<Keys>, expiry: Option<SystemTime>) -> Option<()> {
        let (folder, latest) = (self.0.parent()?, SystemTime::now() + LONGEST);
        for found in fs::read_dir(folder).ok()?.flatten() {
            let age = || found.metadata().ok()?.modified().ok()?.elapsed().ok();
            if found.file_name().to_string_lossy().starts_with(PREFIX) && age() > Some(LONGEST) {
                let _ = fs::remove_file(found.path());
            }
        }
        let until = expiry.map_or(Some(latest), |expiry| expiry.checked_sub(MARGIN))?;
        let until = until.min(latest);
        // Only its owner can read a temporary file.
        let mut file = tempfile::NamedTempFile::with_prefix_in(PREFIX, folder).ok()?;
        file.write_all(&serde_json::to_vec(&Contents { until, keys }).ok()?)
            .ok()?;
        file.persist(&self.0).ok().map(drop)
    }
}

/// Any user can put a file in `/dev/shm`.
#[cfg(unix)]
fn is_ours(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(file) == rustix::process::geteuid().as_raw()
}

/// Each user has a temporary folder of their own.
#[cfg(windows)]
fn is_ours(_: &fs::Metadata) -> bool {
    true
}
