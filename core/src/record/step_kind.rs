//! The kinds of step. A record does not store its kind: the kind follows from the parts of its key.

use super::fingerprint::{Part, Step, label};

/// The part that every traced step has in its key, and the one that a command with declared inputs has.
const TRACE_OPTION: &str = "--trace";
const RULES_OPTION: &str = "rules";
/// The value of both. It changes when a correction means that earlier records could be wrong.
pub(crate) const RULES_VERSION: &str = "7";

/// How a step's inputs and outputs are learned, which decides how its records are checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Discovery {
    /// The caller names them.
    Declared,
    /// The tracer sees them.
    Traced,
    /// The plugin sandbox sees them.
    Sandboxed,
}

/// Whether an entry is a user's step, or a piece of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// The user's. It is counted as a hit or a miss, and shared through a remote.
    Public,
    /// A piece of another step. It is not counted, and never leaves the store.
    Internal,
}

/// When a step's behaviour depends on what its stdout and stderr are connected to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StreamUse {
    Never,
    /// It only formats its messages for them.
    ForMessages,
    Always,
}

macro_rules! step_kinds {
    ($($(#[$doc:meta])* $variant:ident $name:literal $entry_type:literal $discovery:ident $visibility:ident $streams:ident,)*) => {
        /// The front end that made a step.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum StepKind {
            $($(#[$doc])* $variant,)*
        }

        impl StepKind {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn row(self) -> (&'static str, &'static str, Discovery, Visibility, StreamUse) {
                match self {
                    $(Self::$variant => ($name, $entry_type, Discovery::$discovery, Visibility::$visibility, StreamUse::$streams),)*
                }
            }
        }
    };
}

// Each row has the name in keys, the type that `list` shows, and the three properties above.
step_kinds! {
    /// `run` with declared inputs.
    Run "run" "command" Declared Public Always,
    TracedRun "run" "command" Traced Public Always,
    Cc "cc" "object" Traced Public ForMessages,
    /// A known tool in a build, or a program that the project names.
    Tool "tool" "command" Traced Public Always,
    /// A link, an archive or the like in a build.
    Link "link" "link" Traced Public ForMessages,
    /// One run of rustc, with its link.
    Rustc "rustc" "crate" Traced Public ForMessages,
    /// The run of a cargo build script.
    BuildScript "build script" "build-script" Traced Public Always,
    Plugin "plugin" "plugin" Sandboxed Public Never,
    /// A result that a plugin stored for its own later runs.
    PluginPart "plugin part" "plugin-part" Declared Internal Never,
    /// A plugin's machine code. It is loaded with no sandbox around it, so it must never come from another store.
    CompiledPlugin "compiled plugin" "compiled-plugin" Declared Internal Never,
    /// A file under a key of the caller's own.
    Named "named" "file" Declared Public Never,
    /// A module that the library caches by its fingerprint. The caller chooses the type.
    Module "library" "" Declared Public Never,
}

impl StepKind {
    /// `None` for a step of the browser, or of a host that embeds the component.
    pub fn of(step: &Step) -> Option<Self> {
        let first = step.context.first();
        let first = first.filter(|part| part.label == label::FRONT_END)?;
        let is_traced = step.context.iter().any(|part| part.is_option(TRACE_OPTION));
        let mut all = Self::ALL.iter().copied();
        all.find(|one| one.row().0.as_bytes() == first.value && one.is_traced() == is_traced)
    }

    /// The first part of each of its keys.
    pub fn part(self) -> Part {
        Part::new(label::FRONT_END, self.row().0)
    }

    /// The part with the version of the rules, for a front end that runs commands.
    pub fn rules_part(self) -> Option<Part> {
        let option = match self {
            Self::Run => RULES_OPTION,
            _ => self.is_traced().then_some(TRACE_OPTION)?,
        };
        Some(Part::option(option, RULES_VERSION))
    }

    /// The version of the rules that `step` was keyed under, if its key has one.
    pub(crate) fn rules_of(step: &Step) -> Option<&[u8]> {
        let part = match Self::of(step)? {
            Self::Plugin => step.part(label::TARGET),
            _ => (step.context.iter())
                .find(|part| part.is_option(TRACE_OPTION) || part.is_option(RULES_OPTION)),
        };
        Some(&part?.value)
    }

    /// What `list --type` selects its entries by.
    pub fn entry_type(self) -> &'static str {
        self.row().1
    }

    pub fn discovery(self) -> Discovery {
        self.row().2
    }

    pub fn is_traced(self) -> bool {
        self.discovery() == Discovery::Traced
    }

    /// Whether it is a whole command of which the tracer finds the inputs and the outputs.
    pub fn is_traced_command(self) -> bool {
        self.is_traced() && self != Self::Cc
    }

    /// Whether it is a link or a Rust step. Their keys leave out the umask and most variables, and their records observe those that mattered.
    pub fn is_of_toolchain(self) -> bool {
        matches!(self, Self::Link | Self::Rustc | Self::BuildScript)
    }

    /// Whether another name for one of its outputs, or for the file that an output replaces, means nothing to the step.
    /// cargo and rustc make such hard links, and neither writes through one.
    pub fn ignores_hard_links(self) -> bool {
        self == Self::Rustc
    }

    pub fn visibility(self) -> Visibility {
        self.row().3
    }

    pub(super) fn stream_use(self) -> StreamUse {
        self.row().4
    }
}
