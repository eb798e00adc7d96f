//! One test's own home folder, store and checkouts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Call, Folder};

/// The user and group `nobody`.
const NOBODY: u32 = 65534;

/// How many steps ended each way, from `stats --json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
    pub bypasses: u64,
}

impl Counts {
    pub fn of(hits: u64, misses: u64, bypasses: u64) -> Counts {
        Counts {
            hits,
            misses,
            bypasses,
        }
    }

    pub fn total(self) -> u64 {
        self.hits + self.misses + self.bypasses
    }
}

/// A temporary folder with `home/`, `tmp/`, `bin/` (first on the PATH, with `autocache` in it),
/// the store, and whatever a test adds. Commands see no variable of the caller's but the PATH.
pub struct World {
    scratch: TempDir,
    env: BTreeMap<OsString, OsString>,
    user: Option<u32>,
}

impl World {
    pub fn new() -> World {
        let world = World::empty();
        symlink(built_command(), world.path("bin/autocache")).unwrap();
        world
    }

    /// A world whose commands are bound by permissions, even when the tests run as root.
    pub fn of_ordinary_user() -> World {
        if !rustix::process::geteuid().is_root() {
            return World::new();
        }
        let mut world = World::empty();
        // The build folder may be closed to other users, so a link would not do.
        let copy = world.top().call("cp").arg(built_command()).arg("bin/");
        copy.succeeds();
        world.user = Some(NOBODY);
        world.hand_over(&world.path(""));
        world
    }

    fn empty() -> World {
        let parent = std::env::temp_dir().canonicalize().unwrap();
        let scratch = TempDir::with_prefix_in("autocache-test-", parent).unwrap();
        let top = scratch.path();
        for name in ["home", "tmp", "bin"] {
            fs::create_dir(top.join(name)).unwrap();
        }
        let mut search = OsString::from(top.join("bin"));
        search.push(":/usr/bin:/bin:/usr/sbin:/sbin:");
        search.push(std::env::var_os("PATH").unwrap());
        let env = [
            ("PATH", search),
            ("HOME", top.join("home").into()),
            ("TMPDIR", top.join("tmp").into()),
            ("AUTO_CACHE_DIR", top.join("store").into()),
            ("LC_ALL", "C".into()),
            // No test may reach a cloud's metadata service.
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        World {
            env: env.map(|(name, value)| (name.into(), value)).into(),
            scratch,
            user: None,
        }
    }

    /// Sets a variable for every command of this world.
    pub fn with_env(mut self, name: &str, value: impl Into<OsString>) -> World {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name).components().collect()
    }

    pub fn top(&self) -> Folder<'_> {
        Folder::at(self, self.path(""))
    }

    /// A new folder that is a root, since it has a `.git`.
    pub fn checkout(&self, name: &str) -> Folder<'_> {
        let checkout = self.top().folder(name);
        checkout.folder(".git");
        checkout
    }

    /// The store's folder, which need not exist yet.
    pub fn store(&self) -> Folder<'_> {
        Folder::at(
            self,
            self.env[&OsString::from("AUTO_CACHE_DIR")].clone().into(),
        )
    }

    /// Where the store keeps these bytes, if it has them.
    pub fn blob(&self, bytes: impl AsRef<[u8]>) -> PathBuf {
        let hex = blake3::hash(bytes.as_ref()).to_hex();
        self.store().path(format!("blobs/{}/{hex}", &hex[..2]))
    }

    /// `autocache` with arguments split at spaces, outside any checkout.
    pub fn autocache(&self, words: &str) -> Call {
        self.top().autocache(words)
    }

    pub fn stats(&self) -> Value {
        self.autocache("stats --json").succeeds().json()
    }

    /// One integer of `stats --json`.
    pub fn stat(&self, name: &str) -> u64 {
        self.stats()[name].as_u64().expect(name)
    }

    pub fn counts(&self) -> Counts {
        let stats = self.stats();
        let count = |name| stats[name].as_u64().expect(name);
        Counts::of(count("hits"), count("misses"), count("bypasses"))
    }

    /// A shell command that adds one to [`World::runs`], in a file outside every checkout.
    pub fn count_run(&self) -> String {
        format!("echo >>'{}'", self.path("runs").display())
    }

    /// How many times a step has really run. The oracle's bare runs count too.
    pub fn runs(&self) -> u64 {
        fs::metadata(self.path("runs")).map_or(0, |file| file.len())
    }

    pub(super) fn call_in(&self, folder: &Path, program: OsString) -> Call {
        Call::new(program, folder.into(), self.env.clone(), self.user)
    }

    /// Gives what the test made to the world's user.
    pub(super) fn hand_over(&self, path: &Path) {
        if let Some(user) = self.user {
            let mut chown = Command::new("chown");
            chown.arg("-hR").arg(format!("{user}:{user}")).arg(path);
            assert!(chown.status().unwrap().success());
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if fs::remove_dir_all(self.scratch.path()).is_err() {
            // Read-only folders are in the way. `TempDir` tries again after this.
            let mut chmod = Command::new("chmod");
            let _ = chmod.args(["-R", "u+rwX"]).arg(self.path("")).status();
        }
    }
}

/// `target/debug/autocache`, given that this program is in `target/debug/deps`.
fn built_command() -> PathBuf {
    let this = std::env::current_exe().unwrap();
    let command = this.ancestors().nth(2).unwrap().join("autocache");
    assert!(
        command.is_file(),
        "{} is missing: run `cargo build` first, or `cargo xtask test`",
        command.display()
    );
    command
}
