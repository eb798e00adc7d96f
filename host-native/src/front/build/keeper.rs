//! The thread of a build's first process that looks after the build's log while the build runs.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use autocache_core::front::build::Context;
use autocache_core::report::Line;

use super::log_file;
use crate::platform::finder::Mailbox;
use crate::store::{Index, Store};
use crate::waiting;

/// How often the mailbox is emptied.
const PAUSE: Duration = Duration::from_millis(40);

pub(super) struct Keeper {
    /// Dropping it ends the thread.
    running: Sender<()>,
    thread: JoinHandle<()>,
}

impl Keeper {
    pub(super) fn start(
        store: Store,
        build: Context,
        mut mailbox: Option<Mailbox>,
    ) -> io::Result<Self> {
        let (running, ended) = mpsc::channel();
        let keep = move || {
            let (mut counted, mut is_running) = (0, true);
            while is_running {
                is_running = ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout);
                while let Some(text) = mailbox.as_mut().and_then(Mailbox::receive) {
                    match log_file::lines(&text).next() {
                        Some(Line::Waiting(message)) => waiting::announce(&message),
                        line => line.iter().for_each(|line| log_file::add(&build, line)),
                    }
                }
                let length = log_file::length(&build);
                if length > counted {
                    // Any trouble with that is met, and reported, by the next step.
                    let _ = Index(&store).maintain(store.grew(counted..length));
                    counted = length;
                }
            }
        };
        let thread = Builder::new().spawn(keep)?;
        Ok(Self { running, thread })
    }

    /// Returns once every line that was sent is in the log.
    pub(super) fn finish(self) {
        drop(self.running);
        // The panic hook has already shown any panic.
        let _ = self.thread.join();
    }
}
