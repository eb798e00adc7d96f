//! When the locale reaches a compile's result.
//!
//! gcc and the assembler translate their messages, and gcc the name `<built-in>`, which debug information holds. Clang uses no locale.

use super::arguments::{Language, Product};
use super::context::Invocation;
use super::options::matches;
use crate::base::{Condition, Digest, Fields};
use crate::front::environment::{EnvironmentRules, Variable};
use crate::record::Observation;

/// The variables that choose the language and the character set. A compiler uses no other part of a locale.
const VARIABLES: [&str; 5] = ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"];

/// Where the C library keeps locales, translations and character sets.
const FOLDERS: &[&str] = &["locale", "locale-langpack", "gconv", "locale.alias"];
/// The files in them that every translated program reads.
const FILES: &[&str] = &[
    "locale-archive",
    "locale.alias",
    "LC_*",
    "SYS_LC_*",
    "gconv-modules*",
];

/// How much of the locale a result depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Nothing,
    /// Only that messages are in English.
    English,
    /// That, and the character set that they are written in.
    EnglishText,
    Everything,
}

impl Reach {
    /// For a step that `has_printed` messages, or whose result `names_files`, and that uses the locale in no other way.
    pub(crate) fn of(environment: &[Variable], has_printed: bool, names_files: bool) -> Self {
        match (has_printed, names_files) {
            (false, false) => Self::Nothing,
            _ if !speaks_english(environment) => Self::Everything,
            (false, true) => Self::English,
            (true, _) => Self::EnglishText,
        }
    }

    /// Leaves the locale's files out of a record that does not need them. Returns the variables and the other inputs that it does need.
    pub(crate) fn apply(
        self,
        observations: &mut Vec<Observation>,
    ) -> (&'static [&'static str], &'static [Condition]) {
        if self != Self::Everything {
            observations.retain(|one| !is_of_locale(one));
        }
        match self {
            Self::Nothing => (&[], &[]),
            Self::English => (&[], &[Condition::Language]),
            Self::EnglishText => (&[], &[Condition::Language, Condition::Charset]),
            Self::Everything => (&VARIABLES, &[]),
        }
    }
}

/// What a record observes of the locale's character set. `ask` gets it from the system.
///
/// The variables stand for it where the system cannot tell, or where the user ignores one and so has left it out of `environment`.
pub fn digest_of_charset(
    environment: &[Variable],
    rules: &EnvironmentRules,
    ask: fn() -> Option<Vec<u8>>,
) -> Digest {
    let is_ignored = VARIABLES.iter().any(|name| rules.ignores(name.as_bytes()));
    let mut fields = Fields::default();
    match (!is_ignored).then(ask).flatten() {
        Some(name) => _ = fields.push(name),
        None => {
            for name in VARIABLES {
                let set = environment.iter().filter(|one| one.name == name.as_bytes());
                fields
                    .push(name)
                    .push_all(Vec::from_iter(set.map(|one| &one.value)));
            }
        }
    }
    fields.digest("autocache 1 character set")
}

/// Whether no variable asks for a translation.
pub(crate) fn speaks_english(environment: &[Variable]) -> bool {
    let value = |name: &str| {
        let found = environment.iter().find(|one| one.name == name.as_bytes());
        found
            .map(|one| &one.value[..])
            .filter(|value| !value.is_empty())
    };
    // The first of these that is set names the locale. Unless that is C, `LANGUAGE` may list others to try first.
    match ["LC_ALL", "LC_MESSAGES", "LANG"]
        .into_iter()
        .find_map(value)
    {
        None | Some(b"C" | b"POSIX") => true,
        Some(locale) => {
            let others = value("LANGUAGE")
                .unwrap_or_default()
                .split(|&byte| byte == b':');
            (others.chain([locale]))
                .all(|locale| matches(&["", "C", "C.*", "POSIX", "en", "en_*"], locale))
        }
    }
}

impl Invocation<'_> {
    pub fn speaks_english(&self) -> bool {
        speaks_english(self.environment)
    }

    /// For a compile by programs that use the locale.
    pub(super) fn reach_of_locale(&self, has_printed: bool) -> Reach {
        let compile = self.compile;
        let is_plain = compile.product == Product::Object
            && compile.language != Language::Header
            && compile
                .find(&[
                    "-finput-charset*",
                    "-fexec-charset*",
                    "-fwide-exec-charset*",
                ])
                .is_none()
            && self.never_shared().is_none()
            && !compile.writes_side_files();
        let names_files = self.needs_map().is_some() || compile.find(&["-fsanitize*"]).is_some();
        match is_plain {
            true => Reach::of(self.environment, has_printed, names_files),
            false => Reach::Everything,
        }
    }
}

/// Whether the C library made this observation as it loaded a locale.
fn is_of_locale(Observation { path, state }: &Observation) -> bool {
    matches(&["/usr/lib*", "/usr/share/*", "/etc/*"], path.as_bytes())
        && path.parts().take(4).any(|part| matches(FOLDERS, part))
        && (state.digest().is_none() || matches(FILES, path.name()))
}
