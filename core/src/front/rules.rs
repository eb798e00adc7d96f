//! A project's `[[step]]` rules, and the settings that they give one step.

use std::collections::BTreeSet;

use super::environment::EnvironmentRules;
use crate::base::{Cause, Location, Path, Reason, pattern};
use crate::record::Part;
use crate::tools::program_and_script;
use crate::trace::Vouched;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StepRule {
    /// The file and the line that it is on.
    pub origin: String,
    /// A pattern for a name, or with a slash for a path from the root. A rule has this, `package` or both.
    pub program: Option<String>,
    /// A pattern for the name of the cargo package that a Rust step belongs to.
    pub package: Option<String>,
    pub cache: Option<bool>,
    pub deterministic: Option<bool>,
    /// Patterns for paths from the root.
    pub ignore: Vec<String>,
    pub env: Vec<String>,
    pub ignore_env: Vec<String>,
}

impl StepRule {
    /// A warning if one of `rules` names the plugin at `module`, since no rule has an effect on a plugin.
    pub fn warning_for_plugin(rules: &[Self], module: Path) -> Option<String> {
        let paths = [module];
        let rule = rules.iter().find(|rule| rule.names(&paths, None))?;
        Some(format!(
            "the [[step]] rule at {} has no effect on a plugin, which sees only what its options grant",
            rule.origin
        ))
    }

    /// `paths` are those that a word of the command may mean.
    fn names(&self, paths: &[Path], package: Option<&[u8]>) -> bool {
        if let Some(wanted) = &self.package
            && !package.is_some_and(|name| pattern::matches(wanted.as_bytes(), name))
        {
            return false;
        }
        let Some(written) = self.program.as_ref().map(String::as_bytes) else {
            return true;
        };
        let pattern = Path::new(written).tidy();
        paths.iter().any(|path| match written.contains(&b'/') {
            true => {
                pattern.is_absolute() == path.is_absolute() && pattern::matches_path(&pattern, path)
            }
            false => pattern::matches(written, path.name()),
        })
    }
}

/// cargo has two layouts of its build folder, and a rule may have been written for either. For a build script at
/// `build/PACKAGE/HASH/…/build_script_NAME`, this is its path in the other: `build/PACKAGE-HASH/build-script-NAME`.
fn in_flat_layout(script: &Path, package: &[u8]) -> Option<Path> {
    let is_package_folder = |folder: &Path| {
        folder.name() == package
            && folder
                .parent()
                .is_some_and(|above| above.name() == b"build")
    };
    let mut folders = std::iter::successors(script.parent(), Path::parent);
    let unit = folders.find(|folder| {
        folder
            .parent()
            .is_some_and(|above| is_package_folder(&above))
    })?;
    let name = match script.name().strip_prefix(b"build_script_") {
        Some(rest) => [b"build-script-", rest.split(|&byte| byte == b'-').next()?].concat(),
        None => script.name().into(),
    };
    Some(
        unit.parent()?
            .parent()?
            .join([package, b"-", unit.name()].concat())
            .join(name),
    )
}

/// What the options and the settings files say of one step.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StepSettings {
    pub environment: EnvironmentRules,
    /// Patterns for the paths that are neither inputs nor outputs. Each is written as a record's paths are, or starts with `~`.
    pub ignored: Vec<Path>,
    /// The cargo package, for a Rust step.
    pub package: Option<Vec<u8>>,
    /// Where the rule is that keeps the step out of the cache.
    pub excluded_by: Option<String>,
    /// The user says that the clock, random numbers, the user and the machine do not reach the result.
    pub is_deterministic: bool,
    /// The word that a rule names, and whether a rule says `cache = true` in so many words.
    pub named: Option<(Vec<u8>, bool)>,
}

impl StepSettings {
    /// Adds each of `rules` that applies to the command `words`. `find` says where `PATH` leads for a name.
    pub fn apply(
        &mut self,
        rules: &[StepRule],
        words: &[&[u8]],
        location: &Location,
        find: &dyn Fn(&[u8]) -> Option<Path>,
    ) {
        if rules.is_empty() {
            return;
        }
        let package = self.package.as_deref();
        let meanings = |word| {
            let found = find(word).map(|found| location.locate(found.as_bytes()));
            let located = location.locate(word);
            let flat = package.and_then(|package| in_flat_layout(&located, package));
            (
                word,
                Vec::from_iter(found.into_iter().chain(flat).chain([located])),
            )
        };
        let meanings = Vec::from_iter(program_and_script(words).into_iter().map(meanings));
        for rule in rules {
            let Some((word, _)) = meanings
                .iter()
                .rfind(|(_, paths)| rule.names(paths, package))
            else {
                continue;
            };
            let was_insisted_on = self.named.take().is_some_and(|(_, insists)| insists);
            self.named = Some((word.to_vec(), rule.cache.unwrap_or(was_insisted_on)));
            self.environment.keyed.extend_from_slice(&rule.env);
            self.environment.ignored.extend_from_slice(&rule.ignore_env);
            self.ignored.extend(
                rule.ignore
                    .iter()
                    .map(|pattern| Path::new(pattern.as_bytes()).tidy()),
            );
            self.is_deterministic = rule.deterministic.unwrap_or(self.is_deterministic);
            if let Some(cache) = rule.cache {
                self.excluded_by = (!cache).then(|| rule.origin.clone());
            }
        }
    }

    pub fn check_included(&self) -> Result<(), Reason> {
        self.excluded_by
            .as_ref()
            .map_or(Ok(()), |origin| Err(Cause::Excluded.about(origin)))
    }

    /// What the user has vouched for. `is_asked_for` says that the step is a command of `autocache run`.
    pub fn vouched(&self, is_asked_for: bool) -> Vouched {
        match (self.is_deterministic, is_asked_for) {
            (true, _) => Vouched::Deterministic,
            (_, true) => Vouched::UnknownCode,
            _ => Vouched::Nothing,
        }
    }

    /// What the ignored paths and `deterministic` add to a key.
    pub fn key_parts(&self) -> impl Iterator<Item = Part> {
        let patterns = BTreeSet::from_iter(&self.ignored).into_iter();
        let vouched = self
            .is_deterministic
            .then(|| Part::option("deterministic", "true"));
        patterns
            .map(|pattern| Part::option("--ignore", pattern))
            .chain(vouched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_script_has_one_name_in_every_version_of_cargo() {
        for name in [
            "build-script-build",
            "build_script_build",
            "build_script_build-0f",
        ] {
            let script = Path::new(format!("target/debug/build/a-sys/0f/out/{name}"));
            let flat = Path::new("target/debug/build/a-sys-0f/build-script-build");
            assert_eq!(in_flat_layout(&script, b"a-sys"), Some(flat));
        }
    }
}
