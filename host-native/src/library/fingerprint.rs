//! A module's fingerprint: its source, its target and its dependencies.

use std::path::Path;

use autocache_core::base::{ContentHash, Digest, InterfaceHash, Key};
use autocache_core::record as levels;
use autocache_core::record::{DependencyHash, Part, Step, StepKind, label};

use crate::copy;
use crate::error::{CacheError, Doing};

/// Which tool does the work. A new version of it has to be a miss, so every target needs one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ToolIdentity {
    name: String,
    digest: Digest,
}

impl ToolIdentity {
    /// A tool that is identified by its version. `version` must change whenever the tool's output could change.
    pub fn new(name: impl Into<String>, version: impl AsRef<[u8]>) -> Self {
        Self {
            name: name.into(),
            digest: Digest::of(version),
        }
    }

    /// A tool that is identified by the bytes of its program, which is read now.
    ///
    /// ```
    /// let this_program = autocache::ToolIdentity::of_program("a2c", std::env::current_exe()?)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn of_program(
        name: impl Into<String>,
        program: impl AsRef<Path>,
    ) -> Result<Self, CacheError> {
        Ok(Self {
            name: name.into(),
            digest: copy::hash_file(program.as_ref()).doing("read", program)?,
        })
    }
}

/// What a transpiler writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TranspilationLang {
    /// C source and headers.
    C,
    /// Rust source.
    Rust,
    /// Bytecode.
    Bytecode,
}

/// Everything but the source and the dependencies that decides a module's output.
///
/// ```
/// use autocache::{CompilationTarget, ToolIdentity};
///
/// let target = CompilationTarget::new("x86_64-unknown-linux-gnu", ToolIdentity::new("autoc", "1.4.2"))
///     .with_opt_level(2)
///     .with_flags(["-DX", "-UX"]);
/// assert_eq!(target.opt_level, "2");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompilationTarget {
    /// The machine or language that is compiled for.
    pub triple: String,
    /// The optimisation level, such as `2` or `s`.
    pub opt_level: String,
    /// The tool's flags. Their order matters. They are kept as text, for `autocache explain`.
    pub flags: Vec<String>,
    /// The compiler or transpiler.
    pub tool: ToolIdentity,
}

impl CompilationTarget {
    /// A target at level 0, with no flags.
    pub fn new(triple: impl Into<String>, tool: ToolIdentity) -> Self {
        Self {
            triple: triple.into(),
            opt_level: "0".into(),
            flags: Vec::new(),
            tool,
        }
    }

    /// A target for output that is the same on every machine.
    pub fn transpilation(language: TranspilationLang, tool: ToolIdentity) -> Self {
        let triple = match language {
            TranspilationLang::C => "transpile-c",
            TranspilationLang::Rust => "transpile-rust",
            TranspilationLang::Bytecode => "bytecode",
        };
        Self::new(triple, tool)
    }

    /// Sets `opt_level`.
    #[must_use]
    pub fn with_opt_level(mut self, level: impl ToString) -> Self {
        self.opt_level = level.to_string();
        self
    }

    /// Appends to `flags`.
    #[must_use]
    pub fn with_flags(mut self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = vec![
            Part::named(label::TOOL, &self.tool.name, self.tool.digest.as_bytes()),
            Part::new(label::TARGET, &self.triple),
            Part::new(label::OPT_LEVEL, &self.opt_level),
        ];
        for flag in &self.flags {
            parts.push(Part::new(label::ARGUMENT, flag));
        }
        parts
    }
}

/// A module that another one imports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependency(levels::Dependency);

impl Dependency {
    /// The dependent sees only the interface, and keeps hitting when a body behind it changes.
    pub fn interface(name: impl Into<String>, hash: InterfaceHash) -> Self {
        Self(levels::Dependency {
            name: name.into().into_bytes(),
            hash: DependencyHash::Interface(hash),
        })
    }

    /// The dependent may see anything, as when bodies are inlined. It misses whenever the dependency does.
    pub fn fingerprint(name: impl Into<String>, fingerprint: &Fingerprint) -> Self {
        Self(levels::Dependency {
            name: name.into().into_bytes(),
            hash: DependencyHash::Fingerprint(fingerprint.target_hash()),
        })
    }
}

fn unwrapped(dependencies: &[Dependency]) -> Vec<levels::Dependency> {
    dependencies.iter().map(|each| each.0.clone()).collect()
}

/// All that is known of a module before it is built, in three levels.
///
/// ```
/// use autocache::{CompilationTarget, Dependency, Fingerprint, InterfaceHash, ToolIdentity, TranspilationLang};
///
/// let target = CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"));
/// let imports = [Dependency::interface("std:io", InterfaceHash::from_bytes([7; 32]))];
/// let old = Fingerprint::compute("fn main() { print(1) }", &target, &imports);
/// let new = Fingerprint::compute("fn main() { print(2) }", &target, &imports);
/// assert_eq!(old.dependency_hash, new.dependency_hash);
/// assert_ne!(old.target_hash(), new.target_hash());
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fingerprint {
    /// The whole source.
    pub content_hash: ContentHash,
    /// The target.
    pub context_hash: Digest,
    /// The dependencies, in any order.
    pub dependency_hash: Digest,
    /// The inputs to `context_hash` and `dependency_hash`, kept so that a miss can name the one that changed.
    context: Vec<Part>,
    dependencies: Vec<levels::Dependency>,
}

impl Fingerprint {
    /// The fingerprint of a source, which is bytes or text.
    pub fn compute(
        source: impl AsRef<[u8]>,
        target: &CompilationTarget,
        dependencies: &[Dependency],
    ) -> Self {
        Self::from_content(Self::compute_content_hash(source), target, dependencies)
    }

    /// The fingerprint of a source file, and the bytes that were read. Build from those: the file may change meanwhile.
    pub fn compute_file(
        path: impl AsRef<Path>,
        target: &CompilationTarget,
        dependencies: &[Dependency],
    ) -> Result<(Self, Vec<u8>), CacheError> {
        let source = std::fs::read(&path).doing("read the source file", path)?;
        Ok((Self::compute(&source, target, dependencies), source))
    }

    pub(super) fn from_content(
        content_hash: ContentHash,
        target: &CompilationTarget,
        dependencies: &[Dependency],
    ) -> Self {
        let (context, dependencies) = (target.parts(), unwrapped(dependencies));
        let levels = levels::Fingerprint::new(content_hash, &context, &dependencies);
        Self {
            content_hash,
            context_hash: levels.context,
            dependency_hash: levels.dependencies,
            context,
            dependencies,
        }
    }

    /// The first level alone.
    pub fn compute_content_hash(source: impl AsRef<[u8]>) -> ContentHash {
        ContentHash::of_source(source)
    }

    /// The second level alone.
    pub fn compute_context_hash(target: &CompilationTarget) -> Digest {
        levels::context_hash(&target.parts())
    }

    /// The third level alone.
    pub fn compute_dependency_hash(dependencies: &[Dependency]) -> Digest {
        levels::dependency_hash(&unwrapped(dependencies))
    }

    /// One hash of all three levels.
    pub fn target_hash(&self) -> Key {
        levels::Fingerprint {
            content: self.content_hash,
            context: self.context_hash,
            dependencies: self.dependency_hash,
        }
        .key()
    }

    /// The parts of the key, as a record stores them.
    pub(super) fn step(&self, module: &str, kind: &str) -> Step {
        let mut context = vec![
            StepKind::Module.part(),
            Part::new(label::MODULE, module),
            Part::new(label::TYPE, kind),
        ];
        context.extend_from_slice(&self.context);
        Step {
            content: self.content_hash,
            inputs: Vec::new(),
            context,
            dependencies: self.dependencies.clone(),
        }
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        self.content_hash == other.content_hash
            && self.context_hash == other.context_hash
            && self.dependency_hash == other.dependency_hash
    }
}

impl Eq for Fingerprint {}
