//! The tests of the tracer, `cc` and whole builds, on Debian's AArch64 kernel under QEMU.
//!
//! QEMU's user mode would be simpler, but it does not pass seccomp on. The machine has no disk and no network: all its files
//! are in its initramfs, and its console is our output.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xtask::lua;

use super::{build, folder};
use crate::process::Run;
use crate::setup::programs::{self, Program};
use crate::setup::servers;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const GCC: Program = Program::new("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu");
const MMDEBSTRAP: Program = Program::new("mmdebstrap", "mmdebstrap");
const CPIO: Program = Program::new("cpio", "cpio");

/// What the machine has installed.
const PACKAGES: &str = "linux-image-arm64,base-files,bash,dash,coreutils,diffutils,findutils,grep,sed,mawk,tar,gzip,util-linux,mount,\
    busybox,libc-bin,gcc,g++,libc6-dev,make,perl,python3,git,strace,bison,ccache,clang,ninja-build,nodejs";

/// The tests that run by default. The others need tools that the machine lacks, or too much of an emulator's time.
const TESTS: &[&str] = &[
    "trace::inputs",
    "trace::outputs",
    "trace::processes",
    "trace::signals",
    "trace::times",
    "trace::limits",
    "trace::machine",
    "trace::sockets",
    "trace::watched",
    "cc::lookups",
    "cc::edits",
    "build::finding",
    "build::nested",
    "build::untouched",
];

/// Those among them that cannot pass here, and why.
const LEFT_OUT: [(&str, &str); 3] = [
    (
        "a_call_that_the_tracer_does_not_know",
        "this kernel's tmpfs has no extended attributes for users",
    ),
    ("ten_thousand_pipelines", "the emulator is too slow for it"),
    (
        "random_scripts_on_random_trees",
        "the emulator is too slow for it",
    ),
];

/// The last line that `init.sh` prints if all went well.
const PASSED: &str = "aarch64: all passed";

pub fn run(filters: &[&str]) -> Result<()> {
    programs::provide_all(&[GCC, MMDEBSTRAP, CPIO])?;
    if !Path::new("/usr/aarch64-linux-gnu/include/stdio.h").exists() {
        programs::install_packages(&["libc6-dev-arm64-cross"])?;
    }
    let tests = build(
        TARGET,
        &GCC.provide()?,
        &["autocache-cli", "autocache-tests"],
    )?;
    let suite = tests.iter().find(|tests| tests.package.ends_with("tests"));
    let suite = suite.context("cargo built no test suite")?;

    let root = debian()?;
    let ours = root.join("autocache");
    if ours.exists() {
        fs::remove_dir_all(&ours)?;
    }
    fs::create_dir_all(ours.join("deps"))?;
    fs::copy(&suite.program, ours.join("deps/suite"))?;
    // The tests compile C files, which they look for where they were built.
    Command::new("cp")
        .args(["-r", "--parents"])
        .arg(suite.package.join("suite/trace"))
        .arg(&root)
        .run()?;
    fs::copy(
        folder()?.join(TARGET).join("debug/autocache"),
        ours.join("autocache"),
    )?;
    fs::write(ours.join("init.sh"), include_str!("init.sh"))?;
    if filters.is_empty() {
        lua::checkout(&ours.join("lua"))?;
    }
    let mut filters = Vec::from(if filters.is_empty() { TESTS } else { filters });
    for (test, why) in LEFT_OUT {
        eprintln!("xtask: note: {test} is not run: {why}");
        filters.extend(["--skip", test]);
    }
    fs::write(ours.join("filters"), filters.join("\n"))?;
    boot(&root)
}

/// Debian's packages, unpacked. No script of theirs runs, since this machine could not run it.
fn debian() -> Result<PathBuf> {
    let root = folder()?.join("aarch64-root");
    let receipt = root.join("packages");
    if fs::read_to_string(&receipt).is_ok_and(|packages| packages == PACKAGES) {
        return Ok(root);
    }
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    let archive = folder()?.join("aarch64-root.tar");
    Command::new(MMDEBSTRAP.provide()?)
        .args(["--quiet", "--variant=extract", "--architectures=arm64"])
        .args([&format!("--include={PACKAGES}"), "bookworm"])
        .arg(&archive)
        .run_aloud()?;
    fs::create_dir_all(&root)?;
    let unused = [
        "./dev/*",
        "./lib/modules",
        "./usr/lib/modules",
        "./usr/share/doc",
        "./usr/share/locale",
        "./usr/share/man",
    ];
    Command::new("tar")
        .args(unused.map(|path| format!("--exclude={path}")))
        .arg("-xf")
        .arg(&archive)
        .current_dir(&root)
        .run()?;
    fs::remove_file(archive)?;
    fs::write(receipt, PACKAGES)?;
    Ok(root)
}

/// Only its libraries are installed. Its package conflicts with any newer part of QEMU that the machine has.
fn qemu() -> Result<PathBuf> {
    let (name, package) = ("qemu-system-aarch64", "qemu-system-arm");
    let find = || Ok(which::which_in(name, Some(programs::search_path()?), ".")?);
    find().or_else(|_: anyhow::Error| {
        servers::unpack(name, package, &format!("usr/bin/{name}"))?;
        let needs = Command::new("apt-cache")
            .args(["depends", package])
            .read()?;
        let needs = needs
            .lines()
            .filter_map(|line| line.trim().strip_prefix("Depends: "));
        programs::install_packages(&Vec::from_iter(
            needs.filter(|name| name.starts_with("lib")),
        ))?;
        find()
    })
}

fn boot(root: &Path) -> Result<()> {
    let initramfs = tempfile::NamedTempFile::new_in(folder()?)?;
    Command::new("sh")
        .args([
            "-c",
            "find . | cpio --quiet --create --format=newc --owner=0:0",
        ])
        .current_dir(root)
        .stdout(File::create(&initramfs)?)
        .run()?;
    let mut files = fs::read_dir(root.join("boot"))?.flatten();
    let kernel = files.find(|file| file.file_name().to_string_lossy().starts_with("vmlinuz"));
    let mut qemu = Command::new(qemu()?)
        .args("-machine virt -cpu cortex-a72 -smp 2 -m 6G -nic none -display none -serial stdio -no-reboot".split(' '))
        .args(["-append", "quiet panic=-1 rdinit=/bin/bash -- /autocache/init.sh"])
        .arg("-kernel")
        .arg(kernel.context("Debian's packages hold no kernel")?.path())
        .arg("-initrd")
        .arg(initramfs.path())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut has_passed = false;
    for line in BufReader::new(qemu.stdout.take().context("QEMU has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        has_passed |= line == PASSED;
        eprintln!("{line}");
    }
    ensure!(
        qemu.wait()?.success() && has_passed,
        "the tests failed on AArch64"
    );
    Ok(())
}
