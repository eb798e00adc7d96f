//! rustc's command line.

use crate::base::pattern::matches;
use crate::base::{Cause, Path, Reason, show};
use crate::tools::{Kind, kind_of};

/// The options that take a value, each with its other spelling if it has one.
#[rustfmt::skip]
const WITH_VALUES: &[(&str, &str)] = &[
    ("-A", "--allow"), ("-W", "--warn"), ("-D", "--deny"), ("-F", "--forbid"), ("-C", "--codegen"),
    ("-L", ""), ("-l", ""), ("-o", ""), ("-Z", ""),
    ("--cap-lints", ""), ("--cfg", ""), ("--check-cfg", ""), ("--color", ""), ("--crate-name", ""), ("--crate-type", ""),
    ("--diagnostic-width", ""), ("--edition", ""), ("--emit", ""), ("--env-set", ""), ("--error-format", ""), ("--extern", ""),
    ("--force-warn", ""), ("--json", ""), ("--out-dir", ""), ("--remap-path-prefix", ""), ("--remap-path-scope", ""),
    ("--sysroot", ""), ("--target", ""),
];
const SWITCHES: &str = "{-g,-O,-v,--verbose,--test,--no-deps}";

/// An option in its usual spelling, with its value. An operand has no name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Argument {
    pub name: &'static str,
    pub value: Vec<u8>,
}

impl Argument {
    pub(super) fn text(&self) -> Vec<u8> {
        match self.name {
            "" => self.value.clone(),
            name => [name.as_bytes(), &self.value].join(&b' '),
        }
    }

    /// The name of a `-C` or `-Z` setting. rustc takes `_` for `-` there.
    pub(super) fn setting(&self) -> Vec<u8> {
        let name = self.value.iter().take_while(|&&byte| byte != b'=');
        name.map(|&byte| if byte == b'_' { b'-' } else { byte })
            .collect()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Arguments {
    pub(super) all: Vec<Argument>,
    pub(super) source: Vec<u8>,
}

/// Splits `key=value` at its first `=`.
pub(super) fn split(text: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'=', text).map(|at| (&text[..at], &text[at + 1..]))
}

fn not_understood(word: &[u8], why: &str) -> Reason {
    Cause::NotUnderstood.about(show(word)).because(why)
}

impl Arguments {
    /// How many of the `words` after the program's name come before rustc's own: rustup's `+toolchain`, or the rustc that cargo
    /// gives to clippy.
    pub fn preamble(words: &[Vec<u8>]) -> usize {
        usize::from(
            words
                .first()
                .is_some_and(|first| first.starts_with(b"+") || is_rustc(first)),
        )
    }

    /// `words` follow the program's name. `read` returns the text of an `@file`, which has one argument on each line.
    pub fn parse(
        words: &[Vec<u8>],
        read: impl Fn(&[u8]) -> Option<String>,
    ) -> Result<Self, Reason> {
        let (preamble, words) = words.split_at(Self::preamble(words));
        let mut expanded = Vec::new();
        for word in words {
            match word.strip_prefix(b"@") {
                Some(name) => {
                    let text = read(name).ok_or_else(|| Cause::Unreadable.about(show(name)))?;
                    expanded.extend(text.lines().map(Vec::from));
                }
                None => expanded.push(word.clone()),
            }
        }
        let operand = |value| Argument { name: "", value };
        let (mut all, mut sources) = (
            Vec::from_iter(preamble.iter().cloned().map(operand)),
            Vec::new(),
        );
        let mut words = expanded.into_iter();
        while let Some(word) = words.next() {
            if !word.starts_with(b"-") {
                sources.push(word.clone());
                all.push(operand(word));
            } else if let Some((name, attached)) = option_in(&word) {
                let value = attached.map(Vec::from).or_else(|| words.next());
                let value = value.ok_or_else(|| not_understood(&word, "it has no value"))?;
                all.push(Argument { name, value });
            } else if matches(SWITCHES.as_bytes(), &word) {
                all.push(operand(word));
            } else {
                return Err(not_understood(&word, "it is not a known option of rustc"));
            }
        }
        match <[_; 1]>::try_from(sources) {
            Ok([source]) => Ok(Self { all, source }),
            Err(_) => Err(not_understood(
                b"rustc",
                "the call does not name exactly one source",
            )),
        }
    }

    pub(super) fn values(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &[u8]> {
        let named = self.all.iter().filter(move |one| one.name == name);
        named.map(|one| &one.value[..])
    }

    pub(super) fn value(&self, name: &'static str) -> Option<&[u8]> {
        self.values(name).next_back()
    }

    /// The value of a `-C` setting.
    pub(super) fn codegen(&self, setting: &str) -> Option<&[u8]> {
        let mut all = self.all.iter();
        let found = all.rfind(|one| one.name == "-C" && one.setting() == setting.as_bytes())?;
        Some(split(&found.value).map_or(&[], |(_, value)| value))
    }

    pub(super) fn has_switch(&self, switch: &str) -> bool {
        self.values("").any(|word| word == switch.as_bytes())
    }

    /// The platform that `--target` names. It is empty for the host.
    pub fn triple(&self) -> &[u8] {
        self.value("--target").unwrap_or_default()
    }

    pub fn output_folder(&self) -> Option<&[u8]> {
        self.value("--out-dir")
    }

    pub(super) fn crate_name(&self) -> Vec<u8> {
        self.value("--crate-name").map_or_else(
            || {
                self.source_stem()
                    .iter()
                    .map(|&byte| if byte == b'-' { b'_' } else { byte })
                    .collect()
            },
            Vec::from,
        )
    }

    pub(super) fn source_stem(&self) -> Vec<u8> {
        let name = Path::new(&self.source[..]).name().to_vec();
        name.strip_suffix(b".rs").unwrap_or(&name).into()
    }

    /// What the names of its outputs have in common.
    pub(super) fn output_stem(&self) -> Vec<u8> {
        [
            &self.crate_name(),
            self.codegen("extra-filename").unwrap_or_default(),
        ]
        .concat()
    }

    /// Each kind of output that `--emit` asks for, and its path if it has one of its own.
    pub(super) fn emits(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        let kinds = self
            .values("--emit")
            .flat_map(|list| list.split(|&byte| byte == b','));
        kinds.map(|kind| split(kind).map_or((kind, None), |(kind, path)| (kind, Some(path))))
    }

    /// The `-L` folders of one kind.
    pub(super) fn search_folders(&self, kind: &'static str) -> impl Iterator<Item = &[u8]> {
        let folders = self.values("-L").filter_map(split);
        folders.filter_map(move |(its, folder)| (its == kind.as_bytes()).then_some(folder))
    }
}

/// The option that `word` starts with, and the value that is attached to it.
fn option_in(word: &[u8]) -> Option<(&'static str, Option<&[u8]>)> {
    WITH_VALUES.iter().find_map(|&(name, other)| {
        let mut spellings = [name, other].into_iter().filter(|one| !one.is_empty());
        spellings.find_map(|spelling| match word.strip_prefix(spelling.as_bytes())? {
            [] => Some((name, None)),
            value if spelling.len() == 2 => Some((name, Some(value))),
            [b'=', value @ ..] => Some((name, Some(value))),
            _ => None,
        })
    })
}

/// Whether `word` names rustc, or a program that stands in for it.
pub fn is_rustc(word: &[u8]) -> bool {
    kind_of(word) == Some(Kind::Rustc)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments, Reason> {
        let words = Vec::from_iter(line.split(' ').map(Vec::from));
        Arguments::parse(&words, |name| {
            (name == b"args").then(|| "--cfg\na b\n-O\n".into())
        })
    }

    #[test]
    fn each_spelling_of_an_option_is_the_same_argument() {
        let usual = parse("a.rs -C opt-level=3 --edition 2024 -D warnings").unwrap();
        assert_eq!(
            parse("a.rs -Copt-level=3 --edition=2024 -Dwarnings"),
            Ok(usual.clone())
        );
        assert_eq!(
            parse("a.rs --codegen=opt-level=3 --edition 2024 --deny warnings"),
            Ok(usual)
        );
    }

    #[test]
    fn the_source_is_found_after_a_toolchain_and_a_file_of_arguments() {
        for line in ["+nightly @args my-app.rs", "/bin/rustc my-app.rs @args"] {
            let arguments = parse(line).unwrap();
            assert_eq!(arguments.crate_name(), b"my_app");
            assert_eq!(arguments.value("--cfg"), Some(&b"a b"[..]));
        }
        for line in ["a.rs b.rs", "a.rs --new-option", "a.rs -o", "a.rs @missing"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
