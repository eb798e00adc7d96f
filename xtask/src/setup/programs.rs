//! Programs that the tasks run, and where each can be had.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Once;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use xtask::guests::tools_folder;

use super::conda;
use crate::cargo;
use crate::process::Run;

/// What the tests run, beyond Rust, a shell and coreutils.
pub const FOR_TESTS: &[Program] = &[
    CARGO_DENY,
    Program::outside_debian("actionlint").conda("actionlint"),
    MAKE,
    NODE,
    NPM,
    CHROMIUM,
    FIREFOX,
    NINJA,
    Program::new("gcc", "gcc"),
    Program::new("g++", "g++"),
    Program::new("ar", "binutils"),
    Program::new("nm", "binutils"),
    Program::new("clang", "clang").conda("clangxx"),
    Program::new("ld.lld", "lld").conda("lld"),
    Program::new("clang-tidy", "clang-tidy").conda("clang-tools"),
    Program::new("cppcheck", "cppcheck").conda("cppcheck"),
    #[cfg(target_os = "linux")]
    Program::new("fakeroot", "fakeroot"),
    Program::new("ccache", "ccache").conda("ccache"),
    Program::new("dash", "dash"),
    Program::new("hostname", "hostname"),
    Program::new("ip", "iproute2"),
    CMAKE,
    MESON,
    Program::new("python3", "python3").conda("python"),
    Program::new("pip3", "python3-pip").conda("pip"),
    PYTEST,
    Program::new("mypy", "mypy").conda("mypy"),
    Program::new("javac", "default-jdk-headless").conda("openjdk"),
    Program::new("gfortran", "gfortran").conda("gfortran"),
    Program::new("protoc", "protobuf-compiler").conda("libprotobuf"),
    BISON,
    Program::new("perl", "perl").conda("perl"),
    Program::new("git", "git").conda("git"),
    Program::new("openssl", "openssl").conda("openssl"),
    Program::new("bash", "bash"),
    Program::new("tar", "tar"),
    Program::new("gzip", "gzip"),
    Program::new("awk", "mawk"),
    Program::new("cmp", "diffutils"),
    Program::new("find", "findutils"),
    Program::new("grep", "grep"),
    Program::new("sed", "sed"),
    #[cfg(target_os = "linux")]
    Program::new("mkfs.xfs", "xfsprogs"),
    #[cfg(target_os = "linux")]
    Program::new("mksquashfs", "squashfs-tools"),
    #[cfg(target_os = "linux")]
    Program::new("filefrag", "e2fsprogs"),
    #[cfg(target_os = "linux")]
    Program::new("mount", "mount"),
    #[cfg(target_os = "linux")]
    Program::new("prlimit", "util-linux"),
    #[cfg(target_os = "linux")]
    Program::new("setsid", "util-linux"),
    #[cfg(target_os = "linux")]
    Program::new("strace", "strace").conda("strace"),
    #[cfg(target_os = "linux")]
    Program::new("taskset", "util-linux"),
    #[cfg(target_os = "linux")]
    Program::new("unshare", "util-linux"),
];

const CARGO_DENY: Program = Program::outside_debian("cargo-deny")
    .conda("cargo-deny")
    .crate_name("cargo-deny");
pub const MAKE: Program = Program::new("make", "make").conda("make");
pub const CMAKE: Program = Program::new("cmake", "cmake").conda("cmake");
pub const BISON: Program = Program::new("bison", "bison").conda("bison");
pub const MESON: Program = Program::new("meson", "meson").conda("meson");
pub const NINJA: Program = Program::new("ninja", "ninja-build").conda("ninja");
pub const PYTEST: Program = Program::new("pytest", "python3-pytest").conda("pytest");
pub const NODE: Program = Program::new("node", "nodejs").conda("nodejs");
pub const NPM: Program = Program::new("npm", "npm").conda("nodejs");
pub const CHROMIUM: Program = Program::new("chromium", "chromium");
pub const FIREFOX: Program = Program::outside_debian("firefox").conda("firefox");

/// A program, and the packages that hold it in the order they are preferred.
#[derive(Clone, Copy)]
pub struct Program {
    name: &'static str,
    debian: Option<&'static str>,
    conda: Option<&'static str>,
    crate_name: Option<&'static str>,
}

impl Program {
    pub const fn new(name: &'static str, debian: &'static str) -> Self {
        Self {
            debian: Some(debian),
            ..Self::outside_debian(name)
        }
    }

    const fn outside_debian(name: &'static str) -> Self {
        Self {
            name,
            debian: None,
            conda: None,
            crate_name: None,
        }
    }

    pub const fn conda(mut self, package: &'static str) -> Self {
        self.conda = Some(package);
        self
    }

    pub const fn crate_name(mut self, name: &'static str) -> Self {
        self.crate_name = Some(name);
        self
    }

    /// The program's path, after installing it if it is missing.
    pub fn provide(self) -> Result<PathBuf> {
        provide_all(&[self])?;
        self.find()
    }

    fn find(self) -> Result<PathBuf> {
        which::which_in(self.name, Some(search_path()?), env::current_dir()?)
            .with_context(|| format!("{} is not on the PATH", self.name))
    }

    fn install_for_user(self) -> Result<()> {
        let prefix = prefixes()?.join(self.name);
        match (self.conda, self.crate_name) {
            (Some(package), _) if conda::is_available() => conda::install(&prefix, &[package]),
            (_, Some(name)) => cargo::command(&["install", "--locked", name, "--root"])
                .arg(prefix)
                .run_aloud(),
            _ => bail!(
                "{} is missing and cannot be installed from here; install the package {} and run this again",
                self.name,
                self.debian.unwrap_or(self.name)
            ),
        }
    }
}

/// Installs those of `programs` that are missing: system-wide if apt can be used, else per user.
pub fn provide_all(programs: &[Program]) -> Result<()> {
    let missing: Vec<_> = programs
        .iter()
        .filter(|program| program.find().is_err())
        .collect();
    let packages: Vec<_> = missing
        .iter()
        .filter_map(|program| program.debian)
        .collect();
    install_packages(&packages)?;
    for program in missing {
        if program.find().is_err() {
            program.install_for_user()?;
            program.find()?;
        }
    }
    Ok(())
}

/// Does nothing where apt cannot be used.
pub fn install_packages(packages: &[&str]) -> Result<()> {
    let Some(apt_get) = (!packages.is_empty()).then(apt_get).flatten() else {
        return Ok(());
    };
    let apt_get = |action| {
        let mut command = Command::new(apt_get[0]);
        command.args(&apt_get[1..]).args([action, "-qq", "--yes"]);
        command
    };
    // One unreachable source fails the update, and need not be the one that we install from.
    static UPDATE: Once = Once::new();
    UPDATE.call_once(|| {
        if let Err(error) = apt_get("update").run_aloud() {
            eprintln!("xtask: warning: {error:#}");
        }
    });
    apt_get("install")
        .args(["--no-install-recommends", "--no-remove"])
        .args(packages)
        .run_aloud()
}

/// The PATH, then the system's administration folders, then what was installed per user.
pub fn search_path() -> Result<OsString> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut ours = Vec::new();
    for prefix in fs::read_dir(prefixes()?).into_iter().flatten() {
        ours.push(prefix?.path().join("bin"));
    }
    ours.sort();
    folders.extend(["/usr/sbin".into(), "/sbin".into()]);
    Ok(env::join_paths(folders.into_iter().chain(ours))?)
}

pub fn prefixes() -> Result<PathBuf> {
    Ok(tools_folder()?.join("programs"))
}

/// The words that start `apt-get` as root, if this user has a way to.
pub fn apt_get() -> Option<&'static [&'static str]> {
    const WORDS: &[&str] = &["sudo", "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"];
    which::which("apt-get").ok()?;
    if Command::new("id").arg("-u").read().ok()?.trim() == "0" {
        return Some(&WORDS[1..]);
    }
    let mut sudo = Command::new("sudo");
    if std::io::stdin().is_terminal() {
        sudo.args(["-p", "Password for %u, to install packages with apt-get: "]);
    } else {
        sudo.arg("--non-interactive");
    }
    sudo.arg("true").read().is_ok().then_some(WORDS)
}
