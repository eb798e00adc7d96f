//! One user's home folder, store and checkout.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

pub struct Machine {
    scratch: TempDir,
    pub checkout: PathBuf,
    pub variables: Vec<(&'static str, OsString)>,
}

/// One of the workspace's programs, given that this one is in `deps` beside them.
pub fn built(name: &str) -> PathBuf {
    let this = env::current_exe().unwrap();
    this.ancestors()
        .nth(2)
        .unwrap()
        .join(format!("{name}{EXE_SUFFIX}"))
}

/// Lets files grow old enough for their stat data to be trusted.
pub fn settle() {
    std::thread::sleep(std::time::Duration::from_millis(200));
}

impl Machine {
    pub fn new() -> Self {
        let mut machine = Self {
            scratch: TempDir::with_prefix("autocache-test-").unwrap(),
            checkout: PathBuf::new(),
            variables: Vec::new(),
        };
        machine.enter("app");
        machine
    }

    /// Makes a checkout the current one.
    pub fn enter(&mut self, name: &str) {
        self.checkout = self.outside(name);
        fs::create_dir_all(self.path(".git")).unwrap();
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name).components().collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.checkout.join(name).components().collect()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Leaves the file's mtime as it was.
    pub fn write_in_secret(&self, name: &str, text: &str) {
        let modified = self.path(name).metadata().unwrap().modified().unwrap();
        self.write(name, text);
        let file = fs::File::options().write(true).open(self.path(name));
        file.unwrap().set_modified(modified).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.checkout)
            .stdin(Stdio::null())
            .env_clear();
        let kept = |(name, _): &(String, _)| {
            name.starts_with("WINE") || name.eq_ignore_ascii_case("SystemRoot")
        };
        command.envs(env::vars().filter(kept));
        command.env("PATH", built("autocache").parent().unwrap());
        command.env("AUTO_CACHE_DIR", self.outside("store"));
        for name in ["HOME", "USERPROFILE"] {
            command.env(name, self.outside("home"));
        }
        command.envs(self.variables.iter().cloned());
        command
    }

    /// `autocache` with these words.
    pub fn call(&self, words: &str) -> Command {
        let mut command = self.command(&built("autocache"));
        command.args(words.split(' '));
        command
    }

    #[track_caller]
    pub fn autocache(&self, words: &str) -> String {
        printed(self.call(words).output().unwrap())
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.autocache(&format!("{words} --json"))).unwrap()
    }

    /// `autocache run` of the tool.
    pub fn step(&self, options: &str, orders: &[&str]) -> Command {
        let mut command = self.call(&format!("run {options} -- portable-tool"));
        command.args(orders);
        command
    }

    /// How often the tool has done its work.
    pub fn runs(&self) -> u64 {
        fs::metadata(self.outside("runs")).map_or(0, |file| file.len())
    }

    /// The command counts as one hit, and the tool does no work.
    #[track_caller]
    pub fn hit(&self, command: Command) -> String {
        let runs = self.runs();
        let printed = self.counted("hits", command);
        assert_eq!(self.runs(), runs);
        printed
    }

    #[track_caller]
    pub fn miss(&self, command: Command) -> String {
        self.counted("misses", command)
    }

    #[track_caller]
    pub fn miss_because(&self, reason: &str, command: Command) {
        self.miss(command);
        let reasons = self.json("explain")["steps"][0]["reasons"].to_string();
        assert!(reasons.contains(reason), "expected {reason:?} in {reasons}");
    }

    #[track_caller]
    fn counted(&self, outcome: &str, mut command: Command) -> String {
        let count = || self.json("stats")[outcome].as_u64().unwrap();
        let (before, output) = (count(), command.output().unwrap());
        assert_eq!(
            count(),
            before + 1,
            "{outcome}: {}",
            self.autocache("explain")
        );
        printed(output)
    }
}

/// The standard output of a command, which has to succeed with no warning.
#[track_caller]
fn printed(output: Output) -> String {
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && !errors.contains("warning"),
        "{errors}"
    );
    String::from_utf8(output.stdout).unwrap()
}
