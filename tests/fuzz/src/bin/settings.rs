//! A project's `autocache.toml` is either read, or refused with an error that names it.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use autocache::internal::{Flags, Settings};

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = env::temp_dir().join(format!("autocache-fuzz-settings-{}", process::id()));
    fs::create_dir_all(&root).unwrap();
    root
});

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let file = ROOT.join("autocache.toml");
    fs::write(&file, text).unwrap();
    if let Err(error) = Settings::load_from(Flags::default(), Some(&ROOT)) {
        assert!(error.to_string().contains("autocache.toml"), "{error}");
    }
    // On ext4, overwriting a file waits for the disk.
    fs::remove_file(file).unwrap();
});
