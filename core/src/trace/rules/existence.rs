//! A file that known programs only tested, as `test -f` does, counts for the answer and not for its bytes.

use super::accesses::Accesses;
use super::entry::Use;
use crate::tools::{Ask, Trait};
use crate::trace::call::Need;

pub(super) fn forget_tested_files(accesses: &mut Accesses) {
    let only_tests = |one: &Use| {
        let program = accesses.program(one);
        program.is_known
            && program.has(Trait::OnlyTestsFiles)
            && !program.passes_on.has(Ask::FileSizes)
            && !(program.language.is_some()
                && accesses.scripts.ask(program.language, Ask::FileSizes))
    };
    let mut is_tested = Vec::from_iter(
        accesses
            .entries
            .iter()
            .map(|entry| entry.is_input() && !entry.was_read()),
    );
    for one in accesses
        .uses
        .iter()
        .filter(|one| one.learned >= Need::Status)
    {
        is_tested[one.id] = is_tested[one.id] && only_tests(one);
    }
    for (entry, _) in
        (accesses.entries.iter_mut().zip(is_tested)).filter(|(_, is_tested)| *is_tested)
    {
        (entry.need, entry.is_only_tested) = (Need::Kind, true);
    }
}
