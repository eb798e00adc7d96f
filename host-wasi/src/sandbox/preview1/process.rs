//! Arguments, variables, clocks, random numbers and waiting.

use super::Call;
use super::memory::Memory;
use crate::sandbox::clock::{EPOCH, TICK};
use crate::sandbox::fault::{Errno, Outcome};

const WALL_CLOCK: u32 = 0;
/// Clocks 1 to 3 (monotonic, process CPU time and thread CPU time) are all the same clock here.
const LAST_CLOCK: u32 = 3;

const CLOCK_EVENT: u8 = 0;
/// Events 1 and 2 say that a descriptor is ready to be read or written.
const LAST_EVENT: u8 = 2;
const ABSOLUTE_TIME: u64 = 1;
const MAX_SUBSCRIPTIONS: u32 = 1 << 16;

impl Call<'_> {
    pub fn args_get(&mut self, list: u32, text: u32) -> Outcome<()> {
        put_strings(&mut self.memory, &self.system.arguments, list, text)
    }

    pub fn args_sizes_get(&mut self, count: u32, size: u32) -> Outcome<()> {
        put_sizes(&mut self.memory, &self.system.arguments, count, size)
    }

    pub fn environ_get(&mut self, list: u32, text: u32) -> Outcome<()> {
        let variables = self.variables();
        put_strings(&mut self.memory, &variables, list, text)
    }

    pub fn environ_sizes_get(&mut self, count: u32, size: u32) -> Outcome<()> {
        let variables = self.variables();
        put_sizes(&mut self.memory, &variables, count, size)
    }

    fn variables(&self) -> Vec<String> {
        self.system
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    pub fn clock_res_get(&mut self, clock: u32, result: u32) -> Outcome<()> {
        if clock > LAST_CLOCK {
            return Err(Errno::Invalid.into());
        }
        Ok(self.memory.put_words(result, &[TICK])?)
    }

    pub fn time(&mut self, clock: u32, result: u32) -> Outcome<()> {
        let now = match clock {
            WALL_CLOCK => self.system.clock.wall(),
            1..=LAST_CLOCK => self.system.clock.monotonic(),
            _ => return Err(Errno::Invalid.into()),
        };
        Ok(self.memory.put_words(result, &[now])?)
    }

    pub fn random_get(&mut self, buffer: u32, len: u32) -> Outcome<()> {
        self.system.random.fill(self.memory.bytes_mut(buffer, len)?);
        Ok(())
    }

    /// A descriptor is always ready. If no subscription is for a descriptor, the clock jumps to the
    /// earliest deadline.
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32) -> Outcome<usize> {
        if count > MAX_SUBSCRIPTIONS {
            return Err(Errno::Invalid.into());
        }
        let subscriptions = self.memory.words::<6>(subscriptions, count)?;
        let is_unknown = |&[_, kind, clock, ..]: &[u64; 6]| match kind as u8 {
            CLOCK_EVENT => clock as u32 > LAST_CLOCK,
            kind => kind > LAST_EVENT,
        };
        if subscriptions.iter().any(is_unknown) {
            return Err(Errno::Invalid.into());
        }
        let now = self.system.clock.monotonic();
        let due = |&[_, kind, clock, timeout, _, flags]: &[u64; 6]| match kind as u8 {
            CLOCK_EVENT if flags & ABSOLUTE_TIME == 0 => now.saturating_add(timeout),
            CLOCK_EVENT if clock as u32 == WALL_CLOCK => timeout.saturating_sub(EPOCH),
            CLOCK_EVENT => timeout,
            _ => now,
        };
        let wake = subscriptions
            .iter()
            .map(due)
            .min()
            .ok_or(Errno::Invalid)?
            .max(now);
        self.system.clock.sleep_until(wake);
        let mut words = Vec::new();
        for &[userdata, kind, fd, ..] in subscriptions.iter().filter(|one| due(one) <= wake) {
            let kind = kind as u8;
            let (errno, bytes) = match self.descriptors.get(fd as u32) {
                _ if kind == CLOCK_EVENT => (0, 0),
                Ok(_) => (0, 1),
                Err(errno) => (errno as u64, 0),
            };
            words.extend([userdata, errno | u64::from(kind) << 16, bytes, 0]);
        }
        self.memory.put_words(events, &words)?;
        Ok(words.len() / 4)
    }
}

fn put_sizes(memory: &mut Memory<'_>, strings: &[String], count: u32, size: u32) -> Outcome<()> {
    memory.put_size(count, strings.len())?;
    Ok(memory.put_size(size, strings.iter().map(|string| string.len() + 1).sum())?)
}

fn put_strings(memory: &mut Memory<'_>, strings: &[String], list: u32, text: u32) -> Outcome<()> {
    let (mut addresses, mut bytes) = (Vec::new(), Vec::new());
    for string in strings {
        addresses.extend(text.wrapping_add(bytes.len() as u32).to_le_bytes());
        bytes.extend(string.bytes().chain([0]));
    }
    memory.put(text, &bytes)?;
    Ok(memory.put(list, &addresses)?)
}
