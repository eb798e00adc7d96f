//! A wrapper for each of the built-in back ends: C, Rust and bytecode.

use std::path::{Path, PathBuf};

use autocache_core::record::Artifact;

use super::modules::Module;
use super::{ArtifactType, AutoCache, AutoManCache, Built, Fingerprint};
use crate::error::Result;
use crate::store::Content;

macro_rules! wrapper {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub struct $name(AutoManCache);

        impl $name {
            /// See [`AutoManCache::new`].
            pub fn new(dir: impl AsRef<Path>, project: impl Into<String>) -> Result<Self> {
                AutoManCache::new(dir, project).map(Self)
            }

            /// See [`AutoManCache::in_home_dir`].
            pub fn in_home_dir(project: impl Into<String>) -> Result<Self> {
                AutoManCache::in_home_dir(project).map(Self)
            }

            /// See [`AutoManCache::with_cache`].
            pub fn with_cache(cache: AutoCache, project: impl Into<String>) -> Self {
                Self(AutoManCache::with_cache(cache, project))
            }

            /// The project's view, for keys and the management calls.
            pub fn cache(&self) -> &AutoManCache {
                &self.0
            }
        }

        impl From<AutoManCache> for $name {
            fn from(cache: AutoManCache) -> Self {
                Self(cache)
            }
        }
    };
}

wrapper! {
    /// Caches a module's `.c` and its optional `.h` as one entry: they come back together or not at all.
    ///
    /// ```
    /// use autocache::{CSource, CTranspilationCache, CompilationTarget, Fingerprint, ToolIdentity, TranspilationLang};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let cache = CTranspilationCache::new(folder.path(), "game")?;
    /// let target = CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"));
    /// let fingerprint = Fingerprint::compute("pub fn one() = 1", &target, &[]);
    ///
    /// let built = cache.get_or_transpile("math", &fingerprint, || {
    ///     Ok::<_, std::io::Error>(CSource::new("int one(void) { return 1; }").with_header("int one(void);"))
    /// })?;
    /// assert!(!built.hit);
    /// assert!(cache.query("math", &fingerprint).is_some_and(|paths| paths.header.is_some()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    CTranspilationCache
}

wrapper! {
    /// Caches a module's `.rs`.
    ///
    /// ```
    /// use autocache::{CompilationTarget, Fingerprint, RustTranspilationCache, ToolIdentity, TranspilationLang};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (store, output) = (folder.path().join("store"), folder.path().join("math.rs"));
    /// let cache = RustTranspilationCache::new(store, "game")?;
    /// let target = CompilationTarget::transpilation(TranspilationLang::Rust, ToolIdentity::new("a2r", "1.0"));
    /// let fingerprint = Fingerprint::compute("pub fn one() = 1", &target, &[]);
    ///
    /// if !cache.get_or_link("math", &fingerprint, &output)? {
    ///     std::fs::write(&output, "pub fn one() -> i64 { 1 }")?;
    ///     cache.store("math", &fingerprint, &output)?;
    /// }
    /// assert!(cache.query("math", &fingerprint).is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    RustTranspilationCache
}

wrapper! {
    /// Caches a module's bytecode, as bytes.
    ///
    /// ```
    /// use autocache::{BytecodeCache, CompilationTarget, Fingerprint, ToolIdentity, TranspilationLang};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let cache = BytecodeCache::new(folder.path(), "game")?;
    /// let target = CompilationTarget::transpilation(TranspilationLang::Bytecode, ToolIdentity::new("vm", "1.0"));
    /// let fingerprint = Fingerprint::compute("1 + 2", &target, &[]);
    ///
    /// cache.store_compiled("main", &fingerprint, [1, 1, 1, 2, 9])?;
    /// assert_eq!(cache.get_compiled("main", &fingerprint), Some(vec![1, 1, 1, 2, 9]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    BytecodeCache
}

/// A transpiled module, in memory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CSource {
    /// The `.c` file's bytes.
    pub c: Vec<u8>,
    /// The `.h` file's, if the module has one.
    pub header: Option<Vec<u8>>,
}

impl CSource {
    /// A module with no header.
    pub fn new(c: impl Into<Vec<u8>>) -> Self {
        Self {
            c: c.into(),
            header: None,
        }
    }

    /// Gives it a header.
    #[must_use]
    pub fn with_header(mut self, header: impl Into<Vec<u8>>) -> Self {
        self.header = Some(header.into());
        self
    }
}

/// Where a transpiled module's files are.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CPaths {
    /// The `.c` file.
    pub c: PathBuf,
    /// The `.h` file, if the module has one.
    pub header: Option<PathBuf>,
}

const C: &str = "c";
const HEADER: &str = "h";

/// The source and the optional header. `None` for a `.c` stored alone through [`AutoManCache`], which does not say whether the
/// module has a header.
fn pair(artifacts: &[Artifact]) -> Option<(&Artifact, Option<&Artifact>)> {
    let named = |name: &str| artifacts.iter().find(|artifact| artifact.name == name);
    Some((named(C)?, named(HEADER)))
}

/// Takes both files or neither.
fn take_pair<T>(
    artifacts: &[Artifact],
    take: impl Fn(&Artifact) -> Option<T>,
) -> Option<(T, Option<T>)> {
    let (c, header) = pair(artifacts)?;
    match header {
        Some(header) => Some((take(c)?, Some(take(header)?))),
        None => Some((take(c)?, None)),
    }
}

fn pair_files<'a>(c: Content<'a>, header: Option<Content<'a>>) -> Vec<(&'static str, Content<'a>)> {
    let header = header.map(|header| (HEADER, header));
    [(C, c)].into_iter().chain(header).collect()
}

impl CTranspilationCache {
    fn module(&self, name: &str, fingerprint: &Fingerprint) -> Module<'_> {
        self.0.module(name, &ArtifactType::TranspiledC, fingerprint)
    }

    /// The module's read-only files in the store.
    pub fn query(&self, module: &str, fingerprint: &Fingerprint) -> Option<CPaths> {
        let module = self.module(module, fingerprint);
        module
            .query(|artifacts| take_pair(artifacts, |artifact| module.path(artifact)))
            .map(|(c, header)| CPaths { c, header })
    }

    /// Stores copies of the module's files.
    pub fn store(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        c: impl AsRef<Path>,
        header: Option<&Path>,
    ) -> Result<()> {
        let files = pair_files(Content::File(c.as_ref()), header.map(Content::File));
        self.module(module, fingerprint).store(&files)
    }

    /// As [`AutoManCache::get_or_link`], for both files. A hit says which were written: with no header, `header` is left alone.
    pub fn get_or_link(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        c: impl AsRef<Path>,
        header: impl AsRef<Path>,
    ) -> Result<Option<CPaths>> {
        let (c, header) = (c.as_ref(), header.as_ref());
        if c == header {
            let why = format!("`{}` cannot be both the source and the header", c.display());
            return Err(crate::CacheError::Invalid(why));
        }
        let module = self.module(module, fingerprint);
        module.link(&[c, header], |artifacts| {
            let (stored_c, stored_header) = pair(artifacts)?;
            let mut links = vec![(stored_c, c)];
            links.extend(stored_header.map(|stored| (stored, header)));
            let (c, header) = (c.into(), stored_header.map(|_| header.into()));
            Some((links, CPaths { c, header }))
        })
    }

    /// As [`AutoManCache::get_or_build`], for both files.
    pub fn get_or_transpile<E>(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        transpile: impl FnOnce() -> Result<CSource, E>,
    ) -> Result<Built<CSource>, E> {
        let module = self.module(module, fingerprint);
        let read = |artifacts: &[Artifact]| {
            take_pair(artifacts, |artifact| module.read(artifact))
                .map(|(c, header)| CSource { c, header })
        };
        module.get_or_build(read, transpile, |source| {
            let header = source.header.as_deref().map(Content::Bytes);
            pair_files(Content::Bytes(&source.c), header)
        })
    }
}

impl RustTranspilationCache {
    /// See [`AutoManCache::query_transpiled`].
    pub fn query(&self, module: &str, fingerprint: &Fingerprint) -> Option<PathBuf> {
        self.0
            .query_transpiled(module, &ArtifactType::TranspiledRust, fingerprint)
    }

    /// See [`AutoManCache::store_transpiled`].
    pub fn store(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        file: impl AsRef<Path>,
    ) -> Result<()> {
        self.0
            .store_transpiled(module, &ArtifactType::TranspiledRust, fingerprint, file)
    }

    /// See [`AutoManCache::get_or_link`].
    pub fn get_or_link(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        output: impl AsRef<Path>,
    ) -> Result<bool> {
        self.0
            .get_or_link(module, &ArtifactType::TranspiledRust, fingerprint, output)
    }

    /// See [`AutoManCache::get_or_build`].
    pub fn get_or_transpile<E>(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        transpile: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Built<Vec<u8>>, E> {
        let kind = ArtifactType::TranspiledRust;
        self.0.get_or_build(module, &kind, fingerprint, transpile)
    }
}

impl BytecodeCache {
    fn module(&self, name: &str, fingerprint: &Fingerprint) -> Module<'_> {
        self.0.module(name, &ArtifactType::Bytecode, fingerprint)
    }

    /// The module's bytecode, if it is stored and intact.
    pub fn get_compiled(&self, module: &str, fingerprint: &Fingerprint) -> Option<Vec<u8>> {
        let module = self.module(module, fingerprint);
        module.query(|artifacts| module.read(artifacts.first()?))
    }

    /// Stores the module's bytecode.
    pub fn store_compiled(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        bytecode: impl AsRef<[u8]>,
    ) -> Result<()> {
        self.module(module, fingerprint)
            .store(&[("", Content::Bytes(bytecode.as_ref()))])
    }

    /// See [`AutoManCache::get_or_build`].
    pub fn get_or_compile<E>(
        &self,
        module: &str,
        fingerprint: &Fingerprint,
        compile: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Built<Vec<u8>>, E> {
        self.0
            .get_or_build(module, &ArtifactType::Bytecode, fingerprint, compile)
    }
}
