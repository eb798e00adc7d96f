//! Timing that a machine's drift cannot tilt: the sides take turns, and the median counts.

use std::ops::AddAssign;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::process::{Run, describe};

/// Files younger than this get no fence from AutoCache, and are read on every run.
pub const FENCE_AGE: Duration = Duration::from_millis(200);

/// The same for the peers. ccache's inode cache passes over files younger than two seconds, and
/// git reads again those that are from the same second as its index.
pub const PEER_AGE: Duration = Duration::from_millis(2100);

#[derive(Clone, Copy)]
pub struct Rounds {
    pub warm_up: u64,
    pub timed: u64,
}

impl Rounds {
    /// How often each side runs.
    pub const fn total(self) -> u64 {
        self.warm_up + self.timed
    }
}

/// One turn of one side: it prepares, then returns how long the work itself took.
pub type Side<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// Runs the sides in turn (A, B, A, B) and returns the median of each one's timed rounds.
pub fn interleave<const N: usize>(rounds: Rounds, mut sides: [Side; N]) -> Result<[Duration; N]> {
    let mut samples = [const { Vec::new() }; N];
    for round in 0..rounds.total() {
        for (side, samples) in sides.iter_mut().zip(&mut samples) {
            let time = side()?;
            if round >= rounds.warm_up {
                samples.push(time);
            }
        }
    }
    Ok(samples.map(median))
}

pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2
}

/// The wall time of a whole process that must succeed, with its output going into pipes.
pub fn time(command: &mut Command) -> Result<Duration> {
    Ok(time_and_read(command)?.0)
}

/// Like [`time`], for a process that has to make `output` anew.
pub fn time_making(output: &Path, command: &mut Command) -> Result<Duration> {
    discard(output)?;
    let time = time(command)?;
    ensure!(output.exists(), "{} was not made", output.display());
    Ok(time)
}

/// Like [`time`], with what the process printed.
pub fn time_and_read(command: &mut Command) -> Result<(Duration, String)> {
    let start = Instant::now();
    let printed = command.read()?;
    Ok((start.elapsed(), printed))
}

/// What one or more processes took, each with all the processes that it waited for.
#[derive(Default)]
pub struct Usage {
    pub wall: Duration,
    pub processor: Duration,
    /// Their standard output.
    pub printed: String,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.wall += other.wall;
        self.processor += other.processor;
        self.printed += &other.printed;
    }
}

/// Like [`time`], with the processor time too.
pub fn usage(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let mut child = (command.stdin(Stdio::null()).stdout(Stdio::piped()))
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start `{}`", describe(command)))?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let complaints = thread::spawn(|| read_all(stderr));
    let printed = read_all(stdout)?;
    let used = child.wait4()?;
    let wall = start.elapsed();
    let complaints = complaints.join().expect("reading does not panic")?;
    ensure!(
        used.status.success(),
        "`{}` failed ({})\n{complaints}",
        describe(command),
        used.status
    );
    Ok(Usage {
        wall,
        processor: used.rusage.utime + used.rusage.stime,
        printed,
    })
}

fn read_all(pipe: Option<impl io::Read>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes)?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Waits until the files made so far are on disk, so that writing them back disturbs no
/// measurement, and at least `age` old.
pub fn settle(age: Duration) -> Result<()> {
    let start = Instant::now();
    Command::new("sync").run()?;
    thread::sleep(age.saturating_sub(start.elapsed()));
    Ok(())
}

/// Removes the file or folder that an earlier turn made, if there was one.
pub fn discard(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_take_turns_and_the_warm_up_does_not_count() -> Result<()> {
        let turns = std::cell::RefCell::new([900, 900, 1, 30, 50, 10, 2, 20].into_iter());
        let side = || Ok(Duration::from_secs(turns.borrow_mut().next().unwrap()));
        let rounds = Rounds {
            warm_up: 1,
            timed: 3,
        };
        let medians = interleave(rounds, [&mut { side }, &mut { side }])?;
        assert_eq!(medians, [2, 20].map(Duration::from_secs));
        Ok(())
    }
}
