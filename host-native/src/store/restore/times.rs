//! Gives restored outputs their modification times.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use autocache_core::record::Time;
use cap_fs_ext::{DirExt, SystemTimeSpec};

use super::Anchor;

/// Longer than a tick of the clock that stamps files.
const LONGEST_TICK: Duration = Duration::from_millis(20);
/// The step between two ranks. Windows keeps nothing finer.
const RANK: Duration = Duration::from_nanos(100);

/// An output whose time is not simply that of its writing.
pub struct Timed {
    pub anchor: Arc<Anchor>,
    pub path: PathBuf,
    pub time: Time,
    pub is_folder: bool,
}

impl Timed {
    pub fn modified(&self) -> io::Result<SystemTime> {
        self.anchor.at(&self.path, |folder, name| {
            Ok(folder.symlink_metadata(name)?.modified()?.into_std())
        })
    }

    /// With `None`, the file system takes the time from its own clock.
    pub fn set_modified(&self, time: Option<SystemTime>) -> io::Result<()> {
        let time = time.map_or(SystemTimeSpec::SymbolicNow, |time| {
            SystemTimeSpec::Absolute(cap_std::time::SystemTime::from_std(time))
        });
        self.anchor.at(&self.path, |folder, name| {
            folder.set_symlink_times(name, None, Some(time))
        })
    }
}

/// Ranked times count up from that of the first file that the restore wrote. So none is older than an input.
pub fn stamp(outputs: &[Timed]) -> io::Result<()> {
    let ranked = outputs
        .iter()
        .filter(|output| matches!(output.time, Time::Rank(_)));
    let first = ranked.clone().min_by_key(|output| output.is_folder);
    if let Some(folder) = first.filter(|first| first.is_folder) {
        folder.set_modified(None)?;
    }
    let base = first.map(Timed::modified).transpose()?;
    let wanted = |output: &Timed| match output.time {
        Time::Rank(rank) => base.map(|base| base + RANK * rank),
        Time::Set(nanos @ 0..) => {
            UNIX_EPOCH.checked_add(Duration::from_nanos(nanos.unsigned_abs()))
        }
        Time::Set(nanos) => UNIX_EPOCH.checked_sub(Duration::from_nanos(nanos.unsigned_abs())),
        Time::Now | Time::Kept => None,
    };
    if let Some((first, latest)) = first.zip(ranked.filter_map(wanted).max()) {
        wait_for_clock(first, latest)?;
    }
    for output in outputs {
        if let Some(time) = wanted(output) {
            output.set_modified(Some(time))?;
        }
    }
    Ok(())
}

/// Waits until the file system's clock has reached `time`, so that what the next step writes is not older than these outputs.
fn wait_for_clock(probe: &Timed, time: SystemTime) -> io::Result<()> {
    let started = Instant::now();
    for attempt in 0.. {
        if probe.modified()? >= time || started.elapsed() > LONGEST_TICK {
            break;
        }
        if attempt > 0 {
            std::thread::sleep(Duration::from_micros(200));
        }
        probe.set_modified(None)?;
    }
    Ok(())
}
