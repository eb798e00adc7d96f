//! What a call met on its way along a path.

use serde::{Deserialize, Serialize};

use super::call::Act;
use super::route::Route;
use crate::base::Kind;

/// A path that mattered on a call's way. The folders that it only passed through have none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Visit {
    pub node: Id,
    pub route: Route,
    pub role: Role,
    pub found: Found,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Role {
    /// The call came by, and learned nothing.
    Passed,
    /// A link that it followed.
    Link,
    /// A folder that it left by `..`.
    Climbed,
    /// It failed here, because this is no folder.
    DeadEnd,
    /// The next name after a dead end.
    Beyond,
    /// It does this here.
    End(Act),
    /// The two ends of a rename, or of one of the paths in a folder that is renamed.
    MovedFrom,
    MovedTo,
}

/// What a call found at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Found {
    pub kind: Option<Kind>,
    pub is_absent: bool,
    /// It is exactly what was first seen there.
    pub is_original: bool,
    /// The same, except for a folder's times.
    pub is_like_original: bool,
    /// Its modification time is from before the step.
    pub is_old: bool,
}

/// A node's position in the trace.
pub(super) type Id = usize;
