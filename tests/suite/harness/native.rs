//! The tests' own small C programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds `suite/trace/NAME.c`, once for each version of it.
pub fn built_from_c(name: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("suite/trace/{name}.c"));
    let version = blake3::hash(&fs::read(&source).unwrap()).to_hex();
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", &version[..8]));
    if !program.exists() {
        fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let unfinished = program.with_extension(fastrand::u64(..).to_string());
        let built = Command::new("gcc")
            .arg(source)
            .arg("-o")
            .arg(&unfinished)
            .status();
        assert!(built.unwrap().success());
        fs::rename(unfinished, &program).unwrap();
    }
    program
}
