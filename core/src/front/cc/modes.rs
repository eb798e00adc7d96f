//! Keeps the umask and the sources' modes out of a compile's key and record.
//!
//! A compiler reads a source whatever its mode, and gives a new file the mode 0666 less the umask. So a record is written
//! as if the umask were 022. Under another umask, 0644 and the mode of a new file change places, in a record and back out of it.

use super::context::Invocation;
use super::driver::Driver;
use super::placeholders::is_placeholder;
use crate::base::{ContentHash, Path};
use crate::record::{Made, Observation, Output, Record, RestorePlan, State};
use crate::trace::{USUAL_UMASK, is_harmless_umask};

const USUAL_MODE: u32 = 0o644;

impl Invocation<'_> {
    /// The umask that the key has.
    pub(super) fn keyed_umask(&self) -> u32 {
        let is_known = self.compiler.driver == Driver::Known && !self.compile.writes_side_files();
        match is_known && is_harmless_umask(self.umask) {
            true => USUAL_UMASK,
            false => self.umask,
        }
    }

    /// The source as the key has it, and its hash.
    pub fn keyed_source(&self, scanned: Vec<Observation>) -> (ContentHash, Vec<Observation>) {
        match self.compiler.driver {
            Driver::Known => without_modes(scanned),
            Driver::Opaque => (ContentHash::of_inputs(&scanned), scanned),
        }
    }

    fn swapped(&self, mode: u32) -> u32 {
        let [real, keyed] = [self.umask, self.keyed_umask()].map(|umask| 0o666 & !umask);
        match mode {
            _ if mode == real => keyed,
            _ if mode == keyed => real,
            _ => mode,
        }
    }

    pub(super) fn is_output(&self, path: &Path) -> bool {
        is_placeholder(path)
            || (self.compile.outputs()).any(|output| self.location.locate(output) == *path)
    }

    /// How a record writes `mode`, which the file at `path` has.
    pub fn recorded_mode(&self, path: &Path, mode: u32) -> u32 {
        match self.umask != USUAL_UMASK && self.is_output(path) {
            true => self.swapped(mode),
            false => mode,
        }
    }

    /// Turns the outputs' real modes into recorded ones, or the reverse.
    pub fn swap_modes(&self, record: &mut Record, plans: &mut [RestorePlan]) {
        let trees = record.trees.iter_mut().map(|tree| &mut tree.outputs);
        for Output { made, .. } in trees
            .chain(plans.iter_mut().map(|plan| &mut plan.outputs))
            .flatten()
        {
            if let Made::File { mode, .. } = made {
                *mode = self.swapped(*mode);
            }
        }
        for artifact in &mut record.artifacts {
            artifact.mode = self.swapped(artifact.mode);
        }
        for Observation { path, state } in &mut record.observations {
            if let Some(mode) = state.mode_mut() {
                *mode = self.recorded_mode(path, *mode);
            }
        }
    }
}

/// Sources as a key has them, whatever their modes are, and their hash.
pub fn without_modes(mut scanned: Vec<Observation>) -> (ContentHash, Vec<Observation>) {
    for one in &mut scanned {
        if let State::File { mode, .. } = &mut one.state {
            *mode = USUAL_MODE;
        }
    }
    (ContentHash::of_inputs(&scanned), scanned)
}

/// Keeps only the bytes of each file that `is_text`.
pub(super) fn forget_modes(observations: &mut [Observation], is_text: impl Fn(&Path) -> bool) {
    for Observation { path, state } in observations {
        if let State::File { digest, .. } = *state
            && is_text(path)
        {
            *state = State::bytes(digest);
        }
    }
}
