//! What a link or an archive takes from its user: variables, the locale and modes. Its key has few of them, so its record observes the rest.

use std::collections::BTreeSet;

use crate::base::pattern::{matches, matches_any};
use crate::base::{Condition, Digest, Fields, Location, Path};
use crate::front::cc::locale::{self, Reach};
use crate::front::environment::{
    EnvironmentRules, LEAD_TO_FILES, NEVER_MATTER, Treatment, Variable,
};
use crate::front::libraries::{LIBRARY_PATH, forget_library_folders};
use crate::record::{Observation, OutputTree, Sink, StepKind};
use crate::tools::{DISPLAY, Kind, display_variables, kind_of};
use crate::trace::{Accesses, ModeUse, Modes};

/// With these, a compiler records its name for built-in declarations, which gcc translates.
const NAME_FILES: [&[u8]; 2] = [b"-g", b"-fsanitize"];

/// The environment of a link.
#[derive(Debug, Clone, Copy)]
pub struct LinkEnvironment<'a> {
    /// Without those that the user asked to ignore.
    pub variables: &'a [Variable],
    pub rules: &'a EnvironmentRules,
    pub location: &'a Location,
    /// Asks the system for the locale's character set.
    pub charset: fn() -> Option<Vec<u8>>,
}

impl LinkEnvironment<'_> {
    /// The digest of a variable, of the names of them all, or of a part of the locale.
    pub fn answer(self, condition: &Condition) -> Option<Digest> {
        let mut fields = Fields::default();
        match condition {
            Condition::Environment => fields.push_all(self.rules.all_that_matter(self.variables)),
            Condition::Variable(name) => {
                let found = self.variables.iter().filter(|one| one.name == *name);
                fields.push_all(Vec::from_iter(found.map(|one| &one.value)))
            }
            Condition::Language => fields.push([u8::from(locale::speaks_english(self.variables))]),
            Condition::Charset => {
                return Some(locale::digest_of_charset(
                    self.variables,
                    self.rules,
                    self.charset,
                ));
            }
            _ => return None,
        };
        Some(fields.digest("autocache 1 variable"))
    }
}

pub struct LinkReview<'a> {
    environment: LinkEnvironment<'a>,
    /// The variables that were read. `None` if any may have been.
    read: Option<Vec<Vec<u8>>>,
    names_files: bool,
    modes: ModeUse,
}

impl<'a> LinkReview<'a> {
    pub fn of(
        accesses: &Accesses,
        arguments: &[Vec<u8>],
        environment: LinkEnvironment<'a>,
        umask: u32,
    ) -> Self {
        let reads = accesses.reads();
        let is_known = reads.has_all_of_toolchain;
        let has_compiled = accesses
            .programs()
            .any(|program| kind_of(program.as_bytes()) == Some(Kind::Compiler));
        let may_name = |word: &Vec<u8>| {
            word.starts_with(b"@") || NAME_FILES.iter().any(|start| word.starts_with(start))
        };
        Self {
            environment,
            read: is_known.then(|| reads.variables.keys().cloned().collect()),
            names_files: has_compiled && arguments.iter().any(may_name),
            modes: accesses.mode_use(umask, if is_known { Modes::Ignored } else { Modes::Any }),
        }
    }

    /// Rewrites what the run did, so that it asks of a user only what can have reached the result.
    pub fn generalize(
        &self,
        observations: &mut Vec<Observation>,
        trees: &mut [OutputTree],
        printed_to: Option<Sink>,
    ) {
        let (has_printed, heeded) = (
            printed_to.is_some(),
            display_variables(printed_to != Some(Sink::Pipe)),
        );
        let (all, rules) = (self.environment.variables, self.environment.rules);
        // Any scratch folder that can be written is as good as another. The key has one that cannot.
        let scratch = all.iter().find(|one| one.name == b"TMPDIR");
        let scratch = Path::new(scratch.map_or(&b"/tmp"[..], |one| &one.value)).tidy();
        observations.retain(|seen| {
            !(seen.path.is_absolute() && scratch.is_within(&seen.path) && seen.state.is_passage())
        });
        forget_library_folders(observations, all, self.environment.location);
        // A second output may be a map or a listing, which is translated as messages are.
        let reach = match self.read {
            Some(_) => Reach::of(all, has_printed || trees.len() > 1, self.names_files),
            None => Reach::Everything,
        };
        let (variables, of_locale) = reach.apply(observations);
        let mut names = BTreeSet::from_iter(variables.iter().map(|name| name.as_bytes()));
        let is_idle = |name: &[u8]| {
            matches_any(
                &[
                    LEAD_TO_FILES,
                    NEVER_MATTER,
                    LIBRARY_PATH,
                    "{LANG,LANGUAGE,LC_*}",
                ],
                name,
            ) || (matches(DISPLAY.as_bytes(), name) && !(has_printed && matches(heeded, name)))
        };
        match &self.read {
            Some(read) => names.extend(
                read.iter()
                    .map(Vec::as_slice)
                    .filter(|name| !name.is_empty() && !is_idle(name)),
            ),
            None => names.extend(rules.all_that_matter(all).into_iter().chain([&[][..]])),
        }
        names.retain(|name| name.is_empty() || rules.treatment(name) == Treatment::Keyed);
        let conditions = of_locale
            .iter()
            .cloned()
            .chain(names.into_iter().map(Condition::variable));
        observations.extend(conditions.filter_map(|condition| {
            let digest = self.environment.answer(&condition)?;
            Some(Observation::of(condition, digest))
        }));
        self.modes.generalize(StepKind::Link, observations, trees);
    }
}
