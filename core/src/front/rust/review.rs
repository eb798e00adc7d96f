//! Works out, once a Rust step has run, which anchors' paths may have reached its result. Its record holds only where those are the same.

use std::collections::BTreeSet;

use memchr::memmem;

use super::anchors::Anchor;
use super::arguments::{Argument, Arguments, split};
use super::code::{Ability, Inputs, abilities, asks, sources_of};
use super::dependency_file::DependencyFile;
use super::key::{Invocation, Work};
use super::paths::position_of_target;
use super::script::Script;
use super::sources::only_includes;
use crate::base::pattern::matches;
use crate::base::{Condition, Files, Path, REMAP_SETTING, Reason, Search, show};
use crate::record::{Observation, OutputTree, State};
use crate::tools::Asks;
use crate::trace::{Accesses, Effects, ModeUse, Modes, ReadBy, Reads};

/// The options whose paths only lead rustc to files.
const NAME_FILES: &str = "{-L,-o,--emit,--extern,--out-dir,--sysroot,--remap-path-prefix}";
const SETTINGS_THAT_NAME_FILES: &str = "{incremental,linker,profile-use}";
/// With these, the path of the output folder reaches the result whatever the maps say.
const RECORD_THE_OUTPUT: &str = "{rpath,split-debuginfo,save-temps,profile-generate}";
/// The unstable settings that are known to record no path.
const PLAIN_UNSTABLE: &str = "{unstable-options,share-generics,threads,macro-backtrace,embed-metadata,allow-features,force-unstable-if-unmarked}";
/// These may be large, and are not Rust.
const DATA: &str = "*.{bin,dat,gz,zst,br,wasm,json,png,jpg,ttf}";
/// No tool finds a path to follow in these.
const COMPILED: &str = "*.{rlib,rmeta,a,o,so,so.*}";

/// The functions that give a build script the path of its package, or its own.
const PATH_FUNCTIONS: [&[u8]; 6] = [
    b"current_dir",
    b"canonicalize",
    b"absolute",
    b"current_exe",
    b"args",
    b"args_os",
];

/// How rustc starts a line that tells cargo of an output.
const ANNOUNCEMENT: &[u8] = br#"{"$message_type":"artifact""#;
const LOOKS_INTO: &str = "the build script uses that path for more than opening files";

pub struct Review<'a> {
    invocation: Invocation<'a>,
    inputs: &'a dyn Inputs,
    /// Each anchor that the result is bound to, with the subject and the detail of the miss elsewhere. A miss gives the first.
    bound: Vec<(Anchor, String, String)>,
    lookups: BTreeSet<Condition>,
    /// The files that the step read and that may name others.
    texts: BTreeSet<Path>,
    /// Those of all its macros, or of its build script.
    abilities: BTreeSet<Ability>,
    /// The sources of the same.
    code: Vec<u8>,
    /// What they may ask of the machine.
    asks: Asks,
    has_messages: bool,
}

impl<'a> Review<'a> {
    /// Call it before the findings are made, which then show that the files read here have not changed. `printed` is all that the step printed.
    pub fn of(
        invocation: Invocation<'a>,
        accesses: &mut Accesses,
        inputs: &'a dyn Inputs,
        printed: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        let has_messages = printed.into_iter().any(|text| {
            let mut lines = text.as_ref().split(|&byte| byte == b'\n');
            lines.any(|line| !line.is_empty() && !line.starts_with(ANNOUNCEMENT))
        });
        let mut review = Self {
            invocation,
            inputs,
            bound: Vec::new(),
            lookups: accesses.lookups().cloned().collect(),
            texts: BTreeSet::new(),
            abilities: BTreeSet::new(),
            code: Vec::new(),
            asks: Asks::default(),
            // What a build script prints is for cargo, and not for a terminal.
            has_messages: has_messages && invocation.arguments().is_some(),
        };
        let found = review.search_inputs(accesses);
        accesses.add_rust_code(&review.code, review.asks);
        if let Some(arguments) = invocation.arguments() {
            review.review_sources(arguments);
            review.review_arguments(arguments);
        }
        review.review_inner_steps(accesses);
        let sources = match invocation.work {
            Work::BuildScript(_) => {
                sources_of(invocation.program, &invocation.location.folder, inputs)
            }
            Work::Crate(_) => Vec::new(),
        };
        let script = (!sources.is_empty()).then(|| Script::new(&sources));
        let reads = accesses.reads();
        review.review_variables(&reads, script.as_ref());
        review.review_code(&reads, script.as_ref());
        found
            .iter()
            .for_each(|(path, search)| review.bind_found(path, search));
        for (anchor, folder) in invocation.anchors.paths() {
            // The tracer names what lies above the root by the way there.
            if anchor != Anchor::Root && accesses.has_climbed_from(folder) {
                review.bind(anchor, "..", "the step looked in a folder above it");
            }
        }
        review
    }

    fn bind(&mut self, anchor: Anchor, subject: impl AsRef<[u8]>, why: &str) {
        let anchors = self.invocation.anchors;
        if anchors.spelled(anchor).is_some()
            && self.bound.iter().all(|(known, ..)| *known != anchor)
        {
            let subject = show(&anchors.mark(subject.as_ref()));
            let detail = format!(
                "the result may depend on the path of {}: {why}",
                anchor.description()
            );
            self.bound.push((anchor, subject, detail));
        }
    }

    /// Binds the anchor that the absolute `path` is in.
    fn bind_holder(&mut self, path: &Path, subject: impl AsRef<[u8]>, why: &str) {
        if let Some((anchor, _)) = self.invocation.anchors.holding(path) {
            self.bind(anchor, subject, why);
        }
    }

    /// Binds each anchor that `search` found in the file or the stream `name`.
    pub fn bind_found(&mut self, name: impl AsRef<[u8]>, search: &Search) {
        for (anchor, path) in self.invocation.anchors.paths() {
            if search.has(path) {
                self.bind(anchor, &name, "the path appears there");
            }
        }
    }

    /// An input that spells an anchor's path out leads to this very folder from any checkout. Returns those that do.
    fn search_inputs(&mut self, accesses: &Accesses) -> Vec<(Path, Search)> {
        let mut found = Vec::new();
        let anchors = self.invocation.anchors;
        let anchor_of = |path: &Path| anchors.holding(path).map(|(anchor, _)| anchor);
        let is_of_toolchain = |path: &Path| anchor_of(path) == Some(Anchor::Toolchain);
        let (compiled, texts): (Vec<&Path>, _) = accesses
            .files_read()
            .partition(|path| matches(COMPILED.as_bytes(), path.name()));
        let is_macro = |path: &&Path| {
            let mut externs = self
                .invocation
                .arguments()
                .into_iter()
                .flat_map(|all| all.values("--extern"));
            path.name().ends_with(b".so")
                && (anchor_of(path) == Some(Anchor::Target)
                    || externs.any(|one| one.ends_with(path.name())))
        };
        let programs = accesses
            .programs()
            .filter(|path| anchor_of(path) == Some(Anchor::Target));
        let code = BTreeSet::from_iter(compiled.into_iter().filter(is_macro).chain(programs));
        for path in texts.iter().chain(&code) {
            if path.name() == b"settings.toml" && has_overrides(&self.inputs.read(path)) {
                let folder = &self.invocation.location.folder;
                self.bind_holder(folder, path, "rustup chooses a toolchain by it");
            }
            if is_of_toolchain(path) {
                continue;
            }
            let mut search = anchors.search();
            self.inputs.feed(path, &mut |piece| search.feed(piece));
            found.extend(search.found().then(|| ((*path).clone(), search)));
            if code.contains(path) {
                let sources = sources_of(path, &self.invocation.location.folder, self.inputs);
                let symbols = self.inputs.symbols(path);
                self.abilities.extend(abilities(&symbols, &sources));
                self.asks
                    .add(asks(&symbols, &sources, path.name().ends_with(b".so")));
                self.code.extend(sources);
            } else {
                self.texts.insert((*path).clone());
            }
        }
        found
    }

    fn review_inner_steps(&mut self, accesses: &Accesses) {
        for (
            folder,
            Reason {
                subject, message, ..
            },
        ) in accesses.bindings()
        {
            let why = match message.contains(REMAP_SETTING) {
                true => {
                    format!("a compile inside the step records it; {REMAP_SETTING} keeps it out")
                }
                false => "a step inside this one depends on that path".into(),
            };
            match folder {
                Some(folder) => self.bind_holder(folder, subject, &why),
                None => Anchor::ALL
                    .into_iter()
                    .for_each(|anchor| self.bind(anchor, &subject, &why)),
            }
        }
    }

    fn review_variables(&mut self, reads: &Reads, script: Option<&Script>) {
        let invocation = self.invocation;
        let listed = invocation
            .dependency_file()
            .map(|path| DependencyFile::parse(&self.inputs.read(&path)));
        let listed = listed.filter(|file| !file.sources.is_empty());
        let reads_all = reads.may_be_any || self.abilities.contains(&Ability::ListsVariables);
        for (name, by) in
            invocation.variables_read(reads, reads_all, listed.as_ref(), self.has_messages)
        {
            let value = invocation.variable(&name).unwrap_or_default();
            let held = Vec::from_iter(invocation.anchors.marked_in(value));
            let why = match (by, invocation.work, script) {
                _ if held.is_empty() => None,
                (ReadBy::Toolchain, ..) => None,
                (ReadBy::Rustc, ..) => (!self.only_includes(&name, value, listed.as_ref()))
                    .then_some("the crate reads it with `env!`"),
                (ReadBy::Code, ..) if reads_all => Some("the step may read any variable"),
                (ReadBy::Code, Work::Crate(_), _) => Some("a macro reads it"),
                (ReadBy::Code, _, None) => {
                    Some("the script reads it, and its source was not found")
                }
                (ReadBy::Code, _, Some(script)) => script
                    .looks_into(&[b"\"", &name[..], b"\""].concat())
                    .then_some(LOOKS_INTO),
            };
            for (anchor, why) in held.into_iter().zip(why.into_iter().cycle()) {
                self.bind(anchor, &name, why);
            }
            self.lookups.insert(Condition::variable(&name));
        }
    }

    /// The ways other than variables by which a macro, a build script or a program under one learns of a path.
    fn review_code(&mut self, reads: &Reads, script: Option<&Script>) {
        let folder = &self.invocation.location.folder;
        let mut leaks = Vec::from_iter(
            reads
                .stranger
                .iter()
                .map(|name| (&name[..], "the step runs that program")),
        );
        match script {
            Some(script) => {
                let functions = PATH_FUNCTIONS.iter().filter(|name| script.looks_into(name));
                leaks.extend(functions.map(|name| (*name, LOOKS_INTO)));
                if script.relates_paths() {
                    self.lookups.insert(position_of_target());
                }
            }
            None if self.abilities.contains(&Ability::ReadsArguments) => {
                leaks.push((b"env::args", "a macro may read them"))
            }
            None if reads.has_asked_for_folder => {
                self.bind_holder(folder, "current_dir", "a macro asks for the current folder")
            }
            None => {}
        }
        for (subject, why) in leaks {
            self.bind_holder(folder, subject, why);
            self.bind(Anchor::Target, subject, why);
        }
    }

    /// Whether `env!` gave a folder's path only to `include!` and its like.
    fn only_includes(&self, name: &[u8], value: &[u8], listed: Option<&DependencyFile>) -> bool {
        let mut sources = listed.into_iter().flat_map(|file| &file.sources);
        let mut code = self
            .texts
            .iter()
            .filter(|path| !matches(DATA.as_bytes(), path.name()));
        sources.any(|source| source.strip(&Path::new(value)).is_some())
            && code.all(|path| only_includes(&self.inputs.read(path), name))
    }

    fn review_arguments(&mut self, arguments: &Arguments) {
        let anchors = self.invocation.anchors;
        for argument @ Argument { name, value } in &arguments.all {
            let is_setting = |option, names: &str| {
                *name == option && matches(names.as_bytes(), &argument.setting())
            };
            let held = match *name {
                "--remap-path-prefix" => Vec::from_iter(anchors.marked_in(map_in(value).1)),
                _ if is_setting("-C", RECORD_THE_OUTPUT)
                    && !matches(b"*={off,no,n,false}", value) =>
                {
                    Anchor::ALL.into()
                }
                "-Z" if !is_setting("-Z", PLAIN_UNSTABLE) => Anchor::ALL.into(),
                _ if name.is_empty() || matches(NAME_FILES.as_bytes(), name.as_bytes()) => continue,
                _ if is_setting("-C", SETTINGS_THAT_NAME_FILES) => continue,
                _ => anchors.marked_in(value).collect(),
            };
            for anchor in held {
                self.bind(anchor, argument.text(), "rustc is given that argument");
            }
        }
    }

    /// rustc records the current folder, each source and the sources of Rust's own library, unless a map hides them.
    fn review_sources(&mut self, arguments: &Arguments) {
        let Invocation {
            anchors, location, ..
        } = self.invocation;
        let is_in_scope = arguments
            .values("--remap-path-scope")
            .all(|scope| scope == b"all");
        let maps = Vec::from_iter(
            arguments
                .values("--remap-path-prefix")
                .map(|map| Path::new(map_in(map).0).tidy()),
        );
        let paths = [&location.folder]
            .into_iter()
            .chain(&self.texts)
            .chain(anchors.spelled(Anchor::Toolchain));
        for path in Vec::from_iter(paths.cloned()) {
            let anchor_of = |path: &Path| anchors.holding(path).map(|(anchor, _)| anchor);
            let applied = maps
                .iter()
                .rfind(|old| old.is_absolute() && path.strip(old).is_some());
            if !(is_in_scope && applied.is_some_and(|old| anchor_of(old) == anchor_of(&path))) {
                let why =
                    format!("it records the paths of sources; {REMAP_SETTING} keeps them out");
                self.bind_holder(&path, "rustc", &why);
            }
        }
    }

    pub fn mode_use(&self, accesses: &Accesses, umask: u32) -> ModeUse {
        let own = match () {
            () if self.abilities.contains(&Ability::UsesModes) => Modes::Any,
            () if self.abilities.contains(&Ability::CopiesModes) => Modes::Copied,
            () => Modes::Ignored,
        };
        accesses.mode_use(umask, own)
    }

    /// Whether the time of the file or folder at an absolute path is an input.
    pub fn is_dated(&self, path: &Path) -> bool {
        let is_own = path.is_within(&self.invocation.location.folder)
            || path.is_within(&self.invocation.location.root);
        self.abilities.contains(&Ability::AsksForTimes)
            && is_own
            && !matches!(
                self.invocation.anchors.holding(path),
                Some((Anchor::Target, _))
            )
    }

    /// What the tracer found, with the names that it has in any checkout.
    pub fn settle(&mut self, mut effects: Effects) -> Effects {
        if !self.has_messages {
            effects
                .observations
                .retain(|seen| seen.condition() != Some(&Condition::TerminalWidth));
        }
        self.lookups.extend(self.invocation.rename(&mut effects));
        for Observation { path, state } in &effects.observations {
            if let State::Link(target) = state {
                self.bind_holder(
                    &Path::new(&target[..]),
                    path,
                    "that symbolic link points into it",
                );
            }
        }
        if let Some(object) = object_named_after_folder(&effects.trees) {
            self.bind(
                Anchor::Target,
                object,
                "the `cc` crate names the object after a hash of it",
            );
        }
        effects
    }

    /// The record's observations: those of the anchors, then `traced`, then the rest. `files` answers for what is not a file.
    pub fn observations(
        self,
        traced: Vec<Observation>,
        files: &dyn Files,
    ) -> Result<Vec<Observation>, Reason> {
        let observe = |lookup| Observation::asking(files, lookup);
        let places =
            self.bound
                .into_iter()
                .map(|(anchor, subject, detail)| Condition::AnchorPath {
                    anchor: anchor.name().into(),
                    subject,
                    detail,
                });
        let mut all = places.map(observe).collect::<Result<Vec<_>, Reason>>()?;
        all.extend(traced);
        for lookup in self.lookups {
            all.push(observe(lookup)?);
        }
        if self.has_messages {
            all.push(observe(Condition::Display)?);
        }
        Ok(all)
    }
}

/// The old path of a `--remap-path-prefix`, and the new.
fn map_in(value: &[u8]) -> (&[u8], &[u8]) {
    let at = memchr::memrchr(b'=', value).unwrap_or_default();
    (&value[..at], value.get(at + 1..).unwrap_or_default())
}

/// Whether rustup's settings give some folder a toolchain of its own.
fn has_overrides(settings: &[u8]) -> bool {
    memmem::find(settings, b"[overrides]").is_some_and(|at| split(&settings[at..]).is_some())
}

/// An object whose source the step wrote too. Its name starts with a hash of the source's folder.
fn object_named_after_folder(trees: &[OutputTree]) -> Option<Path> {
    let outputs = Vec::from_iter(
        trees
            .iter()
            .flat_map(OutputTree::paths)
            .map(|(path, _)| path),
    );
    let stem = |name: &[u8]| name[..memchr::memrchr(b'.', name).unwrap_or(name.len())].to_vec();
    let sources = outputs
        .iter()
        .filter(|path| matches(b"*.{c,cc,cpp,cxx,s,S}", path.name()));
    let sources = BTreeSet::from_iter(sources.map(|path| stem(path.name())));
    outputs
        .iter()
        .find(|path| {
            matches(b"????????????????-*.o", path.name())
                && sources.contains(&stem(&path.name()[17..]))
        })
        .cloned()
}
