//! Inputs of which a step uses only a part: a file with an installer's bookkeeping, and `compile_commands.json` for a linter.

use super::markers::Markers;
use super::relocation::ReadStart;
use super::variables::LARGEST_CODE;
use crate::base::{Digest, Location, Path};
use crate::record::{Made, Observation, OutputTree, State, TracedState};
use crate::trace::{Accesses, Effects};

/// The inputs of which only a part can have counted, by their absolute paths.
pub fn with_idle_parts(accesses: &Accesses, markers: &Markers) -> Vec<Path> {
    let inputs = accesses.inputs().filter(|path| markers.has_idle_part(path));
    inputs
        .filter(|path| !accesses.is_read_as_data(path))
        .cloned()
        .collect()
}

/// Observes those `files` without those parts, unless one was copied to an output.
pub fn drop_idle_parts(
    Effects {
        observations,
        trees,
    }: &mut Effects,
    files: &[Path],
    (markers, location): (&Markers, &Location),
    read: ReadStart,
) {
    for Observation { path, state } in observations
        .iter_mut()
        .filter(|it| markers.has_idle_part(&it.path))
    {
        let State::File { digest, mode } = *state else {
            continue;
        };
        let mut outputs = trees.iter().flat_map(OutputTree::paths);
        let is_copied = outputs
            .any(|(_, made)| matches!(made, Made::File { blob, .. } if blob.digest == digest));
        let bytes = (files.contains(&location.absolute(path)) && !is_copied)
            .then(|| read(path, LARGEST_CODE));
        let bytes = bytes.flatten().filter(|bytes| Digest::of(bytes) == digest);
        if let Some(digest) = bytes.and_then(|bytes| markers.digest_of_input(path, &bytes)) {
            *state = State::Traced(TracedState::Marked { digest, mode });
        }
    }
}
