//! The context of a command that `autocache run` was given.

use crate::digest::Digest;
use crate::environment::{EnvironmentRules, Variable};
use crate::fingerprint::{Part, label};
use crate::inputs::Declared;
use crate::place::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Only this root and current folder get hits.
    Bound,
    /// Any checkout gets hits, unless the root shows in the result.
    Relocatable,
}

#[derive(Debug, Clone)]
pub struct Command<'a> {
    /// The name that the tool was called by.
    pub name: &'a [u8],
    /// The digest of the program that the name leads to.
    pub tool: Digest,
    pub arguments: &'a [Vec<u8>],
    pub environment: &'a [Variable],
    pub rules: &'a EnvironmentRules,
    pub declared: &'a Declared,
    pub place: &'a Place,
    pub sharing: Sharing,
    /// The processor and operating system.
    pub platform: &'a str,
    /// It decides the modes of new files.
    pub umask: u32,
    pub stdin: Option<Digest>,
    pub extra: &'a [Vec<u8>],
}

impl Command<'_> {
    pub fn context(&self) -> Vec<Part> {
        let spell = |text: &[u8]| match self.sharing {
            Sharing::Bound => text.to_vec(),
            Sharing::Relocatable => self.place.mark(text),
        };
        let mut parts = vec![
            Part::new(label::FRONT_END, "run"),
            Part::named(label::TOOL, spell(self.name), self.tool.as_bytes()),
            Part::new(label::TARGET, self.platform),
            Part::new(label::FOLDER, self.place.current()),
            Part::new(label::UMASK, format!("{:03o}", self.umask)),
            match self.sharing {
                Sharing::Bound => Part::new(label::PLACE, self.place.id().as_bytes()),
                Sharing::Relocatable => Part::named(label::OPTION, "--relocatable", []),
            },
        ];
        parts.extend(
            self.arguments
                .iter()
                .map(|argument| Part::new(label::ARGUMENT, spell(argument))),
        );
        for (option, paths) in [
            ("--in", &self.declared.inputs),
            ("--out", &self.declared.outputs),
        ] {
            let mut paths: Vec<_> = paths.iter().collect();
            paths.sort_unstable();
            paths.dedup();
            parts.extend(
                paths
                    .into_iter()
                    .map(|path| Part::named(label::OPTION, option, path)),
            );
        }
        parts.extend(
            self.extra
                .iter()
                .map(|text| Part::secret(label::EXTRA, [], text)),
        );
        parts.extend(
            self.stdin
                .map(|digest| Part::new(label::STDIN, digest.as_bytes())),
        );
        parts.extend(self.rules.parts(self.environment));
        parts
    }
}
