//! The servers that stand for a team's remote and its compile farm, and Prometheus's checker.
//!
//! Debian's packages are unpacked and not installed: installing one starts its service, on every interface.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{conda, programs};
use crate::process::Run;

/// Each program, the packages that different releases of Debian have it in, where the package has it, and the packages of the libraries that it needs beyond the usual ones.
const FROM_DEBIAN: [(&str, &str, &str, &[&str]); 5] = [
    ("nginx", "nginx", "usr/sbin/nginx", &[]),
    ("promtool", "promtool prometheus", "usr/bin/promtool", &[]),
    ("distcc", "distcc", "usr/bin/distcc", DISTCC_LIBRARIES),
    ("distccd", "distcc", "usr/bin/distccd", DISTCC_LIBRARIES),
    (
        "icecc",
        "icecc",
        "usr/bin/icecc",
        &["libarchive13", "libcap-ng0", "liblzo2-2"],
    ),
];
const DISTCC_LIBRARIES: &[&str] = &["libavahi-client3", "libgssapi-krb5-2", "libpopt0"];

pub fn provide() -> Result<()> {
    let (path, folder) = (programs::search_path()?, env::current_dir()?);
    let is_missing = |name| which::which_in(name, Some(&path), &folder).is_err();
    if is_missing("weed") {
        ensure!(
            conda::is_available(),
            "SeaweedFS's `weed` is missing; install it, or micromamba, and run this again"
        );
        conda::install(&programs::prefixes()?.join("weed"), &["seaweedfs"])?;
    }
    for (name, package, inside, libraries) in FROM_DEBIAN
        .into_iter()
        .filter(|(name, ..)| is_missing(name))
    {
        let libraries = programs::install_packages(libraries);
        let from_any = |()| {
            let mut tries = package
                .split(' ')
                .map(|package| unpack(name, package, inside));
            let first = tries.next().context("no package is named")?;
            first.or_else(|error| tries.find(Result::is_ok).unwrap_or(Err(error)))
        };
        libraries.and_then(from_any).with_context(|| {
            format!(
                "{name} is missing; install it (in Debian, from one of: {package}) and run this again"
            )
        })?;
    }
    Ok(())
}

/// Takes the program `name` from the path `inside` of a Debian package, which is not installed.
pub fn unpack(name: &str, package: &str, inside: &str) -> Result<()> {
    let bin = programs::prefixes()?.join(name).join("bin");
    fs::create_dir_all(&bin)?;
    let scratch = tempfile::tempdir_in(&bin)?;
    let download = || {
        Command::new("apt-get")
            .args(["download", "-qq", package])
            .current_dir(&scratch)
            .run_aloud()
    };
    if download().is_err() {
        let apt_get = programs::apt_get().context("apt's lists cannot be updated from here")?;
        Command::new(apt_get[0])
            .args(&apt_get[1..])
            .args(["update", "-qq"])
            .run_aloud()?;
        download()?;
    }
    let archive = fs::read_dir(&scratch)?
        .next()
        .context("apt-get downloaded nothing")??
        .path();
    Command::new("dpkg-deb")
        .arg("--extract")
        .arg(archive)
        .arg(scratch.path())
        .run()?;
    Ok(fs::rename(scratch.path().join(inside), bin.join(name))?)
}
