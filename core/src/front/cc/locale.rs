//! When the locale reaches a compile's result.
//!
//! gcc and the assembler translate their messages, and gcc the name `<built-in>`, which debug information holds. Clang uses no locale.

use super::arguments::{Language, Product};
use super::context::Invocation;
use super::options::matches;
use crate::record::Observation;

/// The variables that choose the language and the character set. A compiler uses no other part of a locale.
pub(super) const VARIABLES: [&str; 5] = ["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES"];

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
pub(super) enum Reach {
    Nothing,
    /// Only that messages are in English.
    English,
    Everything,
}

impl Invocation<'_> {
    /// Whether no variable asks for a translation.
    pub fn speaks_english(&self) -> bool {
        let mut locales = self
            .variables(&VARIABLES)
            .flat_map(|variable| variable.value.split(|&byte| byte == b':'));
        locales.all(|locale| matches(&["", "C", "C.*", "POSIX", "en", "en_*"], locale))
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
        match (is_plain && !has_printed, names_files) {
            (true, false) => Reach::Nothing,
            (true, true) if self.speaks_english() => Reach::English,
            _ => Reach::Everything,
        }
    }
}

/// Whether the C library made this observation as it loaded a locale.
pub(super) fn is_of_locale(Observation { path, state }: &Observation) -> bool {
    matches(&["/usr/lib*", "/usr/share/*", "/etc/*"], path.as_bytes())
        && path.parts().take(4).any(|part| matches(FOLDERS, part))
        && (state.digest().is_none() || matches(FILES, path.name()))
}
