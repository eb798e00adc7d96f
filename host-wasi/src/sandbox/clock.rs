//! A clock and random numbers that are the same in every run.

pub(super) const SECOND: u64 = 1_000_000_000;

/// The start of 1980 in nanoseconds since the Unix epoch: the earliest time of a file, and where the wall
/// clock starts. Zip archives can hold nothing earlier, and some tools take zero for "no time".
pub(super) const EPOCH: u64 = 315_532_800 * SECOND;

/// How far each reading advances the clock, so that a guest that polls the clock in a loop makes progress.
pub(super) const TICK: u64 = 1_000;

/// A clock that moves only when the guest reads it or sleeps. Sleeping takes no real time.
#[derive(Default)]
pub(super) struct Clock {
    elapsed: u64,
    /// The earliest deadline that a timer has set in this round of polling.
    alarm: Option<u64>,
    round: u64,
}

impl Clock {
    pub fn monotonic(&mut self) -> u64 {
        self.elapsed = self.elapsed.saturating_add(TICK);
        self.elapsed
    }

    pub fn wall(&mut self) -> u64 {
        EPOCH.saturating_add(self.monotonic())
    }

    pub fn sleep_until(&mut self, monotonic: u64) {
        self.elapsed = self.elapsed.max(monotonic);
    }

    /// Returns the round that the alarm belongs to.
    pub fn set_alarm(&mut self, monotonic: u64) -> u64 {
        self.alarm = Some(self.alarm.map_or(monotonic, |other| other.min(monotonic)));
        self.round
    }

    /// Advances the clock to the earliest alarm of `round` and ends that round, unless another timer already has.
    pub fn sleep_until_alarm(&mut self, round: u64) {
        if let Some(alarm) = self.alarm.take_if(|_| round == self.round) {
            self.sleep_until(alarm);
            self.round += 1;
        }
    }
}

/// One fixed, endless sequence of bytes.
pub(super) struct Random(blake3::OutputReader);

impl Default for Random {
    fn default() -> Self {
        Self(blake3::Hasher::new_derive_key("autocache 1 plugin random").finalize_xof())
    }
}

impl Random {
    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill(bytes);
    }

    pub fn number(&mut self) -> u64 {
        let mut bytes = [0; 8];
        self.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }
}
