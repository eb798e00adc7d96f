//! A system call, as a host describes it to an access log.

use crate::base::Access;
use crate::tools::Program;
/// What a call does to the path that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    pub program: Program,
}

impl<'a> Request<'a> {
    /// A path that the host knows the step to use, without having seen the call.
    pub fn known(path: &'a [u8], follow: Follow) -> Self {
        Self {
            path,
            follow,
            process: 0,
            program: Program::default(),
        }
    }
}
