//! Keeps the umask, and the modes of inputs, out of the keys and records of a build's steps.
//!
//! A toolchain reads a file whatever its mode, and gives a new one 0666 or 0777 less the umask. So such a record is written as if
//! the umask were 022. Under another, the usual modes and that umask's change places, on the way into a record and out of it.
//!
//! Any other tool does the same only between 022 and 002, since `chmod a+x` goes beyond a stricter umask, and only in the checkout.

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
    let is_shared = match kind {
        StepKind::Tool => [USUAL_UMASK, 0o002].contains(&umask),
        _ => kind.is_of_toolchain() && is_harmless_umask(umask),
    };
    (!is_shared).then(|| Part::umask(umask))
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

fn swap(kind: StepKind, observations: &mut [Observation], trees: &mut [OutputTree], umask: u32) {
    let observed = observations.iter_mut();
    let observed = observed.filter(|seen| kind.is_of_toolchain() || !seen.path.is_absolute());
    let observed = observed.filter_map(|seen| seen.state.mode_mut());
    let made = trees.iter_mut().flat_map(|tree| &mut tree.outputs);
    let modes = observed.chain(made.filter_map(|one| one.made.mode_mut()));
    modes.for_each(|mode| *mode = swapped(*mode, umask));
}

/// Gives a stored record the modes that it would have if it had been made here.
pub(crate) fn localize_modes(record: &mut Record, files: &dyn Files) {
    if let Some(umask) = files.umask().filter(|&umask| umask != USUAL_UMASK)
        && let Some(kind) = StepKind::of(&record.step)
        && umask_part(kind, umask).is_none()
        && record.step.part(label::UMASK).is_none()
    {
        swap(kind, &mut record.observations, &mut record.trees, umask);
    }
}

/// What a step's programs can have done with modes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Modes {
    Ignored,
    /// A copy may have got the mode of its original.
    Copied,
    Any,
}

/// How one run of a step treated modes.
#[derive(Debug, Clone, Copy)]
pub struct ModeUse {
    umask: u32,
    modes: Modes,
}

impl ModeUse {
    pub(crate) fn new(umask: u32, modes: Modes) -> Self {
        Self { umask, modes }
    }

    /// Rewrites what the run did, for the store. If it may depend on modes, it goes on observing them, and the umask.
    pub fn generalize(
        self,
        kind: StepKind,
        observations: &mut Vec<Observation>,
        trees: &mut [OutputTree],
    ) {
        let umask = self.umask;
        if umask_part(kind, umask).is_some() {
            return;
        }
        let is_usual = |mode: u32| FULL_MODES.iter().any(|full| mode & 0o777 == full & !umask);
        let outputs = || {
            trees
                .iter()
                .flat_map(|tree| &tree.outputs)
                .map(|it| &it.made)
        };
        // An archive that holds its members' times holds their modes too.
        let mut states = observations.iter().map(|seen| &seen.state);
        let has_times = kind.is_of_toolchain()
            && states.any(|state| {
                matches!(
                    state,
                    State::Traced(TracedState::Modified(_) | TracedState::ModifiedBetween(..))
                )
            });
        let is_copied = |seen: &Observation| {
            let is_copy = |made: &Made| matches!(made, Made::File { blob, .. } if Some(blob.digest) == seen.state.digest());
            self.modes == Modes::Copied && seen.state.digest().is_some() && outputs().any(is_copy)
        };
        let copies_from_outside = kind.is_of_toolchain()
            && (observations.iter()).any(|seen| seen.path.is_absolute() && is_copied(seen));
        if self.modes == Modes::Any
            || has_times
            || copies_from_outside
            || !outputs().filter_map(Made::mode).all(is_usual)
        {
            observations.push(Observation::of(Condition::Umask, digest_of_umask(umask)));
        } else if kind.is_of_toolchain() {
            let keeps_mode = |seen: &Observation| {
                let may_be_copied = matches!(seen.state, State::File { .. })
                    && !seen.path.is_absolute()
                    && !is_library(&seen.path);
                trees.iter().any(|tree| seen.path.is_within(&tree.named))
                    || (self.modes == Modes::Copied && may_be_copied)
            };
            forget_modes(observations, keeps_mode);
        }
        swap(kind, observations, trees, umask);
    }
}

fn is_library(path: &Path) -> bool {
    matches(b"*.so{,.*}", path.name())
}

/// Keeps of each input only its bytes, and for a program that it can be run.
fn forget_modes(observations: &mut Vec<Observation>, keeps_mode: impl Fn(&Observation) -> bool) {
    for seen in std::mem::take(observations) {
        let (is_kept, Observation { path, state }) = (keeps_mode(&seen), seen);
        let mut keep = |state| observations.push(Observation::new(path.clone(), state));
        match state {
            State::File { digest, mode } if !is_kept => {
                keep(State::bytes(digest));
                if mode & 0o100 != 0 && !is_library(&path) {
                    keep(State::Traced(TracedState::Access(Access::Execute, true)));
                }
            }
            State::Mode(_) if !is_kept => {}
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
