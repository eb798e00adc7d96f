//! The context of a command.

use std::collections::BTreeSet;

use super::markers::Markers;
use crate::base::pattern::matches_any;
use crate::base::{Digest, Location};
use crate::check::Declared;
use crate::front::cc::steers_toolchain;
use crate::front::environment::{EnvironmentRules, Variable};
use crate::front::rules::StepSettings;
use crate::record::{Part, StepKind, label};
use crate::trace::umask_part;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Only this root and current folder get hits.
    Bound,
    /// Any checkout gets hits, unless the root shows in the result.
    Relocatable,
}

#[derive(Debug, Clone)]
pub struct Command<'a> {
    /// `Run`, or a traced command.
    pub kind: StepKind,
    /// The name that the tool was called by.
    pub name: &'a [u8],
    /// The digest of the program that the name leads to.
    pub tool: Digest,
    pub arguments: &'a [Vec<u8>],
    pub environment: &'a [Variable],
    pub settings: &'a StepSettings,
    pub declared: &'a Declared,
    pub location: &'a Location,
    pub sharing: Sharing,
    /// For the paths that a result's text may have.
    pub markers: &'a Markers,
    /// The processor and operating system.
    pub platform: &'a str,
    /// It decides the modes of new files.
    pub umask: u32,
    /// The `remap_paths` setting, which changes what the compiles inside a step make.
    pub remaps_paths: bool,
    pub stdin: Option<Digest>,
    pub extra: &'a [Vec<u8>],
}

impl Command<'_> {
    pub fn context(&self) -> Vec<Part> {
        let keyed_form = |text: &[u8]| match self.sharing {
            Sharing::Bound => text.to_vec(),
            Sharing::Relocatable => self.location.mark(&self.markers.mark_argument(text)),
        };
        let mut parts = vec![
            self.kind.part(),
            Part::named(label::TOOL, keyed_form(self.name), self.tool.as_bytes()),
            Part::new(label::TARGET, self.platform),
            Part::new(label::FOLDER, self.location.current()),
        ];
        parts.extend(umask_part(self.kind, self.umask));
        parts.push(match self.sharing {
            Sharing::Bound => Part::new(label::PLACE, self.location.id().as_bytes()),
            Sharing::Relocatable => Part::option("--relocatable", []),
        });
        parts.extend(
            self.arguments
                .iter()
                .map(|text| Part::argument(keyed_form(text))),
        );
        let [inputs, outputs] =
            [&self.declared.inputs, &self.declared.outputs].map(BTreeSet::from_iter);
        parts.extend(inputs.into_iter().map(|path| Part::option("--in", path)));
        parts.extend(
            outputs
                .into_iter()
                .map(|path| Part::output(self.markers.in_record(path))),
        );
        for text in self.extra {
            parts.push(Part::secret(label::EXTRA, [], text));
        }
        parts.extend(self.stdin.map(Part::stdin));
        parts.extend(self.settings.key_parts());
        let rules = &self.settings.environment;
        let is_keyed = |Variable { name, .. }: &&Variable| match self.kind {
            _ if matches_any(&rules.keyed, name) => true,
            // No `getenv` shows that the loader reads one.
            StepKind::Link => steers_toolchain(name),
            kind => !observes_variables(kind, rules),
        };
        let marked = |Variable { name, value }: &Variable| Variable {
            name: name.clone(),
            value: self.markers.mark(value),
        };
        parts.extend(rules.parts(&Vec::from_iter(
            self.environment.iter().filter(is_keyed).map(marked),
        )));
        let (make, arguments) = (
            rules.make_flags(self.environment),
            self.arguments.iter().map(Vec::as_slice),
        );
        if make.matter_to(arguments.chain([self.name])) {
            parts.push(Part::secret(
                label::VARIABLE,
                "MAKEFLAGS",
                make.digest().as_bytes(),
            ));
        }
        if self.remaps_paths && self.kind.is_traced() {
            parts.push(Part::option("remap_paths", []));
        }
        parts.extend(self.kind.rules_part());
        parts
    }
}

/// Whether a step's record decides which variables it depends on, so that its key has only those that the user named.
pub fn observes_variables(kind: StepKind, rules: &EnvironmentRules) -> bool {
    matches!(kind, StepKind::Tool | StepKind::TracedRun) && !rules.strict
}
