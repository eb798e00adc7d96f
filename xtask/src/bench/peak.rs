//! The peak resident memory of a command.
//!
//! The kernel's figure for a process is the highest of three: its own peak, its parent's at the
//! time it was started, and that of any child it waited for. The benchmark has grown by the time it
//! gets here, so a fresh copy of this program does the starting. To rule out the other two, measure
//! the child alone in the same way: a higher figure is then the command's own.

use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// The task that runs [`launch`]. It is not for people to call.
pub const TASK: &str = "launch-and-report-peak";

pub struct Peak {
    pub bytes: u64,
    pub stdout_bytes: u64,
}

/// Runs the program of `command` with its arguments, folder and environment.
pub fn measure(command: &Command) -> Result<Peak> {
    let report = tempfile::NamedTempFile::new()?;
    let mut launcher = Command::new(env::current_exe()?);
    launcher
        .arg(TASK)
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    if let Some(folder) = command.get_current_dir() {
        launcher.current_dir(folder);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => launcher.env(name, value),
            None => launcher.env_remove(name),
        };
    }

    let (mut stdout, writer) = io::pipe()?;
    let mut child = launcher.stdin(Stdio::null()).stdout(writer).spawn()?;
    // It holds our copy of the pipe's writing end.
    drop(launcher);
    let stdout_bytes = io::copy(&mut stdout, &mut io::sink());
    ensure!(child.wait()?.success(), "the measured command failed");
    Ok(Peak {
        bytes: fs::read_to_string(report)?.parse()?,
        stdout_bytes: stdout_bytes?,
    })
}

/// The peak of a command's own process, where a child's is higher. It is read every 200 microseconds, so it misses the last moment.
pub fn of_process_alone(command: &mut Command) -> Result<u64> {
    let (mut child, mut peak) = (command.stdin(Stdio::null()).spawn()?, 0);
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        });
        peak = kilobytes.map_or(peak, |kilobytes: u64| kilobytes * 1024);
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    ensure!(child.wait()?.success(), "the measured command failed");
    Ok(peak)
}

/// Runs a program and writes its peak, in bytes, to the file `report`.
pub fn launch(report: &str, program: &str, arguments: &[&str]) -> Result<()> {
    let used = Command::new(program)
        .args(arguments)
        .spawn()
        .with_context(|| format!("cannot start {program}"))?
        .wait4()?;
    ensure!(used.status.success(), "{program} failed ({})", used.status);
    Ok(fs::write(report, used.rusage.maxrss.to_string())?)
}
