//! The trace: which command did what, in order, and what was at each path before the step changed it.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::call::{Act, CommandId, Expected};
use super::calls::Calls;
use super::inner::Inheritance;
use super::listing::Entries;
use super::route::Route;
use super::visit::Id;
use crate::base::{
    Access, Condition, Digest, FileError, FileResult, Files, Kind, Links, Location, Path, Reason,
    Stat,
};

/// One traced run.
pub struct Trace {
    pub(super) location: Location,
    pub(super) started: i64,
    pub(super) commands: Vec<Command>,
    pub(super) nodes: Nodes,
    pub(super) calls: Calls,
    /// What the step did that cannot be accounted for.
    pub(super) troubles: Vec<Reason>,
    /// The answers to its questions about the machine, each as it was when first asked.
    pub(super) answers: BTreeMap<Condition, Digest>,
    pub(super) inner_steps: Vec<Inheritance>,
    /// The outputs that the user named.
    pub(super) declared: Vec<Id>,
    /// A path whose counterpart in another checkout is not known.
    pub(super) pinned: Option<Path>,
}

impl Trace {
    /// The commands that the step's own processes ran.
    pub(super) fn processes(&self) -> impl Iterator<Item = (CommandId, &Command)> {
        let all = self.commands.iter().enumerate().skip(CommandId::RESERVED);
        all.map(|(at, command)| (CommandId(at), command))
    }
}

/// All the processes that had one executable and one command line.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Command {
    /// The executable, with no link in its path.
    pub file: Path,
    pub words: Vec<Vec<u8>>,
    pub started_by: BTreeSet<CommandId>,
    /// The files that its script's name led to, if it is an interpreter. Each has its text if the step wrote it.
    pub scripts: BTreeSet<(Path, Option<Vec<u8>>)>,
    /// The files that it read after the step had written them, if it is an interpreter. `None` stands for any that were not kept.
    pub own_code: BTreeSet<Option<ByteBuf>>,
    /// The preloaded library was in it, and so told of what it read without a system call.
    pub is_heard: bool,
    /// Each with whether it came from code that was loaded after the program had started.
    pub questions: BTreeSet<(Question, bool)>,
}

/// What a process asked, other than about a real file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    Variable(Vec<u8>),
    CurrentFolder,
    Clock,
    /// A clock that only measures how long something takes.
    Timer,
    RandomNumbers,
    /// `uname`, which gives the host's name, the kernel's version and the architecture at once.
    SystemName,
    User,
    Processors,
    /// `sysinfo`, which gives the size of the memory, the load and the time since the machine started.
    Memory,
    Limits,
    TerminalWidth,
    /// It made a socket for the network, and so learned what the network can do.
    Network,
    /// It asked the kernel for the network's settings.
    NetworkSettings,
    /// Whether a process outside the step still runs.
    OtherProcess,
    /// It talked to fakeroot's server, which makes up the owners and modes of files.
    FakeOwners,
    /// It gave a file a mode that lets others in, and that the umask alone would not have given it.
    OwnMode,
    /// A path in `/proc`, `/sys` or `/dev`: as it was written, and starting with `/proc/self` where it can.
    SystemPath {
        written: Path,
        path: Path,
        act: Act,
    },
}

/// The node of `/`.
pub(super) const TOP: Id = 0;

/// One path that a call came to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Node {
    /// Absolute, with no link in it.
    pub path: Path,
    pub parent: Id,
    /// What was there when a call first came to it.
    pub first: Presence,
    /// If that was nothing or the step changed it, the next thing that was seen there.
    pub next: Presence,
    /// What was there when the step ended, if the step touched it.
    pub last: Presence,
    /// The target of the link that was there first.
    pub target: Option<Vec<u8>>,
    /// The digest of the file that was there first, if it might have been gone by the end.
    pub digest: Option<Digest>,
    pub listing: Option<Listing>,
    /// What the system answered when the step first needed each permission on what was there first.
    pub permissions: Vec<(Access, bool)>,
    /// The route of the first call that may have changed it.
    pub touched_by: Option<Route>,
    pub touched_children: Vec<Id>,
    /// The user's settings make it neither an input nor an output.
    pub is_ignored: bool,
    /// The arguments name it as an output.
    pub expected: Option<Expected>,
    /// The names that a record has for it and for its folder, if it has a [`Placeholder`](super::Placeholder).
    pub placeholder: Option<Box<[Path; 2]>>,
    /// A path led to it after a `..` or a link.
    pub is_detoured: bool,
    /// Why what was there could not be recorded.
    pub trouble: Option<Box<Reason>>,
}

/// What the first listing of a folder found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Listing {
    pub entries: Arc<Entries>,
    /// How many of the folder's `touched_children` it leaves out.
    pub left_out: usize,
}

/// Parents come before their children.
#[derive(Serialize, Deserialize)]
pub(super) struct Nodes {
    all: Vec<Node>,
    /// Finds each node but that of `/` by its folder and name, without keeping a second copy of the name.
    #[serde(skip)]
    index: HashTable<Id>,
}

impl Nodes {
    pub(super) fn new(top: Presence) -> Self {
        Self {
            all: vec![Node {
                path: Path::new("/"),
                first: top,
                ..Node::default()
            }],
            index: HashTable::new(),
        }
    }

    pub(super) fn child(&self, folder: Id, name: &[u8]) -> Option<Id> {
        let is_it = |id: &Id| {
            let (node, path) = (&self[*id], self[*id].path.as_bytes());
            node.parent == folder
                && path
                    .strip_suffix(name)
                    .is_some_and(|rest| rest.ends_with(b"/"))
        };
        (self
            .index
            .find(FxBuildHasher.hash_one((folder, name)), is_it))
        .copied()
    }

    pub(super) fn find(&self, path: &Path) -> Option<Id> {
        let top = path.is_absolute().then_some(TOP)?;
        (path.parts()).try_fold(top, |folder, name| self.child(folder, name))
    }

    /// Its path is new.
    pub(super) fn add(&mut self, node: Node) -> Id {
        let id = self.all.len();
        self.all.push(node);
        self.add_to_index(id);
        id
    }

    fn add_to_index(&mut self, id: Id) {
        let hash = |id: &Id| FxBuildHasher.hash_one(self.all[*id].place());
        self.index.insert_unique(hash(&id), id, hash);
    }

    /// Call it after decoding.
    pub(super) fn rebuild_index(&mut self) {
        (1..self.all.len()).for_each(|id| self.add_to_index(id));
    }

    /// A node, its folder, and so on up to a child of `/`.
    pub(super) fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| {
            Some(self[id].parent).filter(|&parent| parent != TOP)
        })
    }

    /// Whether the step touched `name` in a folder.
    pub(super) fn is_touched(&self, folder: Id, name: &[u8]) -> bool {
        self.child(folder, name)
            .is_some_and(|child| self[child].touched_by.is_some())
    }
}

impl Deref for Nodes {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.all
    }
}

impl DerefMut for Nodes {
    fn deref_mut(&mut self) -> &mut [Node] {
        &mut self.all
    }
}

impl Node {
    fn place(&self) -> (Id, &[u8]) {
        (self.parent, self.path.name())
    }

    pub(super) fn is_read_denied(&self) -> bool {
        self.permissions.contains(&(Access::Read, false))
    }
}

/// What is at a path. Copies share the stat data.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Presence {
    #[default]
    Absent,
    Denied,
    Present(Arc<Stat>),
}

impl Presence {
    pub(super) fn of(answer: FileResult<Stat>) -> Self {
        match answer {
            Ok(stat) => Self::Present(stat.into()),
            Err(FileError::Absent) => Self::Absent,
            Err(_) => Self::Denied,
        }
    }

    pub(super) fn at(files: &dyn Files, path: &Path) -> Self {
        Self::of(files.stat_one(path, Links::Keep))
    }

    pub(super) fn stat(&self) -> Option<&Stat> {
        match self {
            Self::Present(stat) => Some(stat),
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> Option<Kind> {
        self.stat().map(|stat| stat.kind)
    }

    /// Whether nothing has changed. A folder's times do not count, since they change whenever another step writes in it.
    pub(super) fn is_same_as(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Present(now), Self::Present(earlier)) if now.kind == Kind::Folder => {
                now.may_be_same_file(earlier) && now.mode == earlier.mode
            }
            _ => self == earlier,
        }
    }
}
