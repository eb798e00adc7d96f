//! The lock across machines: an object that says a machine is running a key's step.
//!
//! Its holder keeps rewriting it. A lease that a waiter sees unchanged for a while is abandoned, so no two clocks are ever
//! compared. The lease only saves work: whatever goes wrong with it, the step runs.

use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use autocache::Key;
use autocache::internal::{Direction, Missed, Reply, SLOW_STEP, StateFile, Turn, receive};
use autocache_core::remote::lease_name;

use crate::backend::Expected;
use crate::objects::Session;
use crate::{Result, reply};

/// Some services allow only one write a second to an object.
const RENEW_EVERY: Duration = Duration::from_secs(2);
const ABANDONED_AFTER: Duration = Duration::from_secs(8);
const LOOK_EVERY: Duration = Duration::from_millis(250);
const OUTBOX_EVERY: Duration = Duration::from_millis(20);
const MAX_LENGTH: u64 = 1024;
const HELD: &str = "held";
const FREE: &str = "free";

#[derive(PartialEq, Eq)]
struct Seen {
    /// Empty if there is no lease, or a damaged one.
    text: String,
    /// The condition for replacing it.
    expected: Expected,
}

impl Seen {
    fn is_held(&self) -> bool {
        self.text.starts_with(HELD)
    }
}

struct Lease<'a> {
    session: &'a Session<'a>,
    key: Key,
    holder: u64,
    /// It has the step's one message, and closes when the step has been stored or has died.
    step: Receiver<Missed>,
}

/// Tells a step that missed when to run, and holds the lease while it does. It waits for other machines for at most `patience`.
pub fn serve(session: &Session, key: Key, patience: Duration) -> Result<()> {
    let (messages, step) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        while let Ok(message) = receive(&mut io::stdin().lock()) {
            let _ = messages.send(message);
        }
    })?;
    let lease = Lease {
        session,
        key,
        holder: fastrand::u64(..),
        step,
    };
    // The step is looking its key up meanwhile, so this costs it no round trip.
    let seen = lease.read()?;
    let Ok(Missed { is_slow }) = lease.step.recv() else {
        return Ok(());
    };
    let (turn, is_ours) = match seen.is_held() || is_slow {
        true => lease.await_turn(seen, patience)?,
        false => (Turn::AtOnce, false),
    };
    reply(&Reply::Turn(turn));
    if is_ours || lease.take_once_slow()? {
        lease.keep(patience)?;
    }
    Ok(())
}

impl Lease<'_> {
    fn read(&self) -> Result<Seen> {
        let (name, cipher, mut text) = (lease_name(self.key), self.session.cipher(), String::new());
        let Some(object) = self.session.backend.get(&cipher.name(&name), MAX_LENGTH)? else {
            let expected = Expected::Nothing;
            return Ok(Seen { text, expected });
        };
        let _ = cipher.decrypt(&name, object.body).read_to_string(&mut text);
        let expected = object.version.map_or(Expected::Anything, Expected::Version);
        Ok(Seen { text, expected })
    }

    /// Returns false if another machine has replaced what was `seen`, or this one may not write.
    fn replace(&self, seen: &Seen, state: &str) -> Result<bool> {
        if self.session.state.remote.read_only || self.session.missing_key()?.is_some() {
            return Ok(false);
        }
        let (name, cipher, mut bytes) = (lease_name(self.key), self.session.cipher(), Vec::new());
        let text = format!("{state} {:016x} {:016x}", self.holder, fastrand::u64(..));
        cipher.encrypt(&name, text.as_bytes(), &mut bytes)?;
        (self.session.backend).put_if(&cipher.name(&name), &bytes, &seen.expected)
    }

    /// Waits for at most `time`, and returns whether the step ended.
    fn step_ends_within(&self, time: Duration) -> bool {
        matches!(
            self.step.recv_timeout(time),
            Err(RecvTimeoutError::Disconnected)
        )
    }

    /// Waits until the step may run. Returns its turn, and whether the lease is now ours.
    fn await_turn(&self, mut seen: Seen, patience: Duration) -> Result<(Turn, bool)> {
        let (started, mut changed, mut turn) = (Instant::now(), Instant::now(), Turn::AtOnce);
        loop {
            let may_take = !seen.is_held() || changed.elapsed() > ABANDONED_AFTER;
            if may_take && self.replace(&seen, HELD)? {
                return Ok((turn, true));
            }
            if !may_take && (started.elapsed() >= patience || self.step_ends_within(LOOK_EVERY)) {
                return Ok((turn, false));
            }
            let now = self.read()?;
            if now == seen && may_take {
                // Nobody was quicker, so this server will not let us write.
                return Ok((turn, false));
            }
            turn = Turn::AfterAnother;
            if !now.is_held() || now.text.contains(&self.mark()) {
                return Ok((turn, now.is_held()));
            }
            if now != seen {
                (seen, changed) = (now, Instant::now());
            }
        }
    }

    /// How the lease starts while it is ours.
    fn mark(&self) -> String {
        format!("{HELD} {:016x}", self.holder)
    }

    /// Takes a free lease if the step is still running after [`SLOW_STEP`].
    fn take_once_slow(&self) -> Result<bool> {
        if self.session.state.remote.read_only || self.step_ends_within(SLOW_STEP) {
            return Ok(false);
        }
        let seen = self.read()?;
        Ok(!seen.is_held() && self.replace(&seen, HELD)?)
    }

    /// Holds the lease until the step has ended and its result is on the remote, which may take `patience` more.
    fn keep(&self, patience: Duration) -> Result<()> {
        let rewrite = |state| {
            let seen = self.read()?;
            Ok::<_, crate::Fault>(
                seen.text.starts_with(&self.mark()) && self.replace(&seen, state)?,
            )
        };
        // After a failed renewal the next may succeed, in time to keep the lease.
        while !self.step_ends_within(RENEW_EVERY) {
            if matches!(rewrite(HELD), Ok(false)) {
                return Ok(());
            }
        }
        let (ended, mut renewed) = (Instant::now(), Instant::now());
        while self.is_being_sent()? && ended.elapsed() < patience {
            std::thread::sleep(OUTBOX_EVERY);
            if renewed.elapsed() > RENEW_EVERY {
                renewed = Instant::now();
                rewrite(HELD)?;
            }
        }
        rewrite(FREE).map(drop)
    }

    fn is_being_sent(&self) -> Result<bool> {
        let state = &self.session.state;
        let is_paused = |direction| state.recent(StateFile::Paused(direction)).is_some();
        Ok(
            !(is_paused(Direction::Upload) || is_paused(Direction::Fetch))
                && state.outbox()?.iter().any(|(key, _)| *key == self.key),
        )
    }
}
