//! A system call, as a host describes it to a recording.

use serde::{Deserialize, Serialize};

use crate::base::{Access, Kind, Stat};

/// A larger file is not hashed for a step that only called `stat` on it. Its size and time are observed instead.
const LARGE: u64 = 32 << 20;

/// One of a trace's commands.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct CommandId(pub(super) usize);

impl CommandId {
    /// AutoCache itself, or a process that the host did not look into because it knows the tool.
    pub const HOST: Self = Self(0);
    /// An `autocache` inside the step, while it checks a record and restores its outputs.
    pub const INNER_CACHE: Self = Self(1);
    pub(super) const RESERVED: usize = 2;
}

/// How much of what was at a path the step can have learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Need {
    #[default]
    Nothing,
    Kind,
    Status,
    Content,
}

impl Need {
    /// Whether the bytes of what has this stat data are observed.
    pub(super) fn takes_digest(self, stat: &Stat) -> bool {
        stat.is_file() && (self == Self::Content || (self == Self::Status && stat.size < LARGE))
    }
}

/// What a call does to the path that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Act {
    /// Learns what kind of thing is there, and a link's target.
    Probe,
    Stat,
    /// Asks whether the user may read, write and run it, in that order.
    TestAccess([bool; 3]),
    Read,
    Run,
    List,
    /// Makes it the current folder.
    Enter,
    /// Makes a file, folder or link, unless something is there.
    Make,
    /// Empties a file to write it. With a mode, from which the umask has been taken, it makes one that is missing.
    Overwrite {
        creates: Option<u32>,
    },
    /// Opens a file to write without emptying it, and makes one that is missing.
    Write,
    /// Opens a file to add to its end.
    Append {
        creates: bool,
    },
    /// Opens a file that is there to write, without emptying it.
    Edit,
    /// Changes its mode, its size or its links.
    Alter,
    /// Sets its times to the present.
    Touch,
    /// Sets its times to ones that the step chose.
    SetTime,
    /// Opens it to read and write without blocking, as programs open a terminal.
    Attach,
    Remove,
    RemoveFolder,
}

impl Act {
    /// How much the call learns if it finds this `kind` of thing, and whether it may change it.
    pub(super) fn effect(self, kind: Option<Kind>) -> (Need, bool) {
        match (self, kind) {
            (Self::Overwrite { creates: Some(_) }, None)
            | (Self::Overwrite { .. }, Some(Kind::File)) => (Need::Nothing, true),
            (Self::Make | Self::Write | Self::Append { creates: true }, None) => (Need::Kind, true),
            (Self::Write | Self::Append { .. } | Self::Edit | Self::Attach, Some(Kind::File))
            | (Self::Alter | Self::Touch | Self::SetTime, Some(_)) => (Need::Content, true),
            (Self::Remove | Self::RemoveFolder, Some(_)) => (Need::Kind, true),
            (Self::Read | Self::Run, Some(Kind::File)) => (Need::Content, false),
            (Self::Stat | Self::TestAccess(_) | Self::Read, _) => (Need::Status, false),
            _ => (Need::Kind, false),
        }
    }

    /// Whether it only asks what is there.
    pub(super) fn is_lookup(self) -> bool {
        matches!(self, Self::Probe | Self::Stat | Self::TestAccess(_))
    }

    /// The permissions that the call needs on what is at the path, if that is a file or a folder.
    pub(super) fn needs(self) -> impl Iterator<Item = Access> {
        let asked = match self {
            Self::TestAccess(asked) => asked,
            Self::Overwrite { .. }
            | Self::Write
            | Self::Append { .. }
            | Self::Edit
            | Self::Attach => [false, true, false],
            Self::Enter => [false, false, true],
            _ => [false; 3],
        };
        [Access::Read, Access::Write, Access::Execute]
            .into_iter()
            .zip(asked)
            .filter_map(|(access, is_asked)| is_asked.then_some(access))
    }
}

/// Whether a link at the end of a path is followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    Yes,
    No,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rename {
    Replace,
    NoReplace,
}

/// How a step writes an output that its arguments name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expected {
    /// It removes what is there first, as an assembler does.
    Replaced,
    /// Its calls will show.
    Written,
}

/// The names that a record has for an output and its folder, in place of their paths. No real file can have them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placeholder {
    pub file: &'static [u8],
    pub folder: &'static [u8],
}

/// A path in a call.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Absolute, or relative to the folder that the step started in. One that is relative to
    /// anything else goes through `/proc/self`.
    pub path: &'a [u8],
    pub follow: Follow,
    /// What `/proc/self` means.
    pub process: u32,
    pub command: CommandId,
    /// It is set if the call did not wait, so that it is recorded only afterwards.
    pub logged: Option<Logged<'a>>,
}

/// What a process found out for itself, just before a call that only reads.
#[derive(Debug, Clone, Copy)]
pub struct Logged<'a> {
    /// Where the link led, if the path starts with one in `/proc/self`.
    pub folder: &'a [u8],
    /// What was at the end of the path. Unless it is a folder, it was old enough for any later write to change this data.
    pub found: Option<Stat>,
}

impl<'a> Request<'a> {
    /// A path that the host knows the step to use, without having seen the call.
    pub fn known(path: &'a [u8], follow: Follow) -> Self {
        Self {
            path,
            follow,
            process: 0,
            command: CommandId::HOST,
            logged: None,
        }
    }
}
