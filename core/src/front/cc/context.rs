//! The key of a compile.

use std::collections::BTreeSet;

use super::arguments::Compile;
use super::build_top::BuildFolder;
use super::driver::{Compiler, Driver};
use super::farm::Farm;
use crate::base::{Digest, FOLDER_MARKER, Location, Path, ROOT_MARKER, Reason, file_name};
use crate::front::environment::{EnvironmentRules, Variable};
use crate::front::moved::MovedFolders;
use crate::record::{Part, StepKind, label};

#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    pub compiler: &'a Compiler,
    pub compile: &'a Compile,
    /// Without the variables that the user asked to ignore.
    pub environment: &'a [Variable],
    pub rules: &'a EnvironmentRules,
    /// With no aliases, since the compiler's result depends on which path it is given.
    pub location: &'a Location,
    pub build: Option<&'a BuildFolder>,
    pub moved: &'a MovedFolders,
    /// `$PWD`, if that is another path to the current folder. Compilers prefer it.
    pub logical_folder: Option<&'a [u8]>,
    pub platform: &'a str,
    pub umask: u32,
    /// Whether stderr is a terminal.
    pub is_at_terminal: bool,
    /// What the compiler makes of this processor, for `-march=native`.
    pub processor: Option<Digest>,
    /// Where the compile is sent, if not to this machine.
    pub farm: Option<Farm>,
}

impl Invocation<'_> {
    pub fn context(&self) -> Result<Vec<Part>, Reason> {
        self.check_variables()?;
        let compiler = self.compiler;
        let mut parts = vec![StepKind::Cc.part()];
        parts.extend(StepKind::Cc.rules_part());
        parts.extend([
            Part::named(
                label::TOOL,
                self.mark_path(&compiler.name),
                compiler.digest.as_bytes(),
            ),
            Part::new(label::TARGET, self.platform),
            Part::umask(self.keyed_umask()),
        ]);
        parts.extend(self.folder_parts());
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
        if let Some(farm) = self.farm {
            parts.extend(farm.parts(self.environment)?);
        }
        let logical = self.logical_folder.filter(|_| self.may_record_folder());
        parts.extend(logical.map(|folder| Part::secret(label::VARIABLE, "PWD", folder)));
        parts.extend(self.marked_arguments().map(Part::argument));
        match self.compiler.driver {
            Driver::Opaque => parts.extend(self.rules.parts(self.environment)),
            Driver::Known => {
                // A compile that ignored a variable must not be a hit for one that merely has it unset.
                let ignored = BTreeSet::from_iter(&self.rules.ignored).into_iter();
                parts.extend(ignored.map(|pattern| Part::option("--ignore-env", pattern)));
                let variables = self.marked_variables().into_iter();
                parts.extend(
                    variables.map(|(name, value)| Part::secret(label::VARIABLE, name, &value)),
                );
            }
        }
        Ok(parts)
    }

    /// Each argument with a marker where the compiler takes the root or the build folder as a path,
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
                let hidden = self
                    .moved
                    .hide(&text[path.clone()])
                    .filter(|_| !argument.names_output);
                marked.splice(
                    path.clone(),
                    hidden.unwrap_or_else(|| self.mark_path(&text[path])),
                );
            }
            marked
        })
    }

    pub(super) fn mark_path(&self, written: &[u8]) -> Vec<u8> {
        let root = &self.location.root;
        let mark = |anchor: &Path, marker: &[u8]| {
            let rest = written
                .strip_prefix(anchor.as_bytes())
                .filter(|rest| matches!(rest, [] | [b'/', ..]))?;
            Some([marker, rest].concat())
        };
        // Compilers differ in how they write these to a dependency file.
        let can_mark = written.starts_with(b"/") && !self.location_has_any(b"\\:\t\r\n");
        let top = self.build.map(|build| &build.top);
        let in_build = || mark(top?, FOLDER_MARKER);
        // The inner of the two folders comes first.
        let marked = can_mark.then(|| match top.is_some_and(|top| top.is_within(root)) {
            true => in_build().or_else(|| mark(root, ROOT_MARKER)),
            false => mark(root, ROOT_MARKER).or_else(in_build),
        });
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
    let location = location_at(root, folder);
    let compile = super::arguments::parse_line(line).unwrap();
    test(Invocation {
        compiler: &compiler,
        compile: &compile,
        environment: &[],
        rules: &EnvironmentRules::default(),
        location: &location,
        build: BuildFolder::find(&location, Some(&compile), |_| false).as_ref(),
        moved: &MovedFolders::default(),
        logical_folder: None,
        platform: "test",
        umask: 0o22,
        is_at_terminal: false,
        processor: None,
        farm: None,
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
}
