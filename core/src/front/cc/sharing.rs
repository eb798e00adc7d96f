//! What the command line alone says about sharing a compile between checkouts.

use super::arguments::{Language, mapped_prefix};
use super::context::Invocation;
use super::dependency_file::Family;
use super::driver::Driver;
use super::options::{self, matches};
use super::variables::{HEADER_PATHS, OVERRIDES};
use crate::base::{Cause, FOLDER_MARKER, Path, ROOT_MARKER, Reason, show};
use crate::record::{Part, label};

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
        self.needs_map().is_some() || self.never_shared().is_some()
    }

    fn needs_map(&self) -> Option<&[u8]> {
        self.debug_option()
            .or_else(|| self.compile.find(SANITIZERS))
            .or_else(|| self.compile.find(LINK_TIME))
    }

    /// Whether `-ffile-prefix-map` hides the root and the current folder, with no wider map that might win.
    pub(super) fn is_mapped(&self) -> bool {
        let maps: Vec<(&[u8], &[u8])> = self
            .compile
            .texts()
            .filter_map(|text| Some((text, &text[mapped_prefix(text)?])))
            .collect();
        let is_hidden = |folder: &Path| {
            let folder = folder.as_bytes();
            maps.iter()
                .any(|(text, old)| text.starts_with(b"-ffile-") && *old == folder)
                && !maps
                    .iter()
                    .any(|(_, old)| !is_marked(&self.mark_path(old)) && folder.starts_with(old))
        };
        is_hidden(&self.location.root)
            && (self.location.folder.is_within(&self.location.root)
                || is_hidden(&self.location.folder))
    }

    /// A prefix map compares text, not names: one over `/src/app` also rewrites `/src/app-build`.
    /// This part of the key differs between locations in which the same maps rewrite different paths.
    pub(super) fn reach_of_maps(&self) -> Option<Part> {
        self.compile.texts().find_map(mapped_prefix)?;
        if self
            .marked_arguments()
            .any(|text| self.holds_location(&text))
        {
            return Some(Part::new(label::PLACE, self.location.id().as_bytes()));
        }
        let [root, folder] = [&self.location.root, &self.location.folder].map(Path::as_bytes);
        let after_root = folder
            .strip_prefix(root)
            .map(|rest| [ROOT_MARKER, rest].concat());
        let overlap = after_root.or_else(|| {
            root.strip_prefix(folder)
                .map(|rest| [FOLDER_MARKER, rest].concat())
        })?;
        Some(Part::new(
            "overlap of the root and the current folder",
            overlap,
        ))
    }

    fn holds_location(&self, text: &[u8]) -> bool {
        let mut search = self.location.search();
        search.feed(text);
        search.found()
    }

    /// Advice that names the flags which would hide this location. It shows markers, since any checkout may read it.
    pub(super) fn remedy(&self) -> String {
        let is_inside = self.location.folder.is_within(&self.location.root);
        let markers = [ROOT_MARKER, FOLDER_MARKER]
            .into_iter()
            .take(if is_inside { 1 } else { 2 });
        let flags: Vec<String> = markers
            .map(|marker| format!("-ffile-prefix-map={}=.", show(marker)))
            .collect();
        format!(
            "`{}`, with the absolute path written out, lets checkouts share it",
            flags.join(" ")
        )
    }

    /// The first argument or variable through which the compiler reaches a file by the root's absolute path.
    pub(super) fn absolute_input(&self) -> Option<Vec<u8>> {
        let arguments = self.compile.arguments.iter().zip(self.marked_arguments());
        let mut inputs = arguments.filter(|(argument, _)| {
            !argument.names_output && mapped_prefix(&argument.text).is_none()
        });
        let variable = || {
            self.marked_variables()
                .into_iter()
                .find(|(name, value)| matches(HEADER_PATHS, name) && is_marked(value))
        };
        (inputs.find_map(|(_, marked)| is_marked(&marked).then_some(marked)))
            .or_else(|| variable().map(|(name, _)| name.to_vec()))
            .or_else(|| {
                Some(self.mark_path(self.compiler.path.as_bytes())).filter(|path| is_marked(path))
            })
    }

    pub(super) fn never_shared(&self) -> Option<Reason> {
        let compile = self.compile;
        if self.compiler.driver == Driver::Opaque {
            let why = "a compiler that is a script or a wrapper may pass on its folder";
            Some(not_shared(&self.compiler.name, why))
        } else if let Some(option) = compile.find(options::PROFILE) {
            let why = "coverage and profiles are found by absolute paths";
            Some(not_shared(option, why))
        } else if compile.language == Language::Header {
            let why = "a precompiled header holds absolute paths";
            Some(not_shared(&self.mark_path(&compile.source), why))
        } else {
            let variable = || Some(&self.variables(OVERRIDES).next()?.name[..]);
            let subject = compile.find(options::KEEP_PATHS).or_else(variable)?;
            Some(not_shared(subject, "it can carry a path into the result"))
        }
    }

    /// Why the result may depend on the checkout's path, whatever the source says.
    pub(super) fn binding(&self, family: Family) -> Option<Reason> {
        if let Some(reason) = self.never_shared() {
            return Some(reason);
        }
        let variable = || {
            let mut variables = self.marked_variables().into_iter();
            variables.find_map(|(name, value)| self.holds_location(&value).then(|| name.to_vec()))
        };
        let argument = self
            .marked_arguments()
            .find(|text| self.holds_location(text));
        if let Some(text) = argument.or_else(variable) {
            return Some(not_shared(&text, "it holds that checkout's path as text"));
        }
        let compile = self.compile;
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
            let why =
                "the object names its other half; give -o a relative path, with -ffile-prefix-map";
            Some(not_shared(b"-gsplit-dwarf", why))
        } else if let Some(option) = compile.find(SANITIZERS).or(link_time)
            && self.absolute_input().is_some()
        {
            let why =
                "it keeps paths as they were given; use relative ones, with -ffile-prefix-map";
            Some(not_shared(option, why))
        } else {
            let option = self.needs_map().filter(|_| !self.is_mapped())?;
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
                "-c a.c -fsanitize=address",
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
