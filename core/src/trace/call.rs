//! A system call, as a host describes it to an access log.

/// What a call does to the path that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Act {
    /// Learns what kind of thing is there, and a link's target.
    Probe,
    Stat,
    Read,
    Run,
    List,
    /// Makes it the current folder.
    Enter,
    /// Makes a file, folder or link, unless something is there.
    Make,
    /// Empties a file to write it. With a mode, it makes one that is missing.
    Overwrite {
        creates: Option<u32>,
    },
    /// Opens a file to write without emptying it, and makes one that is missing.
    Append,
    /// Changes some of what is there: bytes, the mode or the times.
    Alter,
    /// Opens it to read and write without blocking, as programs open a terminal.
    Attach,
    Remove,
    RemoveFolder,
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
}

impl<'a> Request<'a> {
    /// A path that the host knows the step to use, without having seen the call.
    pub fn known(path: &'a [u8], follow: Follow) -> Self {
        Self {
            path,
            follow,
            process: 0,
        }
    }
}
