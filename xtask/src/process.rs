//! Running a command to its end, with an error that names it when it fails.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Runs with our own standard streams.
    fn run(&mut self) -> Result<()>;

    /// Like [`Run::run`], but says what it starts and keeps our standard output clear.
    fn run_aloud(&mut self) -> Result<()>;

    /// Runs with an empty standard input and returns what it printed to standard output.
    /// Standard error shows only in a failure, unless the caller has redirected it.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self
            .status()
            .with_context(|| format!("cannot start `{}`", describe(self)))?;
        ensure!(status.success(), "`{}` failed ({status})", describe(self));
        Ok(())
    }

    fn run_aloud(&mut self) -> Result<()> {
        eprintln!("xtask: {}", describe(self));
        self.stdout(std::io::stderr()).run()
    }

    fn read(&mut self) -> Result<String> {
        let output = self
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot start `{}`", describe(self)))?;
        ensure!(
            output.status.success(),
            "`{}` failed ({})\n{}",
            describe(self),
            output.status,
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// A command as an error names it: its program's file name, and its arguments.
pub fn describe(command: &Command) -> String {
    let program = std::path::Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}
