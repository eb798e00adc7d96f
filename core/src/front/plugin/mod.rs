//! The steps of a sandboxed plugin: a run, a part of its work, and its compilation.
//!
//! Their paths are the guest's own, so no record holds a real one and all are shared.

mod check;
mod description;
mod mounts;
mod whole;

pub(crate) use self::check::{Verified, check};
pub use self::description::{describe, described};
use self::mounts::READ_OPTION;
pub(crate) use self::mounts::{mounts, outputs};
pub use self::whole::{Whole, scan_whole};
use crate::base::{Digest, Fields, Key, Kind, Path, Stat};
use crate::record::{Dependency, DependencyHash, Part, Step, StepKind, label};

/// Goes up whenever a guest could notice a change in the sandbox.
pub const SANDBOX_VERSION: u32 = 2;

/// The stat data of every mount. It is constant, because a mount may not exist on the disk.
pub const MOUNT_STAT: Stat = Stat {
    kind: Kind::Folder,
    mode: 0,
    size: 0,
    mtime: 0,
    ctime: None,
    birth: None,
    inode: None,
    device: None,
    is_reliable: true,
};

/// A granted folder, as far as the guest can tell.
#[derive(Debug, Clone)]
pub struct Mount {
    pub path: Path,
    pub is_writable: bool,
    /// Whether a link may climb out of it.
    pub is_in_place: bool,
    /// The digest of all that is in it, if that stands for what the guest reads there.
    pub whole: Option<Digest>,
}

impl Mount {
    fn part(&self) -> Part {
        let start: &[u8] = if self.is_in_place { b"" } else { b"/" };
        let path = [start, self.path.as_bytes()].concat();
        match self.is_writable {
            true => Part::output(path),
            false => Part::option(READ_OPTION, path),
        }
    }

    fn dependency(&self) -> Option<Dependency> {
        Some(Dependency {
            name: [b"/", self.path.as_bytes()].concat(),
            hash: DependencyHash::Fingerprint(Key::from_bytes(*self.whole?.as_bytes())),
        })
    }
}

/// What a listing's digest holds for one entry. A guest sees each entry's kind as well as its name.
pub fn listed_name(name: &[u8], kind: Kind) -> Vec<u8> {
    [name, &[b'/', b'0' + kind as u8]].concat()
}

/// Everything that a guest is given, but for the files that it goes on to read.
#[derive(Debug, Clone)]
pub struct Invocation<'a> {
    /// The digest of the plugin's file.
    pub plugin: Digest,
    /// The file's name, which the guest sees as its own.
    pub name: &'a str,
    pub arguments: &'a [String],
    /// In the order that the guest sees them.
    pub variables: &'a [(String, String)],
    /// The digest of its standard input, if that was read beforehand.
    pub stdin: Option<Digest>,
    pub mounts: &'a [Mount],
    /// It decides the modes of new files.
    pub umask: u32,
}

impl Invocation<'_> {
    pub fn step(&self) -> Step {
        let mut parts = vec![
            StepKind::Plugin.part(),
            Part::named(label::TOOL, self.name, self.plugin.as_bytes()),
            Part::new(label::TARGET, format!("sandbox {SANDBOX_VERSION}")),
            Part::umask(self.umask),
        ];
        let variables = self.variables.iter();
        parts.extend(
            variables.map(|(name, value)| Part::secret(label::VARIABLE, name, value.as_bytes())),
        );
        parts.extend(self.stdin.map(Part::stdin));
        parts.extend(self.mounts.iter().map(Mount::part));
        // `described` appends them too.
        parts.extend(self.arguments.iter().map(Part::argument));
        Step {
            dependencies: self.mounts.iter().filter_map(Mount::dependency).collect(),
            ..Step::of_context(parts)
        }
    }
}

/// The `key` function of the `plugin` world.
pub fn part_name(fields: &[Vec<u8>]) -> [u8; 32] {
    Fields::default()
        .push_all(fields)
        .hash("autocache 1 plugin part")
}

/// The entry that a plugin knows as `name`. Whatever the name, the key holds the plugin's digest.
pub fn part(plugin: Digest, name: &[u8]) -> Step {
    Step::of_context(vec![
        StepKind::PluginPart.part(),
        Part::new(label::TOOL, plugin.as_bytes()),
        Part::secret(label::EXTRA, [], name),
    ])
}

/// Machine code for `wasm`. `compiler` covers the runtime's version, its settings and the processor.
pub fn compiled(wasm: Digest, compiler: Digest) -> Step {
    Step::of_context(vec![
        StepKind::CompiledPlugin.part(),
        Part::named(label::TOOL, "wasmtime", compiler.as_bytes()),
        Part::named(label::TOOL, "plugin", wasm.as_bytes()),
    ])
}
