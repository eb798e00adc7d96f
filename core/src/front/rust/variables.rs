//! Which variables a Rust step depends on.

use std::collections::BTreeMap;

use super::dependency_file::DependencyFile;
use super::key::{Invocation, Work};
use crate::base::pattern::{matches, matches_any};
use crate::base::{Digest, Fields, Path};
use crate::front::cc::steers_toolchain;
use crate::front::environment::{LEAD_TO_FILES, NEVER_MATTER, Variable};
use crate::tools::DISPLAY;
use crate::trace::{ReadBy, Reads};

/// What cargo tells a build script. A script may go through them all with `env::vars_os`, which cannot be watched.
const OF_BUILD_SCRIPTS: &str = "{CARGO_{CFG,FEATURE,PKG,MANIFEST}_*,CARGO_ENCODED_RUSTFLAGS,DEP_*,OUT_DIR,TARGET,HOST,PROFILE,OPT_LEVEL,DEBUG}";
/// A toolchain uses these only on its way to files, which the tracer sees, or in its messages when it fails.
const IDLE: &str = "{HOME,PWD,LANG,LANGUAGE,LC_*,RUST_BACKTRACE,RUST_LIB_BACKTRACE}";

impl Invocation<'_> {
    pub(super) fn variable(&self, name: &[u8]) -> Option<&[u8]> {
        let found = self.environment.iter().find(|one| one.name == name);
        found.map(|one| &one.value[..])
    }

    /// The absolute folders of `PATH`.
    pub fn search_path(&self) -> Vec<Path> {
        let folders = self
            .variable(b"PATH")
            .into_iter()
            .flat_map(|all| all.split(|&byte| byte == b':'));
        folders.map(|folder| self.absolute(folder)).collect()
    }

    /// Those that go into the key, with markers in their values. No `getenv` shows that the loader reads one, or a compile that hit.
    pub(super) fn keyed_variables(&self) -> Vec<Variable> {
        let is_script = matches!(self.work, Work::BuildScript(_));
        let keyed = self.environment.iter().filter(|Variable { name, .. }| {
            steers_toolchain(name)
                || matches_any(&self.settings.environment.keyed, name)
                || (is_script && matches(OF_BUILD_SCRIPTS.as_bytes(), name))
        });
        let marked = keyed.map(|Variable { name, value }| Variable {
            name: name.clone(),
            value: self.anchors.mark(value),
        });
        marked.collect()
    }

    fn whole_environment(&self) -> Vec<&[u8]> {
        self.settings.environment.all_that_matter(self.environment)
    }

    /// What a record observes of a variable. The empty name stands for the names of them all.
    pub fn variable_digest(&self, name: &[u8]) -> Digest {
        let mut fields = Fields::default();
        if name.is_empty() {
            fields.push_all(self.whole_environment());
        } else if let Some(value) = self.variable(name) {
            fields.push(self.anchors.mark(value));
        }
        fields.digest("autocache 1 variable")
    }

    /// The variables that a run depends on, each with the reader of which least is known.
    pub(super) fn variables_read(
        &self,
        reads: &Reads,
        may_be_any: bool,
        listed: Option<&DependencyFile>,
        has_messages: bool,
    ) -> BTreeMap<Vec<u8>, ReadBy> {
        // With no dependency file, rustc's own reads cannot be told from those of `env!`.
        let is_own = |by| {
            by == ReadBy::Toolchain
                || (by == ReadBy::Rustc && (listed.is_some() || self.arguments().is_none()))
        };
        let is_json = self.arguments().and_then(|all| all.value("--error-format")) == Some(b"json");
        let mut all = BTreeMap::new();
        for (name, &by) in &reads.variables {
            let is = |pattern: &str| matches(pattern.as_bytes(), name);
            let is_idle = is_own(by)
                && (is(LEAD_TO_FILES) || is(IDLE) || ((is_json || !has_messages) && is(DISPLAY)));
            if !(is_idle || is(NEVER_MATTER) || name.is_empty()) {
                all.insert(
                    name.clone(),
                    if is_own(by) { ReadBy::Toolchain } else { by },
                );
            }
        }
        for name in listed.iter().flat_map(|file| &file.variables) {
            let by = all.entry(name.clone()).or_insert(ReadBy::Rustc);
            *by = ReadBy::Rustc.max(*by);
        }
        if may_be_any {
            let names = self.whole_environment().into_iter().chain([&[][..]]);
            all.extend(names.map(|name| (name.to_vec(), ReadBy::Code)));
        }
        all.retain(|name, _| !self.settings.environment.ignores(name));
        all
    }
}
