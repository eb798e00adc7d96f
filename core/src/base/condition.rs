//! What a result may depend on, other than files.

use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::path::{Path, show};
use super::reason::{Cause, Reason};

/// A host gives the present value of each as a digest, through [`Files::answer`](super::Files::answer).
///
/// Records store a variant by its position, so new ones go at the end.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Condition {
    /// A variable that is not in the key.
    Variable(Vec<u8>),
    /// The whole environment.
    Environment,
    /// Which folders of `PATH` have this name.
    Program(Vec<u8>),
    /// Every folder of `PATH`.
    SearchPath,
    /// A path under `HOME`. An empty one stands for `HOME` itself.
    Home(Vec<u8>),
    /// What make takes from `MAKEFLAGS` and `MAKELEVEL`.
    MakeFlags,
    /// The path of a folder that a Rust step's record otherwise has a marker for, with the subject and the detail of a miss.
    AnchorPath {
        anchor: Vec<u8>,
        subject: String,
        detail: String,
    },
    /// Where a name is found above such a folder.
    Above {
        anchor: Vec<u8>,
        name: Vec<u8>,
    },

    /// How diagnostics would look.
    Display,
    /// Whether there is a tracer.
    Tracer,
    /// The commands that a compiler's driver would run.
    Commands,
    /// What a compile's source is preprocessed to.
    Text,
    /// The real names of the outputs that have placeholders.
    OutputNames,
    /// The name of a compile's build folder.
    BuildFolder,
    /// Whether messages are in English.
    Language,
    /// The locale's character set, which decides how messages quote names.
    Charset,
    Umask,

    /// The system's name and the architecture, as `uname` gives them.
    Architecture,
    /// The kernel's release and version.
    Kernel,
    HostName,
    /// The processor's features.
    Features,
    /// How many processors there are, and how many this process may use.
    Processors,
    Memory,
    /// The process's resource limits.
    Limits,
    /// The ids of the user and of the user's groups.
    User,
    /// The network interfaces, and their addresses.
    Network,
    /// The width of the process's terminal, if it has one.
    TerminalWidth,
    /// The bytes of a file in `/proc` or `/sys`, the names in a folder there, or the error that reading it gives.
    SystemFile(Path),
    /// Whether a socket is there, as [`Endpoint::digest_of_use`] hashes it. The text is [`Endpoint::name`], which spares the
    /// WebAssembly component the code for addresses.
    Socket(Vec<u8>),

    /// Whether this checkout's paths can take the place of a result's markers.
    PlainPaths,
    /// Which folders of `LD_LIBRARY_PATH` have a library with one of these names. There is a slash after each.
    Libraries(Vec<u8>),
    /// The real paths of the folders that the key has stand-ins for.
    MovedFolders,
    /// Whether the step is a test of the compiler, with none of its outputs there yet. Only the record of a run that failed has it.
    Probing,
    /// Whether the path for this marker has a length in this range, ends included.
    PathLength {
        marker: Vec<u8>,
        range: (u32, u32),
    },
    /// Which of the folders in the checkout's path have one of these words in their names. There is a slash after each.
    PathWords(Vec<u8>),
    /// On which side of each of these paths, which have markers, the checkout's path sorts. There is a line break after each.
    PathOrder(Vec<u8>),
}

impl Condition {
    /// The empty name stands for the whole environment.
    pub(crate) fn variable(name: &[u8]) -> Self {
        match name {
            [] => Self::Environment,
            _ => Self::Variable(name.into()),
        }
    }

    /// Whether it is a fact about the machine or the process, and so has the same value for every kind of step.
    pub fn is_of_machine(&self) -> bool {
        (Self::Architecture..Self::PlainPaths).contains(self)
    }

    /// The reason for a miss when its value is not the stored one.
    pub fn changed(&self) -> Reason {
        let variable =
            |name: &str, detail: String| Cause::VariableChanged.about(name).because(detail);
        match self {
            Self::Variable(name) => Cause::VariableChanged.about(show(name)),
            Self::Environment => (Cause::ContextChanged.about(self))
                .because("a script, wrapper or plugin may read any variable"),
            Self::Program(name) => {
                variable("PATH", format!("it finds a different `{}`", show(name)))
            }
            Self::SearchPath => variable("PATH", "the step depends on every folder in it".into()),
            Self::Home(name) => variable("HOME", format!("the step looks at `~/{}`", show(name))),
            Self::Libraries(_) => variable("LD_LIBRARY_PATH", "it finds other libraries".into()),
            Self::PlainPaths => (Cause::NotShared.about(self))
                .because("it has a link in it, or characters that would need quoting"),
            Self::PathLength { .. } => (Cause::ContextChanged.about(self))
                .because("the step wrapped or padded a text that has the path"),
            Self::PathOrder(_) => {
                (Cause::ContextChanged.about(self)).because("CMake sorts it among other paths")
            }
            Self::PathWords(_) => (Cause::ContextChanged.about(self))
                .because("a filter of headers may match the name of a folder in it"),
            Self::MovedFolders => {
                (Cause::ContextChanged.about(self)).because("the result may hold it")
            }
            Self::Probing => Cause::FailedBefore.reason(),
            Self::MakeFlags => variable("MAKEFLAGS", "the step runs make".into()),
            Self::AnchorPath {
                subject, detail, ..
            } => Cause::NotShared.about(subject).because(detail),
            Self::Above { name, .. } => (Cause::NotShared.about(show(name)))
                .because("the step may have searched for it in the folders above the checkout"),
            Self::Display => Cause::DisplayChanged.about(self),
            Self::Tracer => Cause::TracerGained.about(self),
            Self::Commands => Cause::CommandsChanged.about(self),
            Self::Text => Cause::TextChanged.about(self),
            Self::Language | Self::Charset => Cause::ContextChanged
                .about(self)
                .because("see LANG and LC_*"),
            Self::SystemFile(path) => Cause::FileChanged.about(path),
            Self::Socket(_) => {
                (Cause::ContextChanged.about(self)).because("a socket there was opened or closed")
            }
            _ => Cause::ContextChanged.about(self),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Variable(name) => return write!(f, "${}", show(name)),
            Self::Program(name) => return write!(f, "{} on the PATH", show(name)),
            Self::Home(name) => return write!(f, "~/{}", show(name)),
            Self::AnchorPath { anchor, .. } => return write!(f, "path of {}", show(anchor)),
            Self::Above { anchor, name } => {
                return write!(f, "{} above {}", show(name), show(anchor));
            }
            Self::SystemFile(path) => return path.fmt(f),
            Self::Socket(name) => return write!(f, "use of `{}`", show(name)),
            Self::Environment => "environment",
            Self::SearchPath => "$PATH",
            Self::MakeFlags => "$MAKEFLAGS",
            Self::Libraries(_) => "$LD_LIBRARY_PATH",
            Self::PlainPaths => "path of the checkout or of HOME",
            Self::MovedFolders => "path of a folder that an argument names",
            Self::PathLength { .. } => "length of the checkout's path",
            Self::PathWords(_) | Self::PathOrder(_) => "checkout's path",
            Self::Probing => "test of the compiler",
            Self::Display => "display",
            Self::Tracer => "tracer",
            Self::Commands => "commands of the compiler",
            Self::Text => "preprocessed text",
            Self::OutputNames => "output names",
            Self::BuildFolder => "build folder",
            Self::Language => "language of messages",
            Self::Charset => "character set of messages",
            Self::Umask => "umask",
            Self::Architecture => "architecture",
            Self::Kernel => "kernel's version",
            Self::HostName => "host's name",
            Self::Features => "processor's set of features",
            Self::Processors => "number of processors",
            Self::Memory => "size of the memory",
            Self::Limits => "set of resource limits",
            Self::User => "user",
            Self::Network => "set of network interfaces",
            Self::TerminalWidth => "terminal's width",
        })
    }
}

/// A socket's address that has no file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Endpoint {
    Tcp(SocketAddr),
    Udp(SocketAddr),
    /// A name in Linux's abstract namespace.
    Abstract(Vec<u8>),
}

impl Endpoint {
    pub fn name(&self) -> Vec<u8> {
        match self {
            Self::Tcp(address) => format!("tcp {address}").into(),
            Self::Udp(address) => format!("udp {address}").into(),
            Self::Abstract(name) => [b"@", &name[..]].concat(),
        }
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        let address = |start: &str| str::from_utf8(name).ok()?.strip_prefix(start)?.parse().ok();
        match name {
            [b'@', rest @ ..] => Some(Self::Abstract(rest.into())),
            _ => (address("tcp ").map(Self::Tcp)).or_else(|| address("udp ").map(Self::Udp)),
        }
    }

    /// Whether only this machine can answer there.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) | Self::Udp(address) => {
                let host = address.ip().to_canonical();
                host.is_loopback() || host.is_unspecified()
            }
            Self::Abstract(_) => true,
        }
    }

    /// Whether it leaves the choice of a port or a name to the system. Nothing can be sent to such an address.
    pub fn is_unspecified(&self) -> bool {
        match self {
            Self::Tcp(address) | Self::Udp(address) => address.port() == 0,
            Self::Abstract(name) => name.is_empty(),
        }
    }

    pub fn digest_of_use(is_in_use: bool) -> Digest {
        Digest::of([u8::from(is_in_use)])
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) | Self::Udp(address) => address.fmt(f),
            Self::Abstract(name) => write!(f, "@{}", show(name)),
        }
    }
}
