//! The hardware that a table was measured on.

use std::process::Command;
use std::{env, fs, thread};

use crate::process::Run;

/// One line, which leaves out whatever this system does not tell.
pub fn describe() -> String {
    let cores = thread::available_parallelism().ok();
    let kibibytes = field("/proc/meminfo", "MemTotal")
        .and_then(|total| total.trim_end_matches(" kB").parse::<f64>().ok());
    let mut file_system = Command::new("findmnt");
    file_system
        .args(["--noheadings", "--output=FSTYPE", "--target"])
        .arg(env::temp_dir());
    let facts = [
        field("/proc/cpuinfo", "model name"),
        cores.map(|cores| format!("{cores} cores")),
        kibibytes.map(|total| format!("{:.0} GiB", total / 1024.0 / 1024.0)),
        Command::new("uname").arg("-srm").read().ok(),
        file_system.read().ok(),
    ];
    let facts: Vec<_> = facts.iter().flatten().map(|fact| fact.trim()).collect();
    facts.join(", ")
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let line = text.lines().find(|line| line.starts_with(name))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}
