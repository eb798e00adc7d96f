//! What a step's calls come to for one path.

use std::ops::Deref;

use crate::base::{Digest, Kind, Location, Path, Stat};
use crate::check::Fence;
use crate::trace::call::{Act, CommandId, Need};
use crate::trace::data::{Listing, Node, Presence};
use crate::trace::route::Route;
use crate::trace::visit::{Found, Id, Role};

/// How much of an entry is left out of the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exemption {
    None,
    /// It is observed, and is no output.
    AsOutput,
    Whole,
}

/// Whether the step makes a folder only if it is missing. See `ensured.rs`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ensuring {
    No,
    /// It is the tool's own folder, which the tool has not yet tried to make.
    IfUsed,
    Yes,
}

/// A tool's cache: its top entry, and its position among the policy's places.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CacheId {
    pub top: Id,
    pub place: usize,
}

/// It has the same id as its node.
pub(super) struct Entry<'t> {
    pub node: &'t Node,
    /// A call that counts came to it, or through it. Any other entry is wholly exempt.
    pub is_reached: bool,
    /// What the record takes to have been there before the step, and after it.
    pub before: Presence,
    pub after: Presence,
    pub need: Need,
    pub routes: Vec<Route>,
    /// Of the file that was there before.
    pub digest: Option<Digest>,
    /// The node's, if a listing counts.
    pub listed: Option<Listing>,
    /// The first call that may have changed it, and its route.
    pub touched: Option<(Act, Route)>,
    /// The step threw away what was there, so its bytes cannot have lasted into a result.
    pub is_discarded: bool,
    /// The step tried to remove it, so it does not share the file with other writers.
    pub is_cleared: bool,
    /// It lies in a folder that the step made, so it says nothing of what the step found.
    pub is_in_new_folder: bool,
    /// An output that has a placeholder is under it, at any depth.
    pub is_above_placeholder: bool,
    /// The step left it by `..`.
    pub is_climbed: bool,
    /// A program that may use its size called `stat` on what was there before.
    pub is_size_seen: bool,
    /// It is a file of which the step can have learned the mode, and whether it is empty, but no more.
    pub is_only_tested: bool,
    /// The step set its time, if only to the present.
    pub is_time_set: bool,
    /// The step was not allowed to read it.
    pub is_unreadable: bool,
    pub is_run: bool,
    pub is_entered: bool,
    /// The step left something else there than it found.
    pub is_output: bool,
    pub exemption: Exemption,
    pub ensuring: Ensuring,
    /// The innermost that it is in.
    pub cache: Option<CacheId>,
}

/// One visit that counts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Use {
    pub id: Id,
    /// The position of its call in the trace.
    pub call: usize,
    pub command: CommandId,
    pub role: Role,
    /// With `is_original` for the entry's `before`.
    pub found: Found,
    /// How much it learned of what was there before the step.
    pub learned: Need,
    pub changes: bool,
    /// The step had already changed the path, or a name in it.
    pub was_touched: bool,
    pub was_written_in: bool,
}

impl Use {
    pub(super) fn does(&self, act: Act) -> bool {
        self.role == Role::End(act)
    }

    /// Whether it gave the stat data of something that the step had made or changed.
    pub(super) fn sees_own_change(&self) -> bool {
        self.was_touched
            && self.found.kind.is_some()
            && (self.does(Act::Stat) || self.does(Act::Read))
    }
}

impl Deref for Entry<'_> {
    type Target = Node;

    fn deref(&self) -> &Node {
        self.node
    }
}

impl<'t> Entry<'t> {
    pub(super) fn unreached(node: &'t Node) -> Self {
        Self {
            node,
            is_reached: false,
            before: Presence::Absent,
            after: Presence::Absent,
            need: Need::Nothing,
            routes: Vec::new(),
            digest: None,
            listed: None,
            touched: None,
            is_discarded: false,
            is_cleared: false,
            is_in_new_folder: false,
            is_above_placeholder: false,
            is_climbed: false,
            is_size_seen: false,
            is_only_tested: false,
            is_time_set: false,
            is_unreadable: false,
            is_run: false,
            is_entered: false,
            is_output: false,
            exemption: Exemption::Whole,
            ensuring: Ensuring::No,
            cache: None,
        }
    }

    /// Its name in a record, for each route by which the step reached it.
    pub(super) fn names(&self, location: &Location) -> impl Iterator<Item = Path> {
        (self.routes.iter()).filter_map(|route| route.name(location, &self.path))
    }

    /// Whether it is a regular file that the step read or called `stat` on, and did not change.
    pub(super) fn is_input(&self) -> bool {
        self.before.kind() == Some(Kind::File)
            && self.need >= Need::Status
            && self.touched.is_none()
            && self.exemption == Exemption::None
    }

    pub(super) fn was_read(&self) -> bool {
        self.need == Need::Content
    }

    /// Whether the bytes of the file that was there before are observed.
    pub(super) fn needs_digest(&self) -> bool {
        self.before
            .stat()
            .is_some_and(|stat| self.need.takes_digest(stat))
            && self.exemption == Exemption::None
            && !self.is_read_denied()
    }

    /// Takes an ensured folder that has appeared to have been there all along. `now` is what is there.
    pub(super) fn adopt(&mut self, now: &Presence) {
        if self.ensuring != Ensuring::No
            && self.before == Presence::Absent
            && now.kind() == Some(Kind::Folder)
        {
            self.before = now.clone();
            self.need = self.need.max(Need::Kind);
        }
    }

    /// Whether the step added to a file that it did not start afresh. The tracer cannot tell the step's lines from those of other writers.
    pub(super) fn is_shared_log(&self) -> bool {
        let size = |presence: &Presence| presence.stat().map_or(0, |stat| stat.size);
        matches!(self.touched, Some((Act::Append { .. }, _)))
            && !(self.is_cleared || self.is_discarded || self.is_in_new_folder)
            && size(&self.after) != size(&self.before)
    }

    /// Whether the step left something else at the entry than it found.
    pub(super) fn is_changed(&self, started: i64) -> bool {
        let may_hide_a_change = |stat: &Stat| match stat.kind {
            Kind::File => !Fence::of(stat).is_settled(started),
            Kind::Folder | Kind::Link => self.is_time_set,
            Kind::Special => false,
        };
        self.touched.is_some()
            && (!self.after.is_same_as(&self.before)
                || self.after.stat().is_some_and(may_hide_a_change))
    }
}
