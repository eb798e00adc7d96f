//! A module whose tool makes several files, and learns only as it runs which files it reads.

use std::collections::BTreeMap;
use std::path::Path;

use autocache_core::base::Files;
use autocache_core::record::Artifact;

use super::modules::Family;
use super::{ArtifactType, AutoManCache, Built, Fingerprint, Inputs};
use crate::disk::Disk;
use crate::store::{Content, NewEntry};

/// The name of an entry's last artifact, which holds its warnings.
const WARNINGS: &str = "warnings";

/// What one run of a tool made. It comes back from the cache whole or not at all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Generated {
    /// The bytes of each file, by a name of the caller's choice.
    pub files: BTreeMap<String, Vec<u8>>,
    /// What the tool had to say. Print it after a hit as after a miss.
    pub warnings: String,
}

impl Generated {
    /// Adds a file, or replaces the one of that name.
    #[must_use]
    pub fn with_file(mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.insert(name.into(), bytes.into());
        self
    }

    /// Sets `warnings`.
    #[must_use]
    pub fn with_warnings(mut self, warnings: impl Into<String>) -> Self {
        self.warnings = warnings.into();
        self
    }
}

impl AutoManCache {
    /// A module's files and warnings: from the cache, or else from `generate`, and then stored.
    ///
    /// `generate` reads through [`Inputs`] whatever the fingerprint does not cover, by paths that start at `root`. The fingerprint
    /// and the module's name must cover what decides those paths, such as where the source is under the root and the folders that
    /// are searched. Otherwise it is as [`Self::get_or_build`].
    ///
    /// ```
    /// use autocache::{ArtifactType, AutoManCache, CompilationTarget, Fingerprint, Generated, Inputs, ToolIdentity};
    ///
    /// # let (store, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let root = project.path();
    /// let cache = AutoManCache::new(store.path(), "shop")?;
    /// let target = CompilationTarget::new("c", ToolIdentity::new("schemac", "1.0"));
    /// let fingerprint = Fingerprint::compute("import money", &target, &[]);
    /// let generate = |inputs: &Inputs| -> std::io::Result<Generated> {
    ///     let money = inputs.read("money.schema")?;
    ///     Ok(Generated::default().with_file("order.h", money).with_warnings("`money` is not used\n"))
    /// };
    /// let build = || cache.get_or_generate("order", &ArtifactType::named("schema"), &fingerprint, root, generate);
    ///
    /// std::fs::write(root.join("money.schema"), "cents")?;
    /// assert!(!build()?.hit && build()?.hit);
    /// std::fs::write(root.join("money.schema"), "pence")?;
    /// assert_eq!(build()?.reasons[0].to_string(), "`money.schema` changed");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn get_or_generate<E>(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
        root: impl AsRef<Path>,
        generate: impl FnOnce(&Inputs) -> Result<Generated, E>,
    ) -> Result<Built<Generated>, E> {
        let module = self.module_of(Family::GENERATED, module, artifact_type, fingerprint);
        let inputs = Inputs::new(root.as_ref());
        let disk = match Disk::new(inputs.root().into(), inputs.root().into()) {
            Ok(disk) => disk,
            Err(error) => return module.without_cache(error, || generate(&inputs)),
        };
        let load = |artifacts: &[Artifact]| {
            let (warnings, files) = artifacts.split_last()?;
            let file = |file: &Artifact| Some((file.name.clone(), module.read(file)?));
            Some(Generated {
                files: files.iter().map(file).collect::<Option<_>>()?,
                warnings: String::from_utf8(module.read(warnings)?).ok()?,
            })
        };
        let save = |made: &Generated, entry: &mut NewEntry| {
            entry.record.observations = inputs.observations()?;
            let files = (made.files.iter()).map(|(name, bytes)| (&name[..], &bytes[..]));
            let all = files.chain([(WARNINGS, made.warnings.as_bytes())]);
            let all = Vec::from_iter(all.map(|(name, bytes)| (name, Content::Bytes(bytes))));
            entry.add_artifacts(&self.engine.store, &all)
        };
        module.perform(Some(&disk as &dyn Files), &load, &save, || {
            generate(&inputs)
        })
    }
}
