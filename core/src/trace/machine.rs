//! The facts about the machine that a step depends on.
//!
//! A runtime reads the machine's size to choose its heap and its threads, which does not change a result. The same read is an
//! input when a tool passes the answer on.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use memchr::memmem;

use super::log::AccessLog;
use super::sockets::Endpoint;
use super::system;
use crate::base::{Cause, Digest, Files, Path, Reason, show};
use crate::record::{Observation, State, TracedState};
use crate::tools::{Language, Languages, Program, Sign, Signs};

const PREFIX: &[u8] = b"\0machine:";

/// A script that asks for the load passes on whichever of these the step read.
const LOAD_FILES: [&[u8]; 4] = [
    b"/proc/loadavg",
    b"/proc/meminfo",
    b"/proc/stat",
    b"/proc/uptime",
];

/// A host answers [`Files::digest`] for its path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// The system's name and the architecture, as `uname` gives them.
    Architecture,
    /// The kernel's release and version.
    Kernel,
    /// The processor's features.
    Features,
    /// How many processors there are, and how many this process may use.
    Processors,
    /// How much memory there is.
    Memory,
    /// The process's resource limits, as `ulimit` shows them.
    Limits,
    /// The width of the process's terminal, if it has one.
    Terminal,
    /// The bytes of a file in `/proc` or `/sys`, the names in a folder there, or the error that reading it gives.
    File(Path),
    /// Whether a socket is there, as [`Self::digest_of_use`] hashes it.
    Socket(Endpoint),
}

/// The facts that have no subject, each with its name in records and the words for people.
const PLAIN: [(Fact, &str, &str); 7] = [
    (Fact::Architecture, "architecture", "architecture"),
    (Fact::Kernel, "kernel", "kernel's version"),
    (Fact::Features, "features", "processor's set of features"),
    (Fact::Processors, "processors", "number of processors"),
    (Fact::Memory, "memory", "size of the memory"),
    (Fact::Limits, "limits", "set of resource limits"),
    (Fact::Terminal, "terminal", "terminal's width"),
];

impl Fact {
    /// `None` also for a file that a record has no reason to name, since a record may come from a remote.
    pub fn at(path: &Path) -> Option<Self> {
        let name = path.as_bytes().strip_prefix(PREFIX)?;
        let address = |text: &[u8]| str::from_utf8(text).ok()?.parse::<SocketAddr>().ok();
        match name {
            [b'/', ..] => system::is_of_the_machine(name).then(|| Self::File(Path::new(name))),
            [b'@', rest @ ..] => Some(Self::Socket(Endpoint::Abstract(rest.into()))),
            [b't', b'c', b'p', b' ', rest @ ..] => {
                Some(Self::Socket(Endpoint::Tcp(address(rest)?)))
            }
            [b'u', b'd', b'p', b' ', rest @ ..] => {
                Some(Self::Socket(Endpoint::Udp(address(rest)?)))
            }
            _ => PLAIN
                .into_iter()
                .find_map(|(fact, own, _)| (own.as_bytes() == name).then_some(fact)),
        }
    }

    fn path(&self) -> Path {
        let name = match self {
            Self::File(path) => path.as_bytes().into(),
            Self::Socket(Endpoint::Abstract(name)) => [b"@", &name[..]].concat(),
            Self::Socket(Endpoint::Tcp(address)) => format!("tcp {address}").into_bytes(),
            Self::Socket(Endpoint::Udp(address)) => format!("udp {address}").into_bytes(),
            plain => plain.words().0.into(),
        };
        Path::new([PREFIX, &name].concat())
    }

    fn words(&self) -> (&'static str, &'static str) {
        let row = PLAIN.into_iter().find(|(fact, ..)| fact == self);
        row.map_or(("", ""), |(_, name, words)| (name, words))
    }

    pub fn digest_of_use(is_in_use: bool) -> Digest {
        Digest::of([u8::from(is_in_use)])
    }

    /// The reason for a miss, if `path` is that of a fact.
    pub(super) fn changed_at(path: &Path) -> Option<Reason> {
        let name = path.as_bytes().strip_prefix(PREFIX)?;
        Some(
            match PLAIN.iter().find(|(_, own, _)| own.as_bytes() == name) {
                Some((.., words)) => Cause::ContextChanged.about(words),
                None if name.starts_with(b"/") => Cause::FileChanged.about(show(name)),
                None => Cause::ContextChanged
                    .about(format_args!("use of `{}`", show(name)))
                    .because("a socket there was opened or closed"),
            },
        )
    }

    fn disturbed(&self) -> Reason {
        match self {
            Self::File(path) => Cause::InputDisturbed.about(path),
            Self::Socket(endpoint) => Cause::Untraceable.about(format_args!(
                "used `{endpoint}` while a socket there was opened or closed"
            )),
            plain => Cause::ContextChanged.about(plain.words().1),
        }
    }
}

/// A file in `/proc` or `/sys` that the step read.
#[derive(Default)]
pub(super) struct SystemRead {
    /// What it held before the step read it. A process's own file has none, since no later run can read the same.
    digest: Option<Digest>,
    /// The interpreters that read it.
    readers: Languages,
    is_passed_on: bool,
}

/// What a step has learned of the machine so far.
#[derive(Default)]
pub(super) struct Machine {
    reads: BTreeMap<Path, SystemRead>,
    /// The facts that are inputs, each as it was when the step first asked.
    pub facts: BTreeMap<Fact, Digest>,
}

/// Whether a script or a command line names `path`. It may put the path together from pieces, as from a process's id.
fn names(text: &[u8], path: &Path) -> bool {
    let is_name =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let has = |word: &[u8]| {
        memmem::find_iter(text, word).any(|at| {
            !is_name(text[..at].last().filter(|_| word[0] != b'/'))
                && !is_name(text.get(at + word.len()))
        })
    };
    let top = path.parts().next().unwrap_or_default();
    has(&[b"/", top].concat()) && has(path.name())
}

impl Machine {
    /// Call it with each script that the interpreter of `language` may have run.
    pub(super) fn search(&mut self, language: Language, script: &[u8]) {
        for (path, read) in &mut self.reads {
            read.is_passed_on |=
                read.readers.iter().any(|reader| reader == language) && names(script, path);
        }
    }
}

impl AccessLog {
    /// Call it with the source of each macro and build script that the step ran.
    pub(crate) fn search_rust_source(&mut self, source: &[u8]) {
        self.signs_of_tools.add(Signs::of_rust(source));
        for (path, read) in &mut self.machine.reads {
            // A step that reads its environment there depends on every variable instead.
            read.is_passed_on |= names(source, path) && path.name() != b"environ";
        }
    }

    /// Records a look at a file that describes the machine, or else the process. `path` starts with `/proc/self` where it can.
    pub(super) fn read_system_file(&mut self, files: &dyn Files, path: Path, program: Program) {
        let is_named =
            program.names_system_files && self.lines.iter().any(|line| names(line, &path));
        let read = self.machine.reads.entry(path).or_insert_with_key(|path| {
            let fact = system::is_of_the_machine(path.as_bytes()).then(|| Fact::File(path.clone()));
            SystemRead {
                digest: fact.and_then(|fact| files.digest_one(&fact.path()).ok()),
                ..SystemRead::default()
            }
        });
        read.is_passed_on |= program.reports_system || is_named;
        read.readers.add(program.language);
    }

    pub(super) fn measure_terminal(&mut self, files: &dyn Files) {
        if let Ok(digest) = files.digest_one(&Fact::Terminal.path()) {
            self.machine.facts.entry(Fact::Terminal).or_insert(digest);
        }
    }

    /// Observes the facts that are inputs, and objects to those that have changed since the step asked.
    pub(super) fn observe_machine(&mut self, files: &dyn Files) -> Vec<Observation> {
        let Machine { reads, facts } = std::mem::take(&mut self.machine);
        let mut facts = BTreeMap::from_iter(facts.into_iter().map(|(fact, was)| (fact, Some(was))));
        for (path, read) in reads {
            let mut readers = read.readers.iter();
            let is_load = LOAD_FILES.contains(&path.as_bytes())
                && readers.any(|language| self.signs_of(language).has(Sign::AsksForLoad));
            match read.digest {
                Some(_) if read.is_passed_on || is_load => {
                    _ = facts.insert(Fact::File(path), read.digest)
                }
                None if read.is_passed_on => self.refuse(Cause::SystemPath.about(path)),
                _ if path.as_bytes() == b"/proc/cpuinfo" => _ = facts.insert(Fact::Features, None),
                _ => {}
            }
        }
        let asked = [
            (Sign::AsksForArchitecture, Fact::Architecture),
            (Sign::AsksForKernel, Fact::Kernel),
            (Sign::AsksForFeatures, Fact::Features),
            (Sign::AsksForProcessors, Fact::Processors),
            (Sign::AsksForMemory, Fact::Memory),
            (Sign::AsksForLimits, Fact::Limits),
        ];
        let asked = asked.into_iter().filter(|(sign, _)| self.has_sign(*sign));
        facts.extend(asked.map(|(_, fact)| (fact, None)));

        // A `configure` script runs the programs that it compiles, and those may ask the processor what it is.
        if self.unasked.is_some()
            && self
                .entries
                .iter()
                .any(|entry| entry.is_run && entry.touched.is_some())
        {
            facts.insert(Fact::Features, None);
        }

        let mut observations = Vec::new();
        for (fact, earlier) in facts {
            let path = fact.path();
            match files.digest_one(&path) {
                Ok(digest) if earlier.is_none_or(|earlier| earlier == digest) => {
                    let state = State::Traced(TracedState::VirtualInput(digest));
                    observations.push(Observation::new(path, state));
                }
                _ => self.refuse(fact.disturbed()),
            }
        }
        observations
    }
}
