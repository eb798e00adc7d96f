//! One project's view of the store.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::modules::{Family, Module, readable_key};
use super::{ArtifactType, AutoCache, Built, Fingerprint};
use crate::error::Result;
use crate::store::Content;

/// Caches one project's modules. It dereferences to [`AutoCache`] for the management calls.
///
/// The project's name is a label and no part of a key, so projects that build the same module for the same target share an
/// entry. A module is looked up by its [`Fingerprint`], which covers its source, its target and its dependencies.
/// `autocache explain` shows the reasons for misses in the folder that was current when this was made.
///
/// ```
/// use autocache::{ArtifactType, AutoManCache, CompilationTarget, Fingerprint, ToolIdentity};
///
/// # let folder = tempfile::tempdir()?;
/// let cache = AutoManCache::new(folder.path(), "game")?;
/// let target = CompilationTarget::new("spirv-1.6", ToolIdentity::new("shaderc", "2.1"));
/// let fingerprint = Fingerprint::compute("void main() {}", &target, &[]);
/// let kind = ArtifactType::named("spirv");
///
/// let compile = || Ok::<_, std::io::Error>(vec![3, 2, 35, 7]);
/// let first = cache.get_or_build("water", &kind, &fingerprint, compile)?;
/// assert_eq!((first.hit, first.reasons[0].to_string()), (false, "first run".into()));
/// assert!(cache.get_or_build("water", &kind, &fingerprint, compile)?.hit);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct AutoManCache {
    cache: AutoCache,
    project: String,
    folder: PathBuf,
}

impl AutoManCache {
    /// A view of the store in `dir`; see [`AutoCache::new`].
    pub fn new(dir: impl AsRef<Path>, project: impl Into<String>) -> Result<Self> {
        Ok(Self::with_cache(AutoCache::new(dir)?, project))
    }

    /// A view of the user's store; see [`AutoCache::in_home_dir`].
    pub fn in_home_dir(project: impl Into<String>) -> Result<Self> {
        Ok(Self::with_cache(AutoCache::in_home_dir()?, project))
    }

    /// A view through a handle that is already open, with its limit and policy.
    pub fn with_cache(cache: AutoCache, project: impl Into<String>) -> Self {
        Self {
            cache,
            project: project.into(),
            folder: crate::platform::current_folder().unwrap_or_default(),
        }
    }

    pub(super) fn module(
        &self,
        name: &str,
        kind: &ArtifactType,
        fingerprint: &Fingerprint,
    ) -> Module<'_> {
        self.module_of(Family::PLAIN, name, kind, fingerprint)
    }

    pub(super) fn module_of(
        &self,
        family: Family,
        name: &str,
        kind: &ArtifactType,
        fingerprint: &Fingerprint,
    ) -> Module<'_> {
        let (cache, project, folder) = (&self.cache, &self.project, &self.folder);
        Module::new(cache, project, folder, name, kind, fingerprint, family)
    }

    /// The project's name.
    pub fn project(&self) -> &str {
        &self.project
    }

    /// The module's key, `{module}_{type}_{hash}`, as in `std_io_C_9f2c…` for `std:io`. [`AutoCache`]'s calls take it.
    ///
    /// The hash covers the exact name, so `a:b` and `a_b` never share an entry.
    pub fn generate_cache_key(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
    ) -> String {
        Family::PLAIN.key(module, artifact_type, fingerprint)
    }

    /// A key for anything else, `{name}_{hash}`. The hash covers `name` and each of `parts` in order, and is never a module's.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let cache = autocache::AutoManCache::new(folder.path(), "game")?;
    /// let key = cache.generate_custom_key("atlas", ["packer 3", "1024x1024"]);
    /// assert!(key.starts_with("atlas_") && !cache.contains(&key));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn generate_custom_key(
        &self,
        name: &str,
        parts: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> String {
        let parts: Vec<_> = parts.into_iter().collect();
        let mut fields = vec![name.as_bytes()];
        fields.extend(parts.iter().map(AsRef::as_ref));
        readable_key(&[name], "autocache 1 custom", &fields)
    }

    /// The artifact's read-only file in the store, as from [`AutoCache::get`].
    pub fn query_transpiled(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
    ) -> Option<PathBuf> {
        let module = self.module(module, artifact_type, fingerprint);
        module.query(|artifacts| module.path(artifacts.first()?))
    }

    /// Stores a copy of `file` as the module's artifact.
    pub fn store_transpiled(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
        file: impl AsRef<Path>,
    ) -> Result<()> {
        self.module(module, artifact_type, fingerprint)
            .store(&[("", Content::File(file.as_ref()))])
    }

    /// Puts the artifact at `output` and returns true: as a read-only hard link, or as a copy where that cannot be made.
    ///
    /// On a miss it returns false, and `output` is safe to write: a link from an earlier hit has become a file of its own.
    /// An error is about `output`. After [`Self::get_or_build`] for the same module, it is not counted as a second step.
    pub fn get_or_link(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
        output: impl AsRef<Path>,
    ) -> Result<bool> {
        let output = output.as_ref();
        let module = self.module(module, artifact_type, fingerprint);
        let linked = module.link(&[output], |artifacts| {
            Some((vec![(artifacts.first()?, output)], ()))
        })?;
        Ok(linked.is_some())
    }

    /// The artifact's bytes: from the cache, or else from `build`, and then stored.
    ///
    /// Threads and processes that miss at once build once. The only errors are `build`'s own.
    pub fn get_or_build<E>(
        &self,
        module: &str,
        artifact_type: &ArtifactType,
        fingerprint: &Fingerprint,
        build: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Built<Vec<u8>>, E> {
        let module = self.module(module, artifact_type, fingerprint);
        module.get_or_build(
            |artifacts| module.read(artifacts.first()?),
            build,
            |bytes| vec![("", Content::Bytes(bytes))],
        )
    }
}

impl Deref for AutoManCache {
    type Target = AutoCache;

    fn deref(&self) -> &AutoCache {
        &self.cache
    }
}
