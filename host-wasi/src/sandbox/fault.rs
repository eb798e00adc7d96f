//! How a call into the sandbox fails.

use std::io;

use crate::PluginError;

/// An error that is returned to the guest. The numbers are WASI preview 1's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Errno {
    Access = 2,
    BadDescriptor = 8,
    Busy = 10,
    Exists = 20,
    BadAddress = 21,
    Invalid = 28,
    Io = 29,
    IsFolder = 31,
    Loop = 32,
    TooManyOpen = 33,
    NameTooLong = 37,
    NotFound = 44,
    NotFolder = 54,
    NotEmpty = 55,
    NotSocket = 57,
    Unsupported = 58,
    NotPermitted = 63,
    Pipe = 64,
    ReadOnly = 69,
    NotSeekable = 70,
}

impl From<&io::Error> for Errno {
    fn from(error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::Access,
            io::ErrorKind::InvalidFilename => Self::NameTooLong,
            io::ErrorKind::BrokenPipe => Self::Pipe,
            _ => Self::Io,
        }
    }
}

#[derive(Debug)]
pub(super) enum Fault {
    /// The call fails and the guest carries on.
    Errno(Errno),
    /// The run ends. A guest is never told that it reached a limit: it could carry on differently, and
    /// the result would then depend on the limits, which are not in the key.
    Stop(PluginError),
}

pub(super) type Outcome<T> = Result<T, Fault>;

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Errno(errno)
    }
}

impl From<PluginError> for Fault {
    fn from(error: PluginError) -> Self {
        Self::Stop(error)
    }
}
