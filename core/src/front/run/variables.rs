//! Decides which variables a traced command depends on. Its key has none of them, apart from those that the user named.
//!
//! A record has a hash of every variable, and the ways in which the command can have come by one. Its code is searched only for a
//! variable that differs.

use std::collections::BTreeMap;

use serde_bytes::ByteBuf;

use super::markers::Markers;
use crate::base::envelope;
use crate::base::pattern::{matches, matches_any};
use crate::base::{Cause, Digest, Fields, Path, Reason, Search, show, sorted};
use crate::front::cc::steers_toolchain;
use crate::front::environment::{EnvironmentRules, Treatment, Variable};
use crate::record::{Observation, RULES_VERSION};
use crate::tools::{
    HOME_AND_PATH, Syntax, has_words_of, is_installed, is_odd_name, is_of_autotools, leading_to,
};
use crate::trace::{Breadth, SeenVariables, VariableUse, short_name};

/// A shell or make sets these anew for each command, or they are our own.
const NEVER_COUNT: &str =
    "{_,OLDPWD,PWD,SHLVL,MAKEFLAGS,MAKELEVEL,MAKE_TERM*,MFLAGS,AUTO_CACHE_*,FAKEROOTKEY}";
/// A shorter value turns up in a result by chance.
const SHORTEST_VALUE: usize = 6;
/// A larger file is not searched, and may name any variable.
pub const LARGEST_CODE: usize = 128 << 20;

/// What a host supplies for a search of code.
pub trait Code {
    /// The bytes of one of a record's inputs, if it still has this digest and is no larger than [`LARGEST_CODE`].
    fn read(&self, path: &Path, digest: Digest) -> Option<Vec<u8>>;

    /// What [`Self::keep`] was last given for this name.
    fn recall(&self, name: Digest) -> Option<Vec<u8>>;

    fn keep(&self, name: Digest, answers: &[u8]);
}

/// A command's variables, with markers in their values.
pub struct Variables<'a> {
    values: BTreeMap<Vec<u8>, Vec<u8>>,
    rules: &'a EnvironmentRules,
    root: &'a Path,
}

fn digest_of(name: &[u8], value: &[u8]) -> Digest {
    let mut fields = Fields::default();
    fields.push(name).push(value);
    fields.digest("autocache 1 value")
}

/// Whether a text may use each of `names`. Only the project's own code is searched for names that it works out.
fn may_use(text: &[u8], syntax: Syntax, names: &[&[u8]], is_own: bool) -> Vec<bool> {
    let is_of_autotools = is_own && is_of_autotools(text);
    if is_own && !is_of_autotools && syntax.computes_names(text) {
        return vec![true; names.len()];
    }
    let mut found = syntax.search(text, names, !is_own);
    if is_own && syntax == Syntax::Open {
        (found.iter_mut().zip(has_words_of(text, names))).for_each(|(found, has)| *found |= has);
    }
    let found = names.iter().zip(found);
    Vec::from_iter(
        found.map(|(name, is_found)| match HOME_AND_PATH.contains(name) {
            true => is_own && syntax.uses_value(text, name, is_of_autotools),
            false => is_found,
        }),
    )
}

impl<'a> Variables<'a> {
    pub fn new(
        all: Vec<Variable>,
        rules: &'a EnvironmentRules,
        markers: &Markers,
        root: &'a Path,
    ) -> Self {
        let counts = |one: &Variable| {
            !matches(NEVER_COUNT.as_bytes(), &one.name)
                && !matches_any(&rules.keyed, &one.name)
                && !rules.ignores(&one.name)
        };
        let mut values = BTreeMap::<_, Vec<u8>>::new();
        for Variable { name, value } in all.into_iter().filter(counts) {
            let marked = if name == b"HOME" {
                value
            } else {
                markers.mark(&value)
            };
            // Programs differ in which of two entries with one name they take.
            let known = values.entry(name).and_modify(|known| known.push(b'\n'));
            known.or_default().extend(marked);
        }
        Self {
            values,
            rules,
            root,
        }
    }

    pub fn is_set(&self, name: &[u8]) -> bool {
        self.values.contains_key(name)
    }

    /// Those whose values a search of the result can find. One that is only a marker is there for other reasons.
    fn long_ones(&self) -> impl Iterator<Item = (&Vec<u8>, &Vec<u8>)> {
        let is_marker = |value: &[u8]| {
            value.starts_with(b"\0") && value[1..].iter().all(u8::is_ascii_lowercase)
        };
        (self.values.iter())
            .filter(move |(_, value)| value.len() >= SHORTEST_VALUE && !is_marker(value))
    }

    /// What to look for in the result.
    pub fn search(&self) -> Search {
        Search::new(self.long_ones().flat_map(|(name, value)| [name, value]))
    }

    /// The observation of a run. `found` are the [searches](Self::search) of its outputs, and `inputs` its other observations.
    pub fn observe(
        &self,
        uses: VariableUse,
        found: &[&Search],
        inputs: &[Observation],
        code: &dyn Code,
    ) -> Observation {
        let values =
            (self.values.iter()).map(|(name, value)| (name.clone().into(), digest_of(name, value)));
        let files = uses
            .code
            .iter()
            .map(|(path, syntax)| (short_name(path), *syntax));
        let mut seen = SeenVariables {
            values: values.collect(),
            uses: VariableUse {
                breadth: uses.breadth,
                names: uses.names,
                mentions: uses.mentions,
                code: sorted(files),
            },
        };
        let is_shown =
            |name: &[u8], value: &[u8]| found.iter().any(|it| it.has(name) && it.has(value));
        let shown = self
            .long_ones()
            .filter(|(name, value)| is_shown(name, value));
        let shown = Vec::from_iter(shown.map(|(name, _)| &name[..]));
        let is_all = shown.len() > 1 && shown.len() == self.long_ones().count();
        let mut inputs = inputs
            .iter()
            .filter_map(|one| Some((&one.path, one.state.content()?)));
        let others = Vec::from_iter(
            shown
                .iter()
                .copied()
                .filter(|name| !HOME_AND_PATH.contains(name)),
        );
        // A name that the code does not have can only have come from a list of them all.
        let can_list = !(seen.uses.code.is_empty() && seen.uses.mentions.is_empty());
        if is_all
            || (can_list
                && self
                    .causes(&seen, &others, &mut inputs, code)
                    .contains(&None))
        {
            seen.uses.breadth = Breadth::Listed;
        }
        let in_result = self
            .long_ones()
            .filter(|(_, value)| found.iter().any(|it| it.has(value)));
        seen.uses
            .names
            .extend(in_result.map(|(name, _)| ByteBuf::from(name.clone())));
        Observation::without_path(seen.to_state())
    }

    /// A reason for each variable that differs from a record's, and that can matter.
    pub fn changed(
        &self,
        seen: &[u8],
        inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
        code: &dyn Code,
    ) -> Vec<Reason> {
        let Some(seen) = SeenVariables::from_bytes(seen) else {
            return vec![Cause::Damaged.reason()];
        };
        let then = BTreeMap::from_iter(
            seen.values
                .iter()
                .map(|(name, digest)| (&name[..], *digest)),
        );
        let now = |name: &[u8]| self.values.get(name).map(|value| digest_of(name, value));
        let names = then
            .keys()
            .copied()
            .chain(self.values.keys().map(Vec::as_slice));
        let mut differing = sorted(names.filter(|name| then.get(name).copied() != now(name)));
        differing.dedup();
        let causes = self.causes(&seen, &differing, inputs, code);
        let reasons = differing
            .into_iter()
            .zip(causes)
            .filter_map(|(name, cause)| {
                let reason = Cause::VariableChanged.about(show(name));
                cause.map(|why| {
                    if why.is_empty() {
                        reason
                    } else {
                        reason.because(why)
                    }
                })
            });
        reasons.collect()
    }

    /// For each of `names`, why it can matter, if it can. The text is empty where that needs no words.
    fn causes(
        &self,
        seen: &SeenVariables,
        names: &[&[u8]],
        inputs: &mut dyn Iterator<Item = (&Path, Digest)>,
        code: &dyn Code,
    ) -> Vec<Option<String>> {
        let uses = &seen.uses;
        let at_once = |name: &[u8]| match uses.breadth {
            _ if uses.names.iter().any(|pattern| matches(pattern, name)) => Some(""),
            Breadth::Listed => Some("the step lists the environment"),
            Breadth::Unsearchable if self.rules.treatment(name) == Treatment::Keyed => {
                Some("the step runs code that cannot be searched for it")
            }
            _ if HOME_AND_PATH.contains(&name) => None,
            Breadth::Toolchain if steers_toolchain(name) => Some(""),
            _ if is_odd_name(name) => Some(""),
            _ => (leading_to(name, false).iter())
                .any(|mention| uses.mentions.binary_search(mention).is_ok())
                .then_some(""),
        };
        let mut causes = Vec::from_iter(names.iter().map(|name| at_once(name).map(String::from)));
        let open = Vec::from_iter(
            names
                .iter()
                .zip(&mut causes)
                .filter(|(_, cause)| cause.is_none()),
        );
        if !open.is_empty() && !uses.code.is_empty() {
            let files = inputs
                .flat_map(|(path, digest)| seen.syntaxes(path).map(move |it| (path, digest, it)));
            let wanted = Vec::from_iter(open.iter().map(|(name, _)| **name));
            let answers = self.search_code(&Vec::from_iter(files), &wanted, code);
            for (name, cause) in open {
                *cause = answers
                    .get(*name)
                    .cloned()
                    .flatten()
                    .map(|file| format!("`{file}` may use it"));
            }
        }
        causes
    }

    /// For each of `names` and for those of earlier searches, the first of the `files` that can lead to it.
    fn search_code(
        &self,
        files: &[(&Path, Digest, Syntax)],
        names: &[&[u8]],
        code: &dyn Code,
    ) -> BTreeMap<Vec<u8>, Option<String>> {
        let mut fields = Fields::default();
        for (path, digest, syntax) in files {
            fields
                .push(path)
                .push(digest.as_bytes())
                .push([*syntax as u8]);
        }
        // A damaged hint must not say that nothing names a variable.
        const ANSWERS: &str = "autocache 5 names and words in code";
        let id = fields.push(RULES_VERSION).digest(ANSWERS);
        let kept = code
            .recall(id)
            .and_then(|hint| envelope::open(ANSWERS, &hint));
        let mut answers: BTreeMap<Vec<u8>, Option<String>> = kept.unwrap_or_default();
        let mut open = Vec::from_iter(
            names
                .iter()
                .copied()
                .filter(|name| !answers.contains_key(*name)),
        );
        let (is_new, mut is_sure) = (!open.is_empty(), true);
        answers.extend(open.iter().map(|name| (name.to_vec(), None)));
        for &(path, digest, syntax) in files {
            if open.is_empty() {
                break;
            }
            let is_own = !is_installed(&self.root.join(path), self.root) && !path.is_of_system();
            let text = code.read(path, digest);
            is_sure &= text.is_some();
            let found = text.map(|text| may_use(&text, syntax, &open, is_own));
            let mut found = found.unwrap_or(vec![true; open.len()]).into_iter();
            for name in open.extract_if(.., |_| found.next() == Some(true)) {
                answers.insert(name.into(), Some(path.to_string()));
            }
        }
        if is_new && is_sure {
            code.keep(id, &envelope::seal(ANSWERS, &answers));
        }
        answers
    }
}
