//! A compile or a link depends on `LD_LIBRARY_PATH` only for the libraries that are found through it.

use super::environment::Variable;
use crate::base::{Location, Path};
use crate::record::Observation;

pub(super) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// glibc's loader looks under these too, in each folder. All but the first are from versions that get no new names.
const FOR_PROCESSORS: &str =
    "glibc-hwcaps/tls/haswell/xeon_phi/avx512_1/x86_64/sse2/aarch64/atomics/";

fn folders(variables: &[Variable]) -> impl Iterator<Item = &[u8]> {
    let values = variables
        .iter()
        .filter(|one| one.name == LIBRARY_PATH.as_bytes() && !one.value.is_empty());
    values.flat_map(|one| one.value.split(|byte| b":;".contains(byte)))
}

/// The answer to [`Condition::Libraries`](crate::base::Condition::Libraries) with these `names`. `exists` takes an absolute path.
pub fn folders_with_libraries(
    names: &[u8],
    variables: &[Variable],
    location: &Location,
    exists: impl Fn(&Path) -> bool,
) -> Vec<u8> {
    let counts = |folder: &&[u8]| {
        let names = [names, FOR_PROCESSORS.as_bytes()].map(|all| all.split(|&byte| byte == b'/'));
        let mut names = names.into_iter().flatten().filter(|name| !name.is_empty());
        // The loader expands a `$`, and a relative folder is another for each process.
        !folder.starts_with(b"/")
            || folder.contains(&b'$')
            || (exists(&Path::new(*folder))
                && names.any(|name| exists(&Path::new(*folder).join(name))))
    };
    let marked = folders(variables)
        .filter(counts)
        .map(|folder| [location.mark(folder), b":".into()]);
    Vec::from_iter(marked.flatten()).concat()
}

/// The loader asks whether each folder is there, which need not be so where the variable has other folders.
pub(super) fn forget_library_folders(
    observations: &mut Vec<Observation>,
    variables: &[Variable],
    location: &Location,
) {
    let folders = Vec::from_iter(folders(variables).map(|folder| location.locate(folder)));
    observations.retain(|seen| !(seen.state.is_passage() && folders.contains(&seen.path)));
}
