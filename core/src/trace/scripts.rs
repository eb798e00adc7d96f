//! Searches a step's command lines and scripts for signs of what no system call shows.

use std::collections::BTreeSet;

use memchr::memmem;

use super::ambient::Ambient;
use super::entry::Entry;
use super::log::AccessLog;
use crate::base::pattern::matches;
use crate::base::{Cause, Path};
use crate::tools::{
    BUNDLED_CONFIGURATION, Language, Program, Sign, Signs, TimeUse, program_and_script,
};

/// How a program or a shared library starts.
const ELF: &[u8] = b"\x7fELF";

/// A larger file is not searched as a script.
const LARGEST_SCRIPT: u64 = 4 << 20;

impl AccessLog {
    /// Call it for each process, before its first call is recorded. `words` are its name and its arguments.
    pub fn meet(&mut self, program: Program, words: &[&[u8]]) {
        let mut signs = program.signs;
        // A script that is given as an argument may be passed on to another process, as through a pipe.
        signs.add(Signs::from_iter(
            (program.times >= TimeUse::Compares).then_some(Sign::AsksForTimes),
        ));
        match program.language {
            Some(language) => self.signs[language.index()].add(signs),
            None => self.signs_of_tools.add(program.signs),
        }
        if program.language.is_some_and(Language::lists_to_import) {
            let scripts = program_and_script(words).into_iter().skip(1);
            self.main_scripts
                .extend(scripts.map(|script| Path::new(script).name().to_vec()));
        }
        let line = words.join(&b' ');
        let names_cache = self
            .places
            .shared_folders()
            .any(|name| memmem::find(&line, name).is_some());
        if !program.is_shell() && (program.names_system_files || names_cache) {
            self.lines.insert(line);
        }
    }

    /// Searches the scripts that the step may have run. `read` returns a file's bytes.
    pub fn search_scripts(&mut self, read: impl Fn(&Path) -> Option<Vec<u8>>) {
        let stem = |path: &Path| {
            path.name()
                .split(|&byte| byte == b'.')
                .next()
                .map(Vec::from)
        };
        let bytecode = self
            .entries
            .iter()
            .filter(|entry| entry.was_read() && entry.path.name().ends_with(b".pyc"));
        let compiled = BTreeSet::from_iter(bytecode.map(|entry| stem(&entry.path)));
        let is_bundle = |entry: &Entry| {
            entry.touched.is_some() && matches(BUNDLED_CONFIGURATION.as_bytes(), entry.path.name())
        };
        let bundle = self.entries.iter().position(is_bundle).unwrap_or_default();
        for entry in self.entries[..bundle]
            .iter_mut()
            .filter(|entry| entry.was_read())
        {
            entry.run_as.add(Language::of_bundled(entry.path.name()));
        }
        let is_watched = self.reads.is_watched();
        for entry in &self.entries {
            let is_small = entry
                .now
                .stat()
                .is_some_and(|stat| stat.size <= LARGEST_SCRIPT);
            // A build script may write a source, and then compile it.
            let is_generated = entry.touched.is_some() && is_watched;
            if !((entry.is_input() || is_generated) && is_small) || self.is_in_private_cache(entry)
            {
                continue;
            }
            let (path, root) = (&entry.path, &self.location.root);
            let languages = entry.run_as.iter();
            for language in languages.filter(|one| {
                one.may_be_script(path, root, entry.was_read(), compiled.contains(&stem(path)))
            }) {
                if let Some(script) = read(path).filter(|script| !script.starts_with(ELF)) {
                    self.signs[language.index()].add(language.signs(path.name(), &script));
                    self.machine.search(language, &script);
                }
            }
        }
        if self.has_sign(Sign::ReadsMakeFlags) {
            self.ambient.met.insert(Ambient::Make);
        }
    }

    pub(super) fn object_to_clock(&mut self) {
        let what = match &self.unasked {
            Some(_) if self.has_sign(Sign::PrintsTime) => {
                "ran a command that prints the time or a random value, such as `date`"
            }
            Some(unasked)
                if !unasked.is_named
                    && (self.has_sign(Sign::AsksForClock)
                        || (self.reads.is_watched() && self.has_sign(Sign::MayAskForClock))) =>
            {
                "has a source or a setting that asks for the time or a random number"
            }
            _ => return,
        };
        self.refuse(Cause::UsesClock.about(what));
    }

    pub(super) fn signs_of(&self, language: Language) -> Signs {
        self.signs[language.index()]
    }

    /// Whether any tool or script of the step shows `sign`.
    pub(super) fn has_sign(&self, sign: Sign) -> bool {
        self.signs
            .iter()
            .chain([&self.signs_of_tools])
            .any(|signs| signs.has(sign))
    }
}
