//! Arguments, variables, clocks and random numbers.

use std::future::poll_fn;
use std::task::Poll;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::bindings::cli::environment;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::Host;
use crate::sandbox::Shared;
use crate::sandbox::clock::{SECOND, TICK};

const MAX_RANDOM: u64 = 64 << 20;

impl environment::Host for Host {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        Ok(self.system.lock().variables.clone())
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok(self.system.lock().arguments.clone())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(Some("/".into()))
    }
}

pub(super) fn datetime(nanoseconds: u64) -> wall_clock::Datetime {
    wall_clock::Datetime {
        seconds: nanoseconds / SECOND,
        nanoseconds: (nanoseconds % SECOND) as u32,
    }
}

impl wall_clock::Host for Host {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(self.system.lock().clock.wall()))
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(datetime(TICK))
    }
}

impl monotonic_clock::Host for Host {
    fn now(&mut self) -> Result<u64> {
        Ok(self.system.lock().clock.monotonic())
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(TICK)
    }

    fn subscribe_instant(&mut self, due: u64) -> Result<Resource<DynPollable>> {
        let system = self.system.clone();
        let timer = self.api.table.push(Timer { system, due })?;
        subscribe(&mut self.api.table, timer)
    }

    fn subscribe_duration(&mut self, duration: u64) -> Result<Resource<DynPollable>> {
        let now = self.system.lock().clock.monotonic();
        self.subscribe_instant(now.saturating_add(duration))
    }
}

struct Timer {
    system: Shared,
    due: u64,
}

#[async_trait]
impl Pollable for Timer {
    /// A first round of polling only sets alarms. If there is a second, nothing that the guest
    /// waits for was ready, so the clock jumps to the earliest alarm.
    async fn ready(&mut self) {
        let mut alarm_round = None;
        poll_fn(|context| {
            let clock = &mut self.system.lock().clock;
            if let Some(round) = alarm_round {
                clock.sleep_until_alarm(round);
            }
            if clock.monotonic() >= self.due {
                return Poll::Ready(());
            }
            alarm_round = Some(clock.set_alarm(self.due));
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}

impl random::Host for Host {
    fn get_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        ensure!(
            len <= MAX_RANDOM,
            "it asked for more than {MAX_RANDOM} random bytes at once"
        );
        let mut bytes = vec![0; len as usize];
        self.system.lock().random.fill(&mut bytes);
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.system.lock().random.number())
    }
}

impl insecure::Host for Host {
    fn get_insecure_random_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        random::Host::get_random_bytes(self, len)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for Host {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        let random = &mut self.system.lock().random;
        Ok((random.number(), random.number()))
    }
}
