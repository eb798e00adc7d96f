//! The archive of a release, laid out as a prefix such as `/usr/local` is.

mod man;
mod notices;
mod trial;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::guests::workspace;
use crate::help;
use crate::process::Run;

pub use trial::{try_out, try_programs};

/// Each program's package and name. The command is first.
pub const PROGRAMS: [(&str, &str); 3] = [
    ("autocache-cli", "autocache"),
    ("autocache-remote", "autocache-remote"),
    ("autocache-wasi", "autocache-wasi"),
];

const VERSION: &str = env!("CARGO_PKG_VERSION");
const EXTENSION: &str = ".tar.gz";
const DOCUMENTS: &str = "share/doc/autocache";

/// Each shell, and where it looks for completions.
const COMPLETIONS: [(&str, &str); 5] = [
    ("bash", "share/bash-completion/completions/autocache"),
    ("zsh", "share/zsh/site-functions/_autocache"),
    ("fish", "share/fish/vendor_completions.d/autocache.fish"),
    ("elvish", "share/elvish/lib/autocache.elv"),
    ("powershell", "share/powershell/autocache.ps1"),
];

/// Writes the archive into `folder` and returns its path. `programs` are the built [`PROGRAMS`].
pub fn pack(programs: &[PathBuf], folder: &Path) -> Result<PathBuf> {
    let name = format!("autocache-{VERSION}-{ARCH}-{OS}");
    fs::create_dir_all(folder)?;
    let stage = tempfile::tempdir_in(folder)?;
    lay_out(programs, &stage.path().join(&name))?;
    let archive = format!("{name}{EXTENSION}");
    // macOS has BSD's tar.
    let owned_by_root = match cfg!(target_os = "macos") {
        true => ["--uid=0", "--gid=0"],
        false => ["--owner=0", "--group=0"],
    };
    Command::new("tar")
        .current_dir(&stage)
        .args(owned_by_root)
        .args(["--numeric-owner", "-czf"])
        .args([&archive, &name])
        .run()?;
    fs::rename(stage.path().join(&archive), folder.join(&archive))?;
    Ok(folder.join(archive))
}

fn lay_out(programs: &[PathBuf], prefix: &Path) -> Result<()> {
    let place = |name: &str| -> Result<PathBuf> {
        let path = prefix.join(name);
        fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
        Ok(path)
    };
    let copy_into = |folder: &str, file: &Path| -> Result<()> {
        let name = file.file_name().context("a file needs a name")?;
        fs::copy(file, place(&format!("{folder}/{}", name.display()))?)
            .with_context(|| format!("cannot copy {}", file.display()))?;
        Ok(())
    };

    for program in programs {
        copy_into("bin", program)?;
    }
    let autocache = &programs[0];
    for (shell, name) in COMPLETIONS {
        let script = Command::new(autocache)
            .args(["completions", shell])
            .read()?;
        fs::write(place(name)?, script)?;
    }
    let page = man::page(&help::pages(autocache)?);
    fs::write(place("share/man/man1/autocache.1")?, page)?;

    for name in ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        copy_into(DOCUMENTS, &workspace().join(name))?;
    }
    Command::new("cp")
        .arg("-R")
        .args([workspace().join("docs"), prefix.join(DOCUMENTS)])
        .run()?;
    let notices = notices::gather()?;
    Ok(fs::write(
        place(&format!("{DOCUMENTS}/LICENSE-THIRD-PARTY"))?,
        notices,
    )?)
}
