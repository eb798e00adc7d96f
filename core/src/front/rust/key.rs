//! The key of a Rust step, and what it knows before it runs.

use super::anchors::{Anchor, Anchors};
use super::arguments::{Argument, Arguments, split};
use crate::base::{Digest, Fields, Key, Location, Path};
use crate::front::environment::Variable;
use crate::front::rules::StepSettings;
use crate::record::{Dependency, DependencyHash, Part, Step, StepKind, label};
use crate::trace::{CrateSearch, umask_part};

/// It only lays messages out, so it is a condition of the records that have some.
const WIDTH: &str = "--diagnostic-width";

#[derive(Debug, Clone)]
pub enum Work {
    Crate(Arguments),
    /// With the script's `OUT_DIR`.
    BuildScript(Path),
}

#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    pub work: &'a Work,
    pub anchors: &'a Anchors,
    /// With no aliases.
    pub location: &'a Location,
    pub environment: &'a [Variable],
    pub settings: &'a StepSettings,
    /// As the step was called.
    pub program: &'a Path,
}

impl Invocation<'_> {
    pub fn kind(&self) -> StepKind {
        match self.work {
            Work::Crate(_) => StepKind::Rustc,
            Work::BuildScript(_) => StepKind::BuildScript,
        }
    }

    pub(super) fn arguments(&self) -> Option<&Arguments> {
        match self.work {
            Work::Crate(arguments) => Some(arguments),
            Work::BuildScript(_) => None,
        }
    }

    pub(super) fn absolute(&self, written: &[u8]) -> Path {
        match written.starts_with(b"/") {
            true => Path::new(written).tidy(),
            false => self.location.folder.join(written).tidy(),
        }
    }

    /// The absolute paths at or under which the arguments let the step write.
    pub fn outputs(&self) -> Vec<Path> {
        let arguments = match self.work {
            Work::Crate(arguments) => arguments,
            Work::BuildScript(folder) => return vec![folder.clone()],
        };
        let named = arguments
            .value("-o")
            .into_iter()
            .chain(arguments.output_folder());
        let named = named.chain(arguments.emits().filter_map(|(_, path)| path));
        named.map(|path| self.absolute(path)).collect()
    }

    /// The absolute path that the step is known by from one build to the next.
    pub fn main_output(&self) -> Path {
        match self.work {
            Work::BuildScript(folder) => folder.clone(),
            Work::Crate(arguments) => match arguments.value("-o") {
                Some(file) => self.absolute(file),
                None => (self.absolute(arguments.output_folder().unwrap_or_default()))
                    .join(arguments.output_stem()),
            },
        }
    }

    /// Whether the output at `path` is a dependency file.
    pub fn is_dependency_file(&self, path: &Path) -> bool {
        let mut emits = self.arguments().into_iter().flat_map(Arguments::emits);
        emits.any(|(kind, own)| {
            kind == b"dep-info"
                && own.map_or(path.name().ends_with(b".d"), |own| {
                    Path::new(own).name() == path.name()
                })
        })
    }

    /// Where rustc writes its dependency file, if it writes one and the arguments say where.
    pub fn dependency_file(&self) -> Option<Path> {
        let arguments = self.arguments()?;
        match arguments.emits().find(|(kind, _)| *kind == b"dep-info")? {
            (_, Some(path)) => Some(self.absolute(path)),
            _ if arguments.value("-o").is_some() => None,
            _ => Some(Path::new([self.main_output().as_bytes(), b".d"].concat())),
        }
    }

    /// The folder of rustc's incremental state, and how the names of this crate's folders in it start.
    pub fn incremental_state(&self) -> Option<(Path, Vec<u8>)> {
        let arguments = self.arguments()?;
        let folder = self.absolute(arguments.codegen("incremental")?);
        Some((folder, [&arguments.crate_name()[..], b"-"].concat()))
    }

    /// `without_links` resolves an absolute path.
    pub fn crate_search(&self, without_links: impl Fn(&Path) -> Path) -> Option<CrateSearch> {
        let arguments = self.arguments()?;
        let folders = |kind| {
            let spelled = arguments
                .search_folders(kind)
                .map(|folder| self.absolute(folder));
            let mut forms =
                Vec::from_iter(spelled.flat_map(|folder| [without_links(&folder), folder]));
            forms.dedup();
            forms
        };
        Some(CrateSearch {
            dependencies: folders("dependency"),
            native: folders("native"),
            incremental: self
                .incremental_state()
                .map(|(folder, _)| without_links(&folder)),
            source: Some(without_links(&self.absolute(&arguments.source))),
        })
    }

    /// Whether the package is not the project's own, so that another checkout which builds it does the same work.
    pub fn is_foreign(&self) -> bool {
        let anchor = self.anchors.holding(&self.location.folder);
        anchor.is_some_and(|(anchor, _)| anchor == Anchor::CargoHome)
    }

    /// `words` are the program's name and its arguments, and `tool` is the program's digest.
    pub fn step(
        &self,
        words: &[Vec<u8>],
        tool: Digest,
        platform: &str,
        umask: u32,
        remaps_paths: bool,
    ) -> Step {
        let (kind, mark) = (self.kind(), |text: &[u8]| self.anchors.mark(text));
        let mut step = Step::of_context(vec![
            kind.part(),
            Part::named(label::TOOL, mark(&words[0]), tool.as_bytes()),
            Part::new(label::TARGET, platform),
            Part::new(label::FOLDER, mark(self.location.folder.as_bytes())),
        ]);
        step.context.extend(umask_part(kind, umask));
        match self.work {
            Work::Crate(arguments) => self.add_arguments(arguments, &mut step),
            Work::BuildScript(_) => {
                step.context
                    .extend(words[1..].iter().map(|word| Part::argument(mark(word))));
            }
        }
        let mut outputs = self.outputs();
        if let Some(arguments) = self.arguments().filter(|_| outputs.is_empty()) {
            let library = [b"lib", &arguments.output_stem()[..], b".rlib"].concat();
            outputs.extend([arguments.source_stem(), library].map(|name| self.absolute(&name)));
        }
        let named = outputs
            .iter()
            .map(|path| self.record_name(&self.location.locate(path.as_bytes())));
        step.context.extend(named.map(Part::output));
        step.context.extend(self.settings.key_parts());
        step.context
            .extend(self.settings.environment.parts(&self.keyed_variables()));
        step.context
            .extend(remaps_paths.then(|| Part::option("remap_paths", [])));
        step.context.extend(kind.rules_part());
        step
    }

    fn add_arguments(&self, arguments: &Arguments, step: &mut Step) {
        let mut hashes = Vec::new();
        for argument in &arguments.all {
            let Argument { name, value } = argument;
            let text = self.anchors.mark(&argument.text());
            match (*name, split(value)) {
                (WIDTH, _) => {}
                ("--extern", Some((name, _))) => step.dependencies.push(Dependency {
                    name: name.into(),
                    hash: DependencyHash::Fingerprint(Key::from_bytes(
                        *Digest::of(text).as_bytes(),
                    )),
                }),
                // These change with every other setting, and would hide it among the reasons for a miss.
                ("-C", Some((b"metadata" | b"extra-filename", _))) => hashes.push(text),
                // An anchor that is reached through a link has two maps, which read the same here.
                ("--remap-path-prefix", _)
                    if step.context.last() == Some(&Part::argument(&text)) => {}
                _ => step.context.push(Part::argument(text)),
            }
        }
        step.context.push(Part::new(
            "hash that cargo gives the crate",
            hashes.join(&b' '),
        ));
    }

    /// A hash of the arguments that only lay messages out.
    pub fn display(&self) -> Digest {
        let mut fields = Fields::default();
        fields.push(
            self.arguments()
                .and_then(|all| all.value(WIDTH))
                .unwrap_or_default(),
        );
        fields.digest("autocache 1 display")
    }
}
