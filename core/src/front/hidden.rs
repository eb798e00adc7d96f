//! Finds where a project's own files name a variable that `--strict-env` hides. The step then probably needs that variable.

use std::collections::{BTreeMap, BTreeSet};

use super::environment::{EnvironmentRules, Treatment, Variable};
use crate::base::{Digest, Fields, Path, show};

/// Other people's code is installed in these. It names many variables that it can do without.
const INSTALLED: [&str; 4] = ["node_modules", "site-packages", ".venv", "vendor"];
/// How many variables one warning names.
const NAMED: usize = 5;

pub struct HiddenVariables<'a> {
    names: BTreeSet<&'a [u8]>,
    /// The first place that names each.
    found: BTreeMap<&'a [u8], String>,
}

impl<'a> HiddenVariables<'a> {
    /// `None` if no variable that could matter is hidden.
    pub fn of(rules: &EnvironmentRules, environment: &'a [Variable]) -> Option<Self> {
        let matters = |name: &&[u8]| {
            rules.treatment(name) == Treatment::Hidden
                && EnvironmentRules::default().treatment(name) == Treatment::Keyed
        };
        let names =
            BTreeSet::from_iter(environment.iter().map(|one| &one.name[..]).filter(matters));
        (!names.is_empty()).then_some(Self {
            names,
            found: BTreeMap::new(),
        })
    }

    /// Stands for a search of the files that `record` identifies, so that its warning can be kept.
    pub fn id(&self, record: &[u8]) -> Digest {
        let mut fields = Fields::default();
        fields.push(record).push_all(Vec::from_iter(&self.names));
        fields.digest("autocache 1 hidden variables")
    }

    /// Whether a path, as a record has it, is one of the project's own files.
    pub fn is_own_file(path: &Path) -> bool {
        path.is_plain()
            && !path
                .parts()
                .any(|part| INSTALLED.iter().any(|name| part == name.as_bytes()))
    }

    /// Searches `text` for each name as a whole word. A binary file names nothing.
    pub fn search(&mut self, place: &str, text: &[u8]) {
        if text.contains(&0) {
            return;
        }
        for word in text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_') {
            if let Some(name) = self.names.get(word) {
                self.found.entry(name).or_insert_with(|| place.into());
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (first, _) = self.found.first_key_value()?;
        let each = self
            .found
            .iter()
            .map(|(name, place)| format!("`{}`, which {place} names", show(name)));
        let more = self
            .found
            .len()
            .checked_sub(NAMED + 1)
            .map(|more| format!("{} more", more + 1));
        let list = Vec::from_iter(each.take(NAMED).chain(more)).join(", and ");
        Some(format!(
            "--strict-env hides {list}; pass a variable that the step needs with an option such as `--env {}`",
            show(first)
        ))
    }
}
