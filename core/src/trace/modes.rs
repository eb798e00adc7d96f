//! Keeps the umask, and the modes of inputs, out of the keys and records of links and Rust steps.
//!
//! A toolchain reads a file whatever its mode, and gives a new one 0666 or 0777 less the umask. So such a record is written as if
//! the umask were 022. Under another, the usual modes and that umask's change places, on the way into a record and out of it.

use crate::base::pattern::matches;
use crate::base::{Access, Condition, Digest, Files, Path};
use crate::record::{
    Made, Observation, OutputTree, Part, Record, State, StepKind, TracedState, label,
};

pub(crate) const USUAL_UMASK: u32 = 0o022;
/// What a program asks for when it makes a file, and when it makes a folder or a program.
const FULL_MODES: [u32; 2] = [0o666, 0o777];

/// The part that the key of a step of this `kind` has for the umask, if it has one.
pub(crate) fn umask_part(kind: StepKind, umask: u32) -> Option<Part> {
    (!kind.is_of_toolchain() || !is_harmless_umask(umask)).then(|| Part::umask(umask))
}

/// Whether a toolchain works under it as under any other. Without the owner's bits, a tool may fail to open its own scratch files.
pub(crate) fn is_harmless_umask(umask: u32) -> bool {
    umask & 0o700 == 0
}

/// What a record observes of a umask.
pub fn digest_of_umask(umask: u32) -> Digest {
    Digest::of(umask.to_le_bytes())
}

fn swapped(mode: u32, umask: u32) -> u32 {
    let mut pairs = (FULL_MODES.iter()).map(|full| [full & !umask, full & !USUAL_UMASK]);
    match pairs.find(|pair| pair.contains(&(mode & 0o777))) {
        Some([real, usual]) => mode ^ real ^ usual,
        None => mode,
    }
}

fn swap(observations: &mut [Observation], trees: &mut [OutputTree], umask: u32) {
    let observed = observations.iter_mut().map(|seen| &mut seen.state);
    let made = trees.iter_mut().flat_map(|tree| &mut tree.outputs);
    let modes =
        (observed.filter_map(State::mode_mut)).chain(made.filter_map(|one| one.made.mode_mut()));
    modes.for_each(|mode| *mode = swapped(*mode, umask));
}

fn is_for_any_umask(record: &Record) -> bool {
    StepKind::of(&record.step).is_some_and(StepKind::is_of_toolchain)
        && record.step.part(label::UMASK).is_none()
}

/// Gives a stored record the modes that it would have if it had been made here.
pub(crate) fn localize_modes(record: &mut Record, files: &dyn Files) {
    if let Some(umask) = files.umask().filter(|&umask| umask != USUAL_UMASK)
        && is_for_any_umask(record)
    {
        swap(&mut record.observations, &mut record.trees, umask);
    }
}

/// How one run of a toolchain's step treated modes.
#[derive(Debug, Clone, Copy)]
pub struct ModeUse {
    umask: u32,
    /// No program in it can have chosen a mode, or learned one.
    is_plain: bool,
}

impl ModeUse {
    pub(crate) fn new(umask: u32, is_plain: bool) -> Self {
        Self { umask, is_plain }
    }

    /// Rewrites what the run did, for the store. If it may depend on modes, it goes on observing them, and the umask.
    pub fn generalize(self, observations: &mut Vec<Observation>, trees: &mut [OutputTree]) {
        let umask = self.umask;
        if umask_part(StepKind::Link, umask).is_some() {
            return;
        }
        let is_usual = |mode: u32| FULL_MODES.iter().any(|full| mode & 0o777 == full & !umask);
        let outputs = trees.iter().flat_map(|tree| &tree.outputs);
        let mut modes = outputs.map(|output| &output.made).filter_map(Made::mode);
        // An archive that holds its members' times holds their modes too.
        let mut states = observations.iter().map(|seen| &seen.state);
        let has_times = states.any(|state| {
            matches!(
                state,
                State::Traced(TracedState::Modified(_) | TracedState::ModifiedBetween(..))
            )
        });
        if self.is_plain && !has_times && modes.all(is_usual) {
            let is_output = |path: &Path| trees.iter().any(|tree| path.is_within(&tree.named));
            forget_modes(observations, is_output);
        } else {
            observations.push(Observation::of(Condition::Umask, digest_of_umask(umask)));
        }
        swap(observations, trees, umask);
    }
}

/// Keeps of each input only its bytes, and for a program that it can be run.
fn forget_modes(observations: &mut Vec<Observation>, is_output: impl Fn(&Path) -> bool) {
    for Observation { path, state } in std::mem::take(observations) {
        let mut keep = |state| observations.push(Observation::new(path.clone(), state));
        match state {
            State::File { digest, mode } if !is_output(&path) => {
                keep(State::bytes(digest));
                if mode & 0o100 != 0 && !matches(b"*.so{,.*}", path.name()) {
                    keep(State::Traced(TracedState::Access(Access::Execute, true)));
                }
            }
            State::Mode(_) if !is_output(&path) => {}
            state => keep(state),
        }
    }
    observations.dedup();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swapping_twice_changes_no_mode() {
        for (umask, mode) in (0..0o100).flat_map(|umask| (0..0o3000).map(move |mode| (umask, mode)))
        {
            assert_eq!(swapped(swapped(mode, umask), umask), mode);
        }
        assert_eq!(
            [0o664, 0o2775, 0o600].map(|mode| swapped(mode, 0o002)),
            [0o644, 0o2755, 0o600]
        );
    }
}
