//! What the command line alone says about sharing a compile between checkouts.

use super::arguments::{Language, mapped_prefix};
use super::context::Invocation;
use super::dependency_file::Family;
use super::driver::Driver;
use super::options::{self, matches};
use super::variables::{HEADER_PATHS, OVERRIDES};
use crate::base::{Cause, FOLDER_MARKER, Path, REMAP_SETTING, ROOT_MARKER, Reason, show};

pub(super) const LINK_TIME: &[&str] = &["-flto", "-flto=*", "-emit-llvm"];
const SANITIZERS: &[&str] = &["-fsanitize=*", "-fsanitize-coverage=*"];

pub(super) fn not_shared(subject: &[u8], why: &str) -> Reason {
    Cause::NotShared.about(show(subject)).because(why)
}

fn is_marked(text: &[u8]) -> bool {
    text.contains(&0)
}

impl Invocation<'_> {
    /// The argument that asks for debug information, unless a later `-g0` takes it back.
    fn debug_option(&self) -> Option<&[u8]> {
        let is_level =
            |text: &&[u8]| text.starts_with(b"-g") && !matches(&["-gno-*", "-gz*", "-gcc-*"], text);
        self.compile
            .texts()
            .rfind(is_level)
            .filter(|last| *last != b"-g0")
    }

    /// Whether the compiler may write the current folder into its result.
    pub(super) fn may_record_folder(&self) -> bool {
        (self.needs_map().is_some() && !self.names_compilation_folder())
            || self.compile.language == Language::Header
            || self.never_shared().is_some()
    }

    pub(super) fn needs_map(&self) -> Option<&[u8]> {
        self.debug_option().or_else(|| self.compile.find(LINK_TIME))
    }

    pub(super) fn holds_location(&self, text: &[u8]) -> bool {
        let mut search = self.anchors().search();
        search.feed(text);
        search.found()
    }

    /// Advice on how to hide this location. It shows markers, since any checkout may read it.
    pub(super) fn remedy(&self) -> String {
        if self.has_wider_map() {
            return "a prefix map of a folder above the checkout leaves the checkout's name in it"
                .into();
        }
        if self
            .anchors()
            .root
            .as_bytes()
            .iter()
            .chain(self.location.folder.as_bytes())
            .any(|&byte| byte == b'=')
        {
            return "no prefix map can hide a path that has `=` in it".into();
        }
        let markers = [ROOT_MARKER]
            .into_iter()
            .chain(self.build.map(|_| FOLDER_MARKER));
        let flags: Vec<String> = markers
            .map(|marker| format!("-ffile-prefix-map={}=.", show(marker)))
            .collect();
        format!(
            "{REMAP_SETTING} lets checkouts and build folders share it, by adding `{}`",
            flags.join(" ")
        )
    }

    /// Each argument, variable or program that can lead the compiler to a file: its name, and its text with markers.
    fn ways_to_inputs(&self) -> impl Iterator<Item = (Option<&[u8]>, Vec<u8>)> {
        let arguments = self.compile.arguments.iter().zip(self.marked_arguments());
        let arguments = arguments.filter(|(argument, _)| {
            !argument.names_output && mapped_prefix(&argument.text).is_none()
        });
        let variables = self.marked_variables().into_iter();
        let variables = variables.filter(|(name, _)| matches(HEADER_PATHS, name));
        (arguments.map(|(_, marked)| (None, marked)))
            .chain(variables.map(|(name, value)| (Some(name), value)))
            .chain([(None, self.mark_path(self.compiler.path.as_bytes()))])
    }

    /// The first argument or variable through which the compiler reaches a file by the location's absolute path.
    pub(super) fn absolute_input(&self) -> Option<Vec<u8>> {
        let (name, marked) = self.ways_to_inputs().find(|(_, text)| is_marked(text))?;
        Some(name.map_or(marked, <[u8]>::to_vec))
    }

    /// Whether the compiler reaches files by the absolute path that `marker` stands for.
    pub(super) fn reaches(&self, marker: &[u8]) -> bool {
        let mut ways = self.ways_to_inputs();
        ways.any(|(_, text)| memchr::memmem::find(&text, marker).is_some())
    }

    /// A folder of headers that holds the checkout or the build folder. `#include <app/a.h>` then means this
    /// very checkout, wherever it is compiled.
    fn search_from_above(&self) -> Option<Reason> {
        let listed = self.variables(HEADER_PATHS);
        let listed = listed.flat_map(|variable| variable.value.split(|&byte| byte == b':'));
        let named = self.compile.search_path.iter().map(Vec::as_slice);
        let anchors = self.anchors();
        let is_above = |written: &&[u8]| {
            let folder = Path::new(*written).tidy();
            folder.is_absolute()
                && !is_marked(&self.mark_path(written))
                && (anchors.root.is_within(&folder) || anchors.folder.is_within(&folder))
        };
        let why = "headers are searched for above the checkout, and may be found in it by its name";
        Some(not_shared(named.chain(listed).find(is_above)?, why))
    }

    pub(super) fn never_shared(&self) -> Option<Reason> {
        let compile = self.compile;
        if self.compiler.driver == Driver::Opaque {
            let why = "a compiler that is a script or a wrapper may pass on its folder";
            Some(not_shared(&self.compiler.name, why))
        } else if let Some(option) = compile.find(options::PROFILE) {
            let why = "coverage and profiles are found by absolute paths";
            Some(not_shared(option, why))
        } else {
            let variable = || Some(&self.variables(OVERRIDES).next()?.name[..]);
            let subject = compile
                .find(options::KEEP_PATHS)
                .or(compile.side_file_option())
                .or_else(variable)?;
            Some(not_shared(
                subject,
                "it can put the checkout's path into the result",
            ))
        }
    }

    /// Why the result may depend on the checkout's path, whatever the source says.
    pub(super) fn binding(&self, family: Family) -> Option<Reason> {
        let variable = || {
            let mut variables = self.marked_variables().into_iter();
            variables.find_map(|(name, value)| self.holds_location(&value).then(|| name.to_vec()))
        };
        let as_text = || {
            let mut arguments = self.marked_arguments();
            let text = arguments
                .find(|text| self.holds_location(text))
                .or_else(variable)?;
            Some(not_shared(&text, "it holds that checkout's path as text"))
        };
        // A cause with no remedy comes before one whose remedy would then not be enough.
        (self.never_shared().or_else(as_text)).or_else(|| self.binding_by_option(family))
    }

    /// The causes of [`Self::binding`] that can bring the current folder into the result, and not only the root.
    pub(super) fn binding_by_option(&self, family: Family) -> Option<Reason> {
        if let Some(reason) = self.never_shared().or_else(|| self.search_from_above()) {
            return Some(reason);
        }
        let compile = self.compile;
        // gcc keeps the names of headers as it was given them. Clang makes them absolute.
        if compile.language == Language::Header {
            let why = match family {
                Family::Clang => Some("clang's precompiled headers hold absolute paths"),
                Family::Gcc => self.absolute_input().map(
                    |_| "a precompiled header keeps paths as they were given; use relative ones",
                ),
            };
            if let Some(why) = why {
                return Some(not_shared(&self.mark_path(&compile.source), why));
            }
        }
        let link_time = compile.find(LINK_TIME);
        let is_assembly = matches!(
            compile.language,
            Language::Assembly | Language::Preprocessed
        );
        // A prefix map does not hide the path in the first four cases: tried with gcc 12 and clang 14.
        if let Some(option) = link_time.filter(|_| family == Family::Gcc) {
            let why = "gcc keeps the current folder in it, even with -ffile-prefix-map";
            Some(not_shared(option, why))
        } else if let Some(option) = self.debug_option().filter(|_| is_assembly) {
            let why = "the assembler records its folder, even with -ffile-prefix-map";
            Some(not_shared(option, why))
        } else if is_marked(&self.mark_path(&compile.object))
            && compile.find(&["-gsplit-dwarf*"]).is_some()
        {
            let why = "the object records the path of its .dwo file; give -o a relative path, with -ffile-prefix-map";
            Some(not_shared(b"-gsplit-dwarf", why))
        } else if let Some(option) = compile.find(SANITIZERS).or(link_time)
            && self.absolute_input().is_some()
        {
            let why =
                "it keeps paths as they were given; use relative ones, with -ffile-prefix-map";
            Some(not_shared(option, why))
        } else {
            let option = self.needs_map().filter(|_| !self.hides_debug_paths())?;
            Some(not_shared(option, &self.remedy()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::context::with_invocation;
    use super::*;

    #[test]
    fn the_option_that_binds_a_record_is_named() {
        for (folder, line, subject) in [
            ("/r", "-c /r/a.c -I/r/i", None),
            ("/r", "-c a.c -g", Some("-g")),
            ("/r", "-c a.c -g -g0", None),
            ("/r/b", "-c /r/a.c -g -ffile-prefix-map=/r=.", None),
            ("/r/b", "-c /r/a.c -g -ffile-prefix-map=/r/b=.", Some("-g")),
            (
                "/r",
                "-c a.c -g -ffile-prefix-map=/r=. -fdebug-prefix-map=/=x",
                Some("-g"),
            ),
            ("/b", "-c /r/a.c -g -ffile-prefix-map=/r=.", Some("-g")),
            (
                "/b",
                "-c /r/a.c -g -ffile-prefix-map=/r=. -ffile-prefix-map=/b=.",
                None,
            ),
            (
                "/r",
                "-c a.c --coverage -ffile-prefix-map=/r=.",
                Some("--coverage"),
            ),
            (
                "/r",
                "-c /r/a.c -fsanitize=address",
                Some("-fsanitize=address"),
            ),
            (
                "/r",
                "-c a.c -fsanitize=address -ffile-prefix-map=/r=.",
                None,
            ),
            ("/r", "-c a.c -DH=</r/a.h>", Some("-DH=</r/a.h>")),
        ] {
            let reason = with_invocation("/r", folder, line, |invocation| {
                invocation.binding(Family::Gcc)
            });
            assert_eq!(
                reason.as_ref().map(|reason| &reason.subject[..]),
                subject,
                "{line}"
            );
        }
    }
}
