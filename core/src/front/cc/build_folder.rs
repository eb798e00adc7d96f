//! Keeps the build folder's name out of a compile's key and record, so that a second build folder hits.
//!
//! The tracer names a file in the checkout from the root. Here `build/config.h` is renamed to start at
//! the current folder. That is right only if the compiler came to the file through its current folder,
//! or through an argument in which the key has a marker. If it may have come another way, the record is
//! tied to the folder's name.

use super::build_top::BuildFolder;
use super::context::Invocation;
use super::dependency_file::Family;
use super::directives::is_only_directives;
use crate::base::{
    Cause, Condition, Digest, FOLDER_MARKER, Fields, Location, Path, ROOT_MARKER, Reason,
};
use crate::record::{Observation, OutputTree, Part, Record, State, TracedState, label};
use crate::trace::Accesses;

/// What the tracer saw of the ways into and out of the build folder.
#[derive(Debug, Clone, Copy, Default)]
pub struct Crossings {
    /// A `..` led out of it.
    left: bool,
    /// The compiler may have come into it by its name.
    named: bool,
}

impl Invocation<'_> {
    /// The location whose paths the markers in the key and in a dependency file stand for.
    pub fn anchors(&self) -> Location {
        let top = self.build.map_or(&self.location.root, |build| &build.top);
        Location {
            folder: top.clone(),
            ..self.location.clone()
        }
    }

    fn renamed_build(&self) -> Option<&BuildFolder> {
        self.build.filter(|build| build.renames(self.location))
    }

    /// The parts of the key that say where the compile runs.
    pub(super) fn folder_parts(&self) -> Vec<Part> {
        let Some(build) = self.build else {
            return vec![Part::new(label::FOLDER, self.location.current())];
        };
        let down = Some(build.way_down(self.location)).filter(|down| !down.is_empty());
        let down = down.map(|down| Part::new("current folder in the build folder", down));
        let parts = [Part::new(label::FOLDER, FOLDER_MARKER)];
        parts.into_iter().chain(down).collect()
    }

    /// What a record that is tied to the build folder's name observes.
    pub fn build_name(&self) -> Digest {
        let name = self.build.map(|build| build.name(self.location));
        Digest::of(name.unwrap_or_default())
    }

    /// How a miss reason shows the start of a renamed path, and what to show instead.
    pub(super) fn shown_build_names(&self) -> Vec<(String, String)> {
        let Some(build) = self.renamed_build() else {
            return Vec::new();
        };
        let (up, top) = (build.way_up(self.location), build.name(self.location));
        let current = top.join(build.way_down(self.location));
        let pairs = [(up, top), (Path::new(FOLDER_MARKER), current)];
        Vec::from(pairs.map(|(name, real)| (format!("{name}/"), format!("{real}/"))))
    }

    /// How a source would spell the way into the build folder, from the root or from `/`.
    pub(super) fn ways_into_build(&self) -> Vec<String> {
        let Some(build) = self.build else {
            return Vec::new();
        };
        let name = build.name(self.location);
        let relative = ["\"", "<", "./"].map(|start| format!("{start}{name}/"));
        let relative = relative.into_iter().filter(|_| !name.is_absolute());
        relative.chain([build.top.to_string()]).collect()
    }

    /// The option that makes the preprocessor print each `#include` with its macros expanded, if that is of use.
    pub(super) fn option_to_show_includes(&self, family: Family) -> Option<&'static [u8]> {
        // Clang would print the paths of these too, and they would be taken for the value of `__FILE__`.
        let forces_header = family == Family::Clang
            && self
                .compile
                .find(&["-include*", "-imacros*", "--include*", "--imacros*"])
                .is_some();
        (self.renamed_build().is_some() && !forces_header).then_some(b"-dI")
    }

    /// `is_mentioned` is whether a source or the preprocessor's text has one of [`Self::ways_into_build`].
    pub(super) fn crossings(
        &self,
        accesses: &Accesses,
        is_mentioned: bool,
        has_seen_includes: bool,
    ) -> Crossings {
        let Some(build @ BuildFolder { top }) = self.build else {
            return Crossings::default();
        };
        let holds_top = |text: Vec<u8>| memchr::memmem::find(&text, top.as_bytes()).is_some();
        let variables = self.marked_variables().into_iter().map(|(_, value)| value);
        let is_mentioned = is_mentioned || self.marked_arguments().chain(variables).any(holds_top);
        if !build.renames(self.location) {
            return Crossings {
                left: false,
                named: is_mentioned,
            };
        }
        let root = &self.location.root;
        let is_between = |path: &Path| path != top && top.is_within(path) && !root.is_within(path);
        let mut arguments = self.compile.arguments.iter();
        let starts_between = arguments.any(|one| {
            let path = one.path.clone().map(|range| &one.text[range]);
            let path = path.map(|path| self.location.absolute(&self.location.locate(path)));
            path.is_some_and(|path| is_between(&path))
        });
        let reads_between =
            (accesses.inputs().filter_map(Path::parent)).any(|path| is_between(&path));
        let in_argument = self.marked_arguments().any(|text| {
            let mut words = text.split(|byte| b"/=,\"<> ".contains(byte));
            text.starts_with(b"-D") && words.any(|word| word == top.name())
        });
        // A macro can put a header's name together, so only the preprocessor's text shows every name.
        let may_be_computed = !has_seen_includes
            && self.reaches(ROOT_MARKER)
            && accesses.inputs().any(|input| input.is_within(top));
        let is_unsearchable = str::from_utf8(top.as_bytes()).is_err();
        Crossings {
            left: accesses.has_climbed_from(top),
            named: accesses.has_detoured_into(top)
                || is_mentioned
                || starts_between
                || reads_between
                || in_argument
                || may_be_computed
                || is_unsearchable,
        }
    }

    /// Renames what a run found in the build folder, and adds the conditions under which those names hold.
    pub fn leave_build_folder_out(
        &self,
        crossings: Crossings,
        observations: &mut Vec<Observation>,
        trees: &mut [OutputTree],
    ) {
        let (Some(build), location) = (self.build, self.location) else {
            return;
        };
        let rename = |path: &mut Path| *path = build.rename(location, path);
        for Observation { path, state } in &mut *observations {
            rename(path);
            if let State::Traced(TracedState::Twin { of, .. }) = state {
                rename(of);
            }
        }
        trees.iter_mut().for_each(|tree| rename(&mut tree.named));
        if crossings.named || self.misread_by_map(observations).is_some() {
            observations.push(Observation::of(Condition::BuildFolder, self.build_name()));
        }
        if let Some(above) = build.name(location).parent().filter(|_| crossings.left) {
            let climbed = build.way_up(location).join("..");
            observations.push(Observation::new(climbed, State::Alias(above)));
        }
    }

    /// A file of the checkout that a map of this build folder rewrites too, as one of `build` does `builder.c`.
    fn misread_by_map<'o>(&self, observations: &'o [Observation]) -> Option<&'o Path> {
        let name = self.build?.name(self.location);
        if !self.maps_build_folder() {
            return None;
        }
        let found = observations.iter().filter(|one| one.state != State::Absent);
        let mut paths = found.map(|one| &one.path);
        paths.find(|path| path.as_bytes().starts_with(name.as_bytes()))
    }

    /// Refuses a record from another build folder if this one's map would rewrite more paths.
    pub fn check_build_folder(&self, record: &Record) -> Result<(), Reason> {
        let is_tie = |one: &Observation| one.condition() == Some(&Condition::BuildFolder);
        match self.misread_by_map(&record.observations) {
            Some(path) if !record.observations.iter().any(is_tie) => {
                let why = format!("its prefix map now rewrites `{path}` too");
                Err(Cause::ContextChanged.about("build folder").because(why))
            }
            _ => Ok(()),
        }
    }

    /// Stands for the location in a record that every build folder of this checkout may use.
    pub fn checkout_id(&self) -> Digest {
        let mut fields = Fields::default();
        fields.push(&self.location.root);
        fields.digest("autocache 1 checkout")
    }

    /// Whether the build folder's path cannot have reached a result that is bound to its checkout.
    ///
    /// `read` gives the bytes of an input or an output.
    pub fn is_free_of_build_folder(
        &self,
        family: Family,
        record: &Record,
        read: impl Fn(&Path) -> Option<Vec<u8>>,
    ) -> bool {
        let Some(build) = self
            .build
            .filter(|_| self.binding_by_option(family).is_none())
        else {
            return false;
        };
        let has_printed = !record.transcript.order.is_empty();
        let lacks_path = |tree: &OutputTree| {
            read(&tree.named)
                .is_some_and(|bytes| memchr::memmem::find(&bytes, build.top.as_bytes()).is_none())
        };
        let mut files = record.observations.iter().filter(|one| {
            one.state.digest().is_some() && one.path.as_bytes().starts_with(FOLDER_MARKER)
        });
        // A file with no code in it, such as `config.h`, is never the one that `__FILE__` names.
        let has_no_code = |one: &Observation| {
            read(&one.path).is_some_and(|text| {
                one.state.digest() == Some(Digest::of(&text)) && is_only_directives(&text)
            })
        };
        (!self.reaches(FOLDER_MARKER) || (!has_printed && files.all(has_no_code)))
            && record.trees.iter().all(lacks_path)
    }
}
