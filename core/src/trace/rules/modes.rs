//! Whether a step only let the umask decide the modes of its files, so that a user with another umask can have its result.

use super::accesses::Accesses;
use super::entry::Use;
use crate::base::{self, Condition};
use crate::tools::{Ask, Kind, Trait};
use crate::trace::call::{Act, CommandId};
use crate::trace::data::Question;
use crate::trace::modes::{ModeUse, Modes};

impl Accesses<'_> {
    /// How a toolchain's step treated modes. `own` is what a macro or a build script in it may do with them.
    pub(crate) fn mode_use(&self, umask: u32, own: Modes) -> ModeUse {
        // These may give an output the mode of an input.
        let copies = (self.programs.iter()).any(|program| program.kind() == Some(Kind::Copier));
        let is_known = !copies && self.reads().ran_only_build_tools;
        ModeUse::new(umask, if is_known { own } else { Modes::Any })
    }

    /// The same for a command, which may run any program.
    pub fn mode_use_of_command(&self, umask: u32) -> ModeUse {
        // Autoconf's tests work on their own scratch files.
        let is_scratch =
            |one: &Use| (self.entries[one.id].path.parts()).any(|it| it.starts_with(b"conftest"));
        let chooses = |one: &Use| {
            let (program, command) = (self.program(one), &self.trace.commands[one.command.0]);
            one.changes
                && one.command.0 >= CommandId::RESERVED
                && !(program.is_known && program.has(Trait::FollowsUmask))
                && command.questions.contains(&(Question::OwnMode, false))
                && !is_scratch(one)
        };
        let may_pass_on = |one: &Use| {
            let program = self.program(one);
            match program.is_known {
                _ if !one.does(Act::Stat) || one.found.kind != Some(base::Kind::File) => false,
                // A file of the system has one mode under every umask, and so has its copy.
                true => {
                    program.has(Trait::CopiesTimes)
                        && one.found.is_original
                        && !self.is_in_project(one.id)
                }
                false => self.is_in_project(one.id) && !is_scratch(one),
            }
        };
        let mut inherited = self.trace.inner_steps.iter().flat_map(|it| &it.conditions);
        let is_unknown = self.has_ask(Ask::Modes)
            || self.has_ask(Ask::FileOwners)
            || self.uses.iter().any(|one| chooses(one) || may_pass_on(one))
            || inherited.any(|(condition, _)| *condition == Condition::Umask);
        ModeUse::new(
            umask,
            if is_unknown {
                Modes::Any
            } else {
                Modes::Copied
            },
        )
    }
}
