//! What a step's programs and scripts can make of the checkout's path, that no search of its result for the path would find.

use std::collections::BTreeSet;

use super::accesses::Accesses;
use super::scripts::Read;
use crate::base::pattern::matches_word;
use crate::base::{Cause, Condition, Kind, Reason};
use crate::tools::{Ask, Language, Trait, words_in_filters};
use crate::trace::call::Act;

#[derive(Debug, Clone, Default)]
pub struct PathUse {
    /// Why the result holds only here.
    pub(crate) binding: Option<Reason>,
    /// A program that gave the size, a checksum or another form of some text.
    pub(crate) encoder: Option<String>,
    /// Node ran. Its tools name their outputs after hashes of their contents.
    pub(crate) hashes_contents: bool,
    /// What a pattern may match in the names of the folders in the path.
    words: BTreeSet<Vec<u8>>,
}

impl PathUse {
    pub(crate) fn condition(&self) -> Option<Condition> {
        let words = Vec::from_iter(self.words.iter().flat_map(|word| [&word[..], b"/"]));
        (!words.is_empty()).then(|| Condition::PathWords(words.concat()))
    }
}

impl Accesses<'_> {
    /// `read` gives the bytes of the file at an absolute path.
    pub fn path_use(&self, read: Read) -> PathUse {
        let asking = |ask: Ask| {
            let mut commands = self.trace.processes();
            let found = commands.find(|(id, _)| self.programs[id.0].passes_on.has(ask));
            found.map(|(_, command)| command.name())
        };
        let mut scripts = self.scripts.asks.iter();
        let script = scripts.find(|(_, _, asks)| asks.has(Ask::PartOfPath));
        let words = self.words_in_filters(read);
        let taking_apart = (script.map(|(_, name, _)| name.clone()))
            .or_else(|| asking(Ask::PartOfPath))
            .or(words.is_none().then(|| "clang-tidy".into()));
        let why = "it may use a part of the checkout's path";
        let mut commands = self.trace.inner_steps.iter().filter(|it| it.is_command);
        PathUse {
            binding: (commands.find_map(|it| it.binding.clone()).or(self.pinned()))
                .or(taking_apart.map(|name| Cause::NotShared.about(name).because(why))),
            encoder: asking(Ask::OtherForm),
            hashes_contents: (self.programs.iter()).any(|it| it.language == Some(Language::Node)),
            words: words.unwrap_or_default(),
        }
    }

    /// The words in the linters' filters of headers. `None` if more of a path may count.
    fn words_in_filters(&self, read: Read) -> Option<BTreeSet<Vec<u8>>> {
        let is_linter = |at: usize| self.programs[at].has(Trait::FiltersHeaders);
        let mut words = BTreeSet::new();
        for (id, command) in self.trace.processes().filter(|(id, _)| is_linter(id.0)) {
            let own = command.words[1..].iter().take_while(|word| *word != b"--");
            let arguments = Vec::from_iter(own.cloned()).join(&b'\n');
            words.extend(words_in_filters(&arguments)?);
            let names_settings = |word: &Vec<u8>| matches_word(b"{@*,-{,-}config-file*}", word);
            let is_settings = |name: &[u8]| {
                let mut pairs = command.words.windows(2);
                name == b".clang-tidy"
                    || pairs.any(|pair| pair[1].ends_with(name) && pair.iter().any(names_settings))
            };
            let files = (self.uses.iter())
                .filter(|one| {
                    one.command == id && one.does(Act::Read) && one.found.kind == Some(Kind::File)
                })
                .map(|one| &self.entries[one.id].node.path);
            for path in files.filter(|path| is_settings(path.name())) {
                words.extend(words_in_filters(&read(path)?)?);
            }
        }
        let inherited = (self.trace.inner_steps.iter()).flat_map(|inner| &inner.conditions);
        for (condition, _) in inherited {
            if let Condition::PathWords(theirs) = condition {
                let theirs = theirs.split(|&byte| byte == b'/');
                words.extend(theirs.filter(|word| !word.is_empty()).map(Vec::from));
            }
        }
        Some(words)
    }
}
