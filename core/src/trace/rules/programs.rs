//! What the table of tools says of each of a trace's commands.

use crate::base::pattern::matches;
use crate::base::{Path, show};
use crate::tools::{Kind, Program, Trait, is_installed, program_and_script};
use crate::trace::call::{Act, CommandId};
use crate::trace::data::{Command, Trace};
use crate::trace::visit::Role;

impl Command {
    pub(super) fn words(&self) -> Vec<&[u8]> {
        self.words.iter().map(Vec::as_slice).collect()
    }

    /// What people would call it: its script, or else its program.
    pub(super) fn name(&self) -> String {
        let named = program_and_script(&self.words())
            .pop()
            .filter(|_| !self.scripts.is_empty());
        show(named.map_or(self.file.name(), crate::base::file_name))
    }
}

/// Whether the file at an absolute path is the project's own or the step's, and was not installed.
pub(super) fn is_own(trace: &Trace, path: &Path) -> bool {
    let Trace {
        location, nodes, ..
    } = trace;
    let is_in_project = path.is_within(&location.root) || path.is_within(&location.folder);
    nodes
        .find(path)
        .is_some_and(|id| nodes[id].touched_by.is_some())
        || (is_in_project && !is_installed(path, &location.root))
}

/// One for each command, in order.
pub(super) fn programs(trace: &Trace) -> Vec<Program> {
    let of = |command: &Command| {
        let script = command
            .scripts
            .first()
            .filter(|_| command.scripts.len() == 1);
        Program::of(
            &command.file,
            &command.words(),
            script.map(|(file, _)| file),
            &|path| !is_own(trace, path),
        )
    };
    let mut programs = Vec::from_iter(trace.commands.iter().map(of));
    for program in &mut programs[..CommandId::RESERVED] {
        program.is_known = true;
    }
    for call in trace.calls.iter().filter(|call| call.act == Act::Read) {
        let program = &mut programs[call.command.0];
        let read = call
            .visits
            .iter()
            .filter(|visit| visit.role == Role::End(Act::Read) && visit.found.kind.is_some());
        for path in read
            .map(|visit| &trace.nodes[visit.node].path)
            .filter(|_| !program.plugins.is_empty())
        {
            // The files that came with the program are beside the folder that it is in.
            let is_part_of_it = || {
                (trace.commands[call.command.0].file.ancestors().nth(1))
                    .is_some_and(|home| path.is_within(&home))
            };
            program.is_known &=
                !matches(program.plugins.as_bytes(), path.name()) || is_part_of_it();
        }
    }
    // A command comes after the one that first started it.
    for (id, command) in trace.processes() {
        let is_helper = |by: &CommandId| programs[by.0].has(Trait::IgnoresListings);
        let is_linker = |by: &CommandId| {
            programs[by.0].is_known && trace.commands[by.0].file.name() == b"lto-wrapper"
        };
        let (program, starters) = (&programs[id.0], &command.started_by);
        if program.is_known
            && !program.kind().is_some_and(Kind::is_toolchain)
            && !starters.is_empty()
            && starters.iter().all(|by| is_linker(by) || is_helper(by))
        {
            programs[id.0] = Program::of_linkers_helper();
        }
    }
    for program in programs.iter_mut().filter(|program| !program.is_known) {
        program.rerun = None;
    }
    programs
}
