//! Runs a command that declares its inputs, and makes its record from what is at its outputs.

use std::time::Instant;

use autocache_core::outputs;
use autocache_core::reason::Reason;
use autocache_core::survey::Survey;

use super::{CommandStep, Input};
use crate::step::{Attempt, Ran};

impl CommandStep<'_> {
    pub(super) fn execute(
        &self,
        attempt: &Attempt,
        input: Input,
        baseline: &[Survey],
        stood_still: &dyn Fn() -> Result<(), Reason>,
    ) -> Ran {
        let (mut capture, streams) = (self.capture(), attempt.situation.streams);
        let started = Instant::now();
        let print = &mut |stream, bytes: &[u8]| capture.print(stream, bytes);
        let (exit, stdin) = self.launch.supervise(&self.reporter, streams, input, print);
        let duration = started.elapsed();
        let result = stdin.and_then(|stdin| {
            let trees = outputs::settle(&self.disk, &self.declared, baseline, self.umask)?;
            let draft = capture.draft(attempt, trees, stdin, duration)?;
            stood_still().map(|()| draft)
        });
        Ran { exit, result }
    }
}
