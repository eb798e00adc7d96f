//! Recognises a running program.

use memchr::memmem;

use super::table::{self, Argument, INTERPRETERS, TOOLS, TimeUse};
use crate::base::Path;
use crate::base::pattern::{matches, matches_any};

/// What is known of one process. The default is a program of which nothing is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Program {
    pub(crate) times: TimeUse,
    /// For an interpreter, whose scripts decide whether it uses times.
    pub(crate) language: Option<Language>,
    pub(crate) is_make: bool,
    pub(crate) ignores_old_size: bool,
}

/// The language of an interpreter's scripts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Language(usize);

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

impl Program {
    /// `file` is the executable, with no link in its path. `words` are the name that it was called by, and its arguments.
    pub fn of(file: &[u8], words: &[&[u8]]) -> Self {
        let (called, arguments) = words.split_first().unwrap_or((&file, &[]));
        let (real, called) = (file_name(file), file_name(called));
        let name = if matches_any(table::MULTI_CALL, real) {
            called
        } else {
            real
        };
        let language = INTERPRETERS
            .iter()
            .position(|row| matches(row.name.as_bytes(), name))
            .map(Language);
        let mut times = time_use(name, arguments).max(time_use(called, arguments));
        if let Some(language) = language {
            let script = arguments.iter().position(|word| !word.starts_with(b"-"));
            if let Some(at) = script.filter(|_| !matches(table::C_COMPILERS.as_bytes(), name)) {
                times = times.max(time_use(file_name(arguments[at]), &arguments[at + 1..]));
            }
            // The script may be an argument, as after `-c`.
            if language.mentions_times(&[&arguments.join(&b' ')[..], b" "].concat()) {
                times = times.max(TimeUse::Compares);
            }
        }
        let ignores_old_size =
            language.is_some_and(Language::is_shell) || matches_any(table::IGNORE_OLD_SIZE, name);
        Self {
            times,
            language,
            is_make: is_make(name),
            ignores_old_size,
        }
    }

    pub fn is_shell(self) -> bool {
        self.language.is_some_and(Language::is_shell)
    }

    pub fn copies_times(self) -> bool {
        self.times == TimeUse::Copies
    }
}

pub(super) fn is_make(path: &[u8]) -> bool {
    matches(table::MAKE.as_bytes(), file_name(path))
}

fn time_use(name: &[u8], arguments: &[&[u8]]) -> TimeUse {
    if name == b"stat" && stat_format(arguments).is_some_and(|format| !has_time_directive(format)) {
        return TimeUse::Ignores;
    }
    let is_given = |wanted: &Argument| {
        arguments.iter().enumerate().any(|(at, word)| match wanted {
            Argument::Word(start) => word.starts_with(start.as_bytes()),
            Argument::Letters(letters) => {
                let is_group = match word {
                    [b'-', rest @ ..] => !rest.starts_with(b"-"),
                    _ => at == 0 && matches_any(table::DASH_IS_OPTIONAL, name),
                };
                is_group
                    && word
                        .iter()
                        .any(|letter| letters.as_bytes().contains(letter))
            }
        })
    };
    let mut rows = TOOLS
        .iter()
        .filter(|row| matches(row.name.as_bytes(), name));
    rows.find(|row| row.when.is_empty() || row.when.iter().any(is_given))
        .map_or(TimeUse::Ignores, |row| row.times)
}

fn stat_format<'a>(arguments: &[&'a [u8]]) -> Option<&'a [u8]> {
    arguments.iter().enumerate().rev().find_map(|(at, word)| {
        match table::STAT_FORMAT_OPTIONS
            .iter()
            .find_map(|option| word.strip_prefix(option.as_bytes()))?
        {
            [] => arguments.get(at + 1).copied(),
            attached => Some(attached),
        }
    })
}

fn has_time_directive(format: &[u8]) -> bool {
    let directives = format.split(|&byte| byte == b'%').skip(1);
    let mut letters =
        directives.filter_map(|rest| rest.iter().find(|byte| byte.is_ascii_alphabetic()));
    letters.any(|letter| table::STAT_TIME_FORMATS.contains(letter))
}

impl Language {
    fn is_shell(self) -> bool {
        self.0 == 0
    }

    /// Whether a script may ask for a file's time.
    pub fn mentions_times(self, script: &[u8]) -> bool {
        let has = |word: &str| memmem::find(script, word.as_bytes()).is_some();
        let mut signs = INTERPRETERS[self.0].time_words.iter();
        signs.any(|words| words.split('&').all(has))
    }

    /// Whether a file that the interpreter looked at may be one of the user's scripts. A shell has to read a script,
    /// but Python only calls `stat` on one that it has compiled before.
    pub(crate) fn may_be_script(self, path: &Path, root: &Path, was_read: bool) -> bool {
        if self.is_shell() {
            return was_read;
        }
        let is_in = |folders| path.parts().any(|name| matches_any(folders, name));
        !is_in(table::PACKAGE_FOLDERS) && (path.is_within(root) || !is_in(table::LIBRARY_FOLDERS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_uses_times_only_in_some_modes() {
        for (times, lines) in [
            (
                TimeUse::Copies,
                "tar czf a b|tar -C d --create -f a .|gzip -9 a|ls -lt|ar rcU a b|stat a|stat -c %.9Y a|date -r a|busybox zip a",
            ),
            (
                TimeUse::Compares,
                "make|cp -ru a b|[ a -nt b ]|find . -newer a|dash -c test a -ot b|python3.11 /bin/scons|node x/tsc -b|cmake .",
            ),
            (
                TimeUse::Ignores,
                "tar xf crate|tar --mtime=@0 -cf a b|gzip -9n a|ls -a|ar rcs U.a|stat -c %s:%a a|cp -r up b|cmake -E copy a b|node x/tsc|cat make",
            ),
        ] {
            for line in lines.split('|') {
                let words = Vec::from_iter(line.split(' ').map(str::as_bytes));
                let called = &words[usize::from(words[0] == b"busybox")..];
                assert_eq!(Program::of(words[0], called).times, times, "{line}");
            }
        }
    }
}
