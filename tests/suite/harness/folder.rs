//! A folder of a world: its files, and commands that run in it.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Call, Input, Step, Tree, World};

#[derive(Clone)]
pub struct Folder<'w> {
    pub world: &'w World,
    path: PathBuf,
}

impl<'w> Folder<'w> {
    pub(super) fn at(world: &'w World, path: PathBuf) -> Folder<'w> {
        Folder { world, path }
    }

    /// The absolute path of `name`; of this folder, for `""`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name).components().collect()
    }

    /// A folder beneath this one, made if it is missing.
    pub fn folder(&self, name: impl AsRef<Path>) -> Folder<'w> {
        let path = self.path(name);
        let missing = path.ancestors().take_while(|above| !above.exists());
        if let Some(highest) = missing.last() {
            fs::create_dir_all(&path).unwrap();
            self.world.hand_over(highest);
        }
        Folder::at(self.world, path)
    }

    /// Writes a file in place, and makes its parents.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        self.folder(path.parent().unwrap());
        fs::write(&path, bytes).unwrap();
        self.world.hand_over(&path);
    }

    /// Writes an executable shell script.
    pub fn write_script(&self, name: &str, body: &str) {
        // In a child, since another test's fork could inherit a descriptor of ours and make the
        // script "busy".
        self.shell(r#"mkdir -p "$(dirname "$0")" && cat >"$0" && chmod 755 "$0""#)
            .arg(name)
            .stdin(Input::pipe(format!("#!/bin/sh\n{body}\n")))
            .succeeds();
    }

    #[track_caller]
    pub fn bytes(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// Whether anything has this name, a dangling link included.
    pub fn has(&self, name: impl AsRef<Path>) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// Stat data, of the link if it is one.
    #[track_caller]
    pub fn stat(&self, name: impl AsRef<Path>) -> fs::Metadata {
        self.path(name).symlink_metadata().unwrap()
    }

    #[track_caller]
    pub fn mode(&self, name: impl AsRef<Path>) -> u32 {
        self.stat(name).mode() & 0o7777
    }

    /// Removes a file, link or folder that must exist.
    #[track_caller]
    pub fn remove(&self, name: impl AsRef<Path>) {
        if self.stat(&name).is_dir() {
            fs::remove_dir_all(self.path(name)).unwrap();
        } else {
            fs::remove_file(self.path(name)).unwrap();
        }
    }

    pub fn tree(&self) -> Tree {
        Tree::of(&self.path)
    }

    pub fn call(&self, program: impl Into<OsString>) -> Call {
        self.world.call_in(&self.path, program.into())
    }

    /// `sh -ec SCRIPT`, not yet started.
    pub fn shell(&self, script: &str) -> Call {
        self.call("sh").arg("-ec").arg(script)
    }

    /// Runs a script that must succeed, and gives its stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.shell(script).succeeds().out()
    }

    /// `autocache` with arguments split at spaces.
    pub fn autocache(&self, words: &str) -> Call {
        self.call("autocache").words(words)
    }

    /// `autocache run OPTIONS -- sh -ec SCRIPT`, with each real run counted.
    pub fn step(&self, options: &str, script: &str) -> Step<'w> {
        let script = format!("{}; {script}", self.world.count_run());
        Step::new(self, options, self.shell(&script))
    }

    /// The steps of `explain --json`, newest first.
    #[track_caller]
    pub fn explain(&self) -> Vec<Value> {
        let report = self.autocache("explain --json").succeeds().json();
        report["steps"].as_array().expect("steps").clone()
    }

    /// The messages that explain the latest step here, one on each line.
    #[track_caller]
    pub fn reasons(&self) -> String {
        let steps = self.explain();
        let reasons = steps.first().expect("a step")["reasons"].as_array();
        let messages = reasons.expect("reasons").iter();
        messages
            .map(|reason| format!("{}\n", reason["message"].as_str().expect("message")))
            .collect()
    }
}
