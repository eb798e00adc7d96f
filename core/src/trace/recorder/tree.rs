//! The paths that a step has come to so far. It keeps what was at each, before the step can change that.

use serde::{Deserialize, Serialize};

use crate::base::{
    Access, Cause, Files, Ignored, Kind, Location, Path, Reason, Stat, check_path_count, unreadable,
};
use crate::check::Fence;
use crate::record::TICK;
use crate::trace::call::{Act, Need};
use crate::trace::data::{Listing, Node, Nodes, Presence};
use crate::trace::listing::entries;
use crate::trace::route::Route;
use crate::trace::visit::{Found, Id, Role, Visit};

/// A step can reach a path of any length in stages, and each folder on the way is kept with its whole path.
const LONGEST_PATH: usize = 16_384;

/// What is known of a node only while the step runs.
#[derive(Default, Serialize, Deserialize)]
struct Live {
    /// What was there when a call last came to it.
    now: Presence,
    /// How much of what was there first the calls can have told the step.
    told: Need,
    has_unusual_route: bool,
    /// The step's last change here was to remove or move something, so a folder that was seen since may be gone.
    is_being_replaced: bool,
}

/// How a call comes to a name.
#[derive(Clone, Copy)]
pub(super) struct Approach {
    /// More names follow.
    pub is_passing: bool,
    /// The process has found that nothing is at the end of the path.
    pub leads_nowhere: bool,
}

impl Approach {
    pub(super) const DIRECT: Self = Self {
        is_passing: false,
        leads_nowhere: false,
    };
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    pub location: Location,
    pub started: i64,
    pub ignored: Option<Ignored>,
    pub nodes: Nodes,
    live: Vec<Live>,
    /// The visits of the call that is being recorded.
    pub visits: Vec<Visit>,
    pub pinned: Option<Path>,
}

impl Tree {
    pub(super) fn new(files: &dyn Files, location: Location, started: i64) -> Self {
        let now = Presence::at(files, &Path::new("/"));
        Self {
            location,
            started,
            ignored: files.ignored().cloned(),
            nodes: Nodes::new(now.clone()),
            live: vec![Live {
                now,
                ..Live::default()
            }],
            visits: Vec::new(),
            pinned: None,
        }
    }

    pub(super) fn now(&self, id: Id) -> &Presence {
        &self.live[id].now
    }

    pub(super) fn told(&self, id: Id) -> Need {
        self.live[id].told
    }

    pub(super) fn is_ignored(&self, path: &Path) -> bool {
        (self.ignored.as_ref()).is_some_and(|ignored| ignored.covers(path))
    }

    /// The newest node at which a call found this folder.
    pub(super) fn find_folder(&self, folder: &Stat) -> Option<Id> {
        let is_it = |live: &Live| (live.now.stat()).is_some_and(|it| it.may_be_same_file(folder));
        self.live.iter().rposition(is_it)
    }

    /// Whether it was reached by a route other than that of its own absolute path.
    pub(super) fn has_unusual_route(&self, id: Id) -> bool {
        self.live[id].has_unusual_route
    }

    /// Whether something has appeared there that the step did not make.
    pub(super) fn has_appeared(&self, id: Id) -> bool {
        self.nodes[id].touched_by.is_none() && *self.now(id) != self.nodes[id].first
    }

    /// The node of `name` in a folder, with what is there now.
    pub(super) fn look(
        &mut self,
        files: &dyn Files,
        parent: Id,
        name: &[u8],
        approach: Approach,
    ) -> Result<Id, Reason> {
        if let Some(id) = self.nodes.child(parent, name) {
            let (node, live) = (&self.nodes[id], &self.live[id]);
            let may_differ = match (node.touched_by, live.now.kind()) {
                (Some(_), Some(Kind::Folder)) => !approach.is_passing || live.is_being_replaced,
                (Some(_), _) => true,
                (None, None) if approach.leads_nowhere => false,
                // Untouched paths are checked when the step ends. That would miss a file that appears and goes again.
                (None, _) => node.first == Presence::Absent,
            };
            if may_differ {
                self.see(id, Presence::at(files, &node.path));
            }
            return Ok(id);
        }
        let path = self.nodes[parent].path.join(name);
        check_path_count(self.nodes.len())?;
        if path.as_bytes().len() >= LONGEST_PATH {
            return Err(Cause::Untraceable
                .about(format_args!("used a path of {LONGEST_PATH} bytes or more")));
        }
        // A folder that is being moved into place may not be there yet, or may still be a link.
        let now = match self.now(parent).kind() {
            Some(Kind::Folder) => Presence::at(files, &path),
            _ => Presence::Absent,
        };
        let node = Node {
            is_ignored: self.nodes[parent].is_ignored || self.is_ignored(&path),
            path,
            parent,
            first: now.clone(),
            ..Node::default()
        };
        self.live.push(Live {
            now,
            ..Live::default()
        });
        Ok(self.nodes.add(node))
    }

    fn see(&mut self, id: Id, now: Presence) {
        if self.nodes[id].next.stat().is_none() {
            self.nodes[id].next = now.clone();
        }
        self.live[id].now = now;
    }

    /// Makes the call that is being recorded find at a node what its process `found` there, some time before we looked.
    ///
    /// If the node `is_new`, that was the first look at it, so the check at the step's end shows any change since.
    pub(super) fn believe(&mut self, id: Id, found: Option<Stat>, is_new: bool) {
        let (node, now) = (&self.nodes[id], self.now(id));
        let is_reliable = (now.stat().or(node.first.stat())).is_some_and(|it| it.is_reliable);
        let found = found.map(|found| Stat {
            is_reliable,
            ..found
        });
        if found.as_ref() == now.stat() && *now != Presence::Denied {
            return;
        }
        let found = found.map_or(Presence::Absent, |found| Presence::Present(found.into()));
        if is_new {
            self.nodes[id].next = now.clone();
            self.nodes[id].first = found.clone();
            self.live[id].now = found;
        } else if node.touched_by.is_some() || node.first == Presence::Absent {
            self.see(id, found);
        } else if !found.is_same_as(&node.first) {
            self.note_disturbance(id);
        }
    }

    /// Adds a visit to the call that is being recorded.
    pub(super) fn visit(&mut self, id: Id, route: Route, role: Role) {
        self.note_route(id, route);
        let (now, first) = (self.now(id), &self.nodes[id].first);
        let found = Found {
            kind: now.kind(),
            is_absent: *now == Presence::Absent,
            is_original: now == first,
            is_like_original: now.is_same_as(first),
            is_old: now
                .stat()
                .is_some_and(|stat| stat.mtime < self.started - TICK),
        };
        self.visits.push(Visit {
            node: id,
            route,
            role,
            found,
        });
    }

    fn note_route(&mut self, id: Id, route: Route) {
        self.live[id].has_unusual_route |= route != Route::of(&self.location, &self.nodes[id].path);
    }

    /// Records that the call does `act` at a node.
    pub(super) fn apply(&mut self, files: &dyn Files, id: Id, route: Route, act: Act) {
        self.visit(id, route, Role::End(act));
        let kind = self.now(id).kind();
        act.needs().for_each(|access| self.ask(files, id, access));
        if act == Act::Read && kind == Some(Kind::Folder) {
            self.ask(files, id, Access::Read);
        }
        // Had nobody else been quicker, the call would have made it.
        let (need, changes) =
            act.effect(kind.filter(|_| act != Act::Make || !self.has_appeared(id)));
        self.tell(files, id, need);
        if kind == Some(Kind::Folder) && matches!(act, Act::List | Act::RemoveFolder) {
            self.list(files, id);
        }
        if changes {
            if kind.is_none() || matches!(act, Act::Remove | Act::RemoveFolder) {
                self.ask(files, self.nodes[id].parent, Access::Write);
            }
            self.touch(files, id, route, act);
        }
    }

    pub(super) fn move_tree(
        &mut self,
        files: &dyn Files,
        from: (Id, Route),
        to: (Id, Route),
    ) -> Result<(), Reason> {
        let mut moves = vec![(from.0, to.0)];
        while let Some((source, destination)) = moves.pop() {
            if self.now(source).kind() == Some(Kind::Folder) {
                self.apply(files, destination, to.1, Act::List);
                self.apply(files, source, from.1, Act::List);
                let path = &self.nodes[source].path;
                for name in files.list_one(path).map_err(unreadable(path))? {
                    let child = self.look(files, source, &name, Approach::DIRECT)?;
                    moves.push((
                        child,
                        self.look(files, destination, &name, Approach::DIRECT)?,
                    ));
                }
            }
            self.visit(source, from.1, Role::MovedFrom);
            self.visit(destination, to.1, Role::MovedTo);
            self.tell(files, source, Need::Content);
            for (end, route) in [(source, from.1), (destination, to.1)] {
                self.ask(files, self.nodes[end].parent, Access::Write);
                self.touch(files, end, route, Act::Remove);
            }
        }
        Ok(())
    }

    /// Records whether the system grants `access`, unless the step has changed what is there.
    pub(super) fn ask(&mut self, files: &dyn Files, id: Id, access: Access) {
        let (node, now) = (&mut self.nodes[id], &self.live[id].now);
        let is_original =
            now.is_same_as(&node.first) && matches!(now.kind(), Some(Kind::File | Kind::Folder));
        if is_original && !node.permissions.iter().any(|(asked, _)| *asked == access) {
            node.permissions
                .push((access, files.permits(&node.path, access)));
        }
    }

    /// The target of the link that is at a node now.
    pub(super) fn target(&mut self, files: &dyn Files, id: Id) -> Result<Vec<u8>, Reason> {
        let node = &mut self.nodes[id];
        let is_original = self.live[id].now == node.first;
        if let Some(target) = node.target.as_ref().filter(|_| is_original) {
            return Ok(target.clone());
        }
        let target = files
            .read_link_one(&node.path)
            .map_err(unreadable(&node.path))?;
        if is_original {
            node.target = Some(target.clone());
        }
        Ok(target)
    }

    fn note_trouble(&mut self, id: Id, reason: Reason) {
        self.nodes[id].trouble.get_or_insert(reason.into());
    }

    pub(super) fn note_disturbance(&mut self, id: Id) {
        let shown = self.location.locate(self.nodes[id].path.as_bytes());
        self.note_trouble(id, Cause::InputDisturbed.about(shown));
    }

    /// Notes how much the step learns. It reads a link's target or a file's digest now if that might be gone by the end of the step.
    fn tell(&mut self, files: &dyn Files, id: Id, need: Need) {
        let (node, live) = (&self.nodes[id], &mut self.live[id]);
        let Some(stat) = node.first.stat().filter(|_| live.now == node.first) else {
            return;
        };
        if node.expected.is_none() || need == Need::Content {
            live.told = live.told.max(need);
        }
        if stat.kind == Kind::Link {
            self.keep_target(files, id);
        } else if node.touched_by.is_some() || !Fence::of(stat).is_settled(self.started) {
            // A write to a young file may leave its stat data as it was.
            self.keep_digest(files, id);
        }
    }

    fn keep_target(&mut self, files: &dyn Files, id: Id) {
        if let Err(reason) = self.target(files, id) {
            self.note_trouble(id, reason);
        }
    }

    fn keep_digest(&mut self, files: &dyn Files, id: Id) {
        let node = &mut self.nodes[id];
        let is_needed = node
            .first
            .stat()
            .is_some_and(|stat| self.live[id].told.takes_digest(stat));
        if !is_needed || node.digest.is_some() || node.is_ignored || node.is_read_denied() {
            return;
        }
        match files.digest_one(&node.path).map_err(unreadable(&node.path)) {
            Ok(digest) => node.digest = Some(digest),
            Err(reason) => {
                // The lack of permission is observed in place of the bytes.
                self.ask(files, id, Access::Read);
                if !self.nodes[id].is_read_denied() {
                    self.note_trouble(id, reason);
                }
            }
        }
        let node = &self.nodes[id];
        if node.touched_by.is_some() && Presence::at(files, &node.path) != node.first {
            // Another of the step's processes was changing it at that moment.
            self.note_disturbance(id);
        }
    }

    fn list(&mut self, files: &dyn Files, id: Id) {
        let node = &self.nodes[id];
        if node.listing.is_none() {
            let left_out = node.touched_children.len();
            match entries(files, self.ignored.as_ref(), &node.path, |name| {
                self.nodes.is_touched(id, name)
            })
            .map_err(unreadable(&node.path))
            {
                Ok(found) => {
                    self.nodes[id].listing = Some(Listing {
                        entries: found.into(),
                        left_out,
                    })
                }
                Err(reason) => self.note_trouble(id, reason),
            }
        }
    }

    /// Records that the step is about to change a node. This is the last chance to look at what was there.
    fn touch(&mut self, files: &dyn Files, id: Id, route: Route, act: Act) {
        let node = &self.nodes[id];
        let parent = node.parent;
        match node.touched_by {
            Some(first) if first != route => {
                _ = self.pinned.get_or_insert_with(|| node.path.clone())
            }
            Some(_) => {}
            None => {
                if node.first.kind() == Some(Kind::Link) {
                    self.keep_target(files, id);
                }
                if self.live[id].told == Need::Content || !matches!(act, Act::Overwrite { .. }) {
                    self.keep_digest(files, id);
                }
                let node = &self.nodes[id];
                if node.first != Presence::Absent
                    && !Presence::at(files, &node.path).is_same_as(&node.first)
                {
                    self.note_disturbance(id);
                }
                self.nodes[id].touched_by = Some(route);
                self.nodes[parent].touched_children.push(id);
            }
        }
        self.note_route(parent, route);
        let live = &mut self.live[id];
        live.is_being_replaced = matches!(act, Act::Remove | Act::RemoveFolder)
            || (live.is_being_replaced && act != Act::Make);
    }
}
