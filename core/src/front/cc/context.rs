//! The key of a compile.

use super::arguments::{Compile, file_name};
use super::not_understood;
use super::options::matches;
use crate::base::pattern::matches_any;
use crate::base::{Digest, FOLDER_MARKER, Location, Path, ROOT_MARKER, Reason};
use crate::front::{EnvironmentRules, Variable};
use crate::record::{Part, StepKind, label};

/// Lists of folders that are searched for headers. `docs/compilers.md` names every variable in this file.
pub(super) const HEADER_PATHS: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
];
/// Lists of folders that are searched for programs and libraries.
const OTHER_PATHS: &[&str] = &["COMPILER_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH"];
/// These add arguments that we do not see.
pub(super) const OVERRIDES: &[&str] = &[
    "CCC_*",
    "RC_DEBUG_*",
    "QA_OVERRIDE_GCC3_OPTIONS",
    "GCC_COMPARE_DEBUG",
];
const OTHERS: &[&str] = &[
    "GCC_*",
    "CLANG_*",
    "FORCE_CLANG_*",
    "SOURCE_DATE_EPOCH",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "LOCPATH",
    "NLSPATH",
    "GCONV_PATH",
    "LD_PRELOAD",
    "LD_AUDIT",
    "DYLD_*",
    "SDKROOT",
    "DEVELOPER_DIR",
    "*_DEPLOYMENT_TARGET",
];
/// These change only how diagnostics look.
const DISPLAY: &[&str] = &[
    "GCC_COLORS",
    "GCC_URLS",
    "TERM",
    "TERM_URLS",
    "TERMINFO*",
    "COLORTERM",
    "COLUMNS",
    "NO_COLOR",
];
/// These make the compiler append to a file.
const LOGS: &[&str] = &[
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "CC_PRINT_*",
    "CC_LOG_DIAGNOSTICS",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// gcc's or clang's own.
    Known,
    /// A script or another program. It may read any variable and add any argument.
    Opaque,
}

impl Driver {
    /// From the path of the program with no link in it, and its first bytes.
    pub fn of(real: &[u8], start: &[u8]) -> Self {
        let name = file_name(real);
        let name = name.strip_suffix(b".exe").unwrap_or(name);
        let mut words: Vec<&[u8]> = name.split(|&byte| byte == b'-').collect();
        words.pop_if(|version| version.first().is_some_and(u8::is_ascii_digit));
        let is_named = words
            .pop()
            .is_some_and(|word| matches(&["gcc", "g++", "cc", "c++", "clang", "clang++"], word));
        let is_program = [
            &b"\x7fELF"[..],
            b"MZ",
            b"\xcf\xfa\xed\xfe",
            b"\xca\xfe\xba\xbe",
        ]
        .iter()
        .any(|magic| start.starts_with(magic));
        // A target prefix such as `arm-none-eabi-` has two words or more. A single word, as in `afl-gcc`, means a wrapper.
        if is_program && is_named && words.len() != 1 {
            Self::Known
        } else {
            Self::Opaque
        }
    }
}

#[derive(Debug, Clone)]
pub struct Compiler {
    /// The name that it was called by.
    pub name: Vec<u8>,
    /// Where that name led. Its other programs and its headers are found from there.
    pub path: Path,
    pub digest: Digest,
    pub driver: Driver,
    /// Where PATH leads for each of [`Compile::helper_programs`] that it has.
    pub helpers: Vec<Path>,
}

#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    pub compiler: &'a Compiler,
    pub compile: &'a Compile,
    pub environment: &'a [Variable],
    /// For an opaque driver. Otherwise only its list of keyed variables counts.
    pub rules: &'a EnvironmentRules,
    /// With no aliases, since the compiler's result depends on which path it is given.
    pub location: &'a Location,
    /// `$PWD`, if that is another path to the current folder. Compilers prefer it.
    pub logical_folder: Option<&'a [u8]>,
    pub platform: &'a str,
    pub umask: u32,
    /// What the compiler makes of this processor, for `-march=native`.
    pub processor: Option<Digest>,
}

impl Invocation<'_> {
    pub fn context(&self) -> Result<Vec<Part>, Reason> {
        if let Some(log) = self.variables(LOGS).next() {
            return Err(not_understood(
                &log.name,
                "makes the compiler append to a file",
            ));
        }
        let compiler = self.compiler;
        let mut parts = vec![StepKind::Cc.part()];
        parts.extend(StepKind::Cc.trace_part());
        parts.extend([
            Part::named(
                label::TOOL,
                self.mark_path(&compiler.name),
                compiler.digest.as_bytes(),
            ),
            Part::new(label::TARGET, self.platform),
            Part::new(label::FOLDER, self.location.current()),
            Part::umask(self.umask),
        ]);
        for program in [&compiler.path].into_iter().chain(&compiler.helpers) {
            let path = program.as_bytes();
            parts.push(Part::named(
                label::PROGRAM,
                file_name(path),
                self.mark_path(path),
            ));
        }
        parts.extend(
            self.processor
                .map(|digest| Part::new("processor (-march=native)", digest.to_string())),
        );
        parts.extend(self.reach_of_maps());
        let logical = self.logical_folder.filter(|_| self.may_record_folder());
        parts.extend(logical.map(|folder| Part::secret(label::VARIABLE, "PWD", folder)));
        parts.extend(self.marked_arguments().map(Part::argument));
        match self.compiler.driver {
            Driver::Opaque => parts.extend(self.rules.parts(self.environment)),
            Driver::Known => parts.extend(
                self.marked_variables()
                    .into_iter()
                    .map(|(name, value)| Part::secret(label::VARIABLE, name, &value)),
            ),
        }
        Ok(parts)
    }

    /// A hash of the variables that decide how diagnostics look. It matters only to a compile that printed some.
    pub fn display(&self) -> Digest {
        let mut display: Vec<_> = self
            .variables(DISPLAY)
            .map(|variable| [&variable.name[..], b"=", &variable.value].concat())
            .collect();
        display.sort_unstable();
        Digest::of(display.join(&0))
    }

    pub(super) fn variables(&self, patterns: &'static [&str]) -> impl Iterator<Item = &Variable> {
        self.environment
            .iter()
            .filter(move |variable| matches(patterns, &variable.name))
    }

    /// The variables that gcc and clang read, and those that the user added, by name.
    pub(super) fn marked_variables(&self) -> Vec<(&[u8], Vec<u8>)> {
        let mut keyed = Vec::new();
        for Variable { name, value } in self.environment {
            if matches(HEADER_PATHS, name) || matches(OTHER_PATHS, name) {
                let folders: Vec<_> = value
                    .split(|&byte| byte == b':')
                    .map(|folder| self.mark_path(folder))
                    .collect();
                keyed.push((&name[..], folders.join(&b':')));
            } else if matches_any(&self.rules.keyed, name)
                || matches(OVERRIDES, name)
                || (matches(OTHERS, name) && !matches(DISPLAY, name))
            {
                keyed.push((name, value.clone()));
            }
        }
        keyed.sort_unstable();
        keyed
    }

    /// Each argument with a marker where the compiler takes the root or the current folder as a path,
    /// and without the name of an output that has a placeholder.
    pub(super) fn marked_arguments(&self) -> impl Iterator<Item = Vec<u8>> {
        let mut follows_target_option = false;
        let has_placeholders = !self.placeholders().is_empty();
        self.compile.arguments.iter().map(move |argument| {
            let (text, path) = (&argument.text, argument.path.clone());
            if let Some(path) = &path
                && has_placeholders
                && argument.names_output
            {
                return [&text[..path.start], super::placeholders::IN_KEY].concat();
            }
            // `-MT` is written to the dependency file with no escapes.
            let is_raw = std::mem::replace(&mut follows_target_option, text == b"-MT")
                || text.starts_with(b"-MT");
            let mut marked = text.clone();
            if let Some(path) = path.filter(|_| !(is_raw && self.location_has_any(b" #$"))) {
                marked.splice(path.clone(), self.mark_path(&text[path]));
            }
            marked
        })
    }

    pub(super) fn mark_path(&self, written: &[u8]) -> Vec<u8> {
        let Location { root, folder, .. } = self.location;
        let mark = |anchor: &Path, marker: &[u8]| {
            let rest = written
                .strip_prefix(anchor.as_bytes())
                .filter(|rest| matches!(rest, [] | [b'/', ..]))?;
            Some([marker, rest].concat())
        };
        // Compilers differ in how they write these to a dependency file.
        let can_mark = written.starts_with(b"/") && !self.location_has_any(b"\\:\t\r\n");
        let marked =
            can_mark.then(|| mark(root, ROOT_MARKER).or_else(|| mark(folder, FOLDER_MARKER)));
        marked.flatten().unwrap_or_else(|| written.to_vec())
    }

    fn location_has_any(&self, bytes: &[u8]) -> bool {
        let Location { root, folder, .. } = self.location;
        let mut all = root.as_bytes().iter().chain(folder.as_bytes());
        all.any(|byte| bytes.contains(byte))
    }
}

#[cfg(test)]
pub(super) fn location_at(root: &str, folder: &str) -> Location {
    Location {
        root: Path::new(root),
        folder: Path::new(folder),
        root_aliases: Vec::new(),
        folder_aliases: Vec::new(),
    }
}

/// Calls `test` with a gcc command line in `root` and `folder`.
#[cfg(test)]
pub(super) fn with_invocation<T>(
    root: &str,
    folder: &str,
    line: &str,
    test: impl FnOnce(Invocation) -> T,
) -> T {
    let compiler = Compiler {
        name: "gcc".into(),
        path: Path::new("/bin/gcc"),
        digest: Digest::of(""),
        driver: Driver::Known,
        helpers: Vec::new(),
    };
    test(Invocation {
        compiler: &compiler,
        compile: &super::arguments::parse_line(line).unwrap(),
        environment: &[],
        rules: &EnvironmentRules::default(),
        location: &location_at(root, folder),
        logical_folder: None,
        platform: "test",
        umask: 0o22,
        processor: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_marked_and_other_text_is_not() {
        let context = |root: &str, line: &str| {
            let build = format!("{root}-build");
            with_invocation(root, &build, &line.replace('@', root), |invocation| {
                invocation.context().unwrap()
            })
        };
        let paths =
            "-c @/a.c -I@ -isystem @-build/gen -o dir@/a.o -MD -MT dir@/a.o -ffile-prefix-map=@=.";
        assert_eq!(context("/one", paths), context("/two", paths));
        for text in [
            "-c a.c -DDIR=@",
            "-c a.c -I@2",
            "-c a.c -ffile-prefix-map=/x=@",
        ] {
            assert_ne!(context("/one", text), context("/two", text), "{text}");
        }
    }

    #[test]
    fn only_the_real_drivers_are_known() {
        for (name, driver) in [
            ("/b/gcc", Driver::Known),
            ("/b/x86_64-linux-gnu-g++-12", Driver::Known),
            ("/b/clang-14", Driver::Known),
            ("arm-none-eabi-gcc", Driver::Known),
            ("/b/ccache", Driver::Opaque),
            ("/b/afl-gcc", Driver::Opaque),
            ("/b/nvcc", Driver::Opaque),
        ] {
            assert_eq!(Driver::of(name.as_bytes(), b"\x7fELF"), driver, "{name}");
            assert_eq!(Driver::of(name.as_bytes(), b"#!/b"), Driver::Opaque);
        }
    }
}
