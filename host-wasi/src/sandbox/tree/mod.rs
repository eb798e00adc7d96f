//! The guest's file system: the grants, loaded as the guest asks, with its writes on top.
//!
//! Writes stay in memory. [`Tree::finish`] turns them into a list of changes.

mod changes;
mod edit;
mod file;
mod resolve;
mod times;
mod tmp;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use autocache_core::base::Links;

pub(crate) use changes::Change;
pub(super) use file::{Handle, Open};

use self::resolve::Resolved;
use self::times::Pieces;
use super::fault::{Errno, Outcome};
use super::grants::{Access, Grants, Kind};
use super::limits::{Budget, Loan};
use super::path::{self, GuestPath};
use super::recorder::{Observed, Recorder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NodeId(usize);

pub(super) const TOP: NodeId = NodeId(0);

struct Node {
    inode: u64,
    /// The path at which the node was found on disk. `None` if the guest made it.
    origin: Option<GuestPath>,
    body: Body,
    /// For a written file's time.
    pieces: Pieces,
    /// Whether the guest moved it, or opened it without truncating it.
    was_used: bool,
}

enum Body {
    /// A file whose bytes are still those at its origin.
    Source,
    Written(Vec<u8>),
    Folder(Folder),
    Link(Vec<u8>),
    Special,
}

struct Folder {
    parent: NodeId,
    /// The names that were looked up or changed; `None` means absent. For any other name, ask the disk
    /// at the folder's origin.
    children: BTreeMap<Vec<u8>, Option<NodeId>>,
    access: Access,
    status: Status,
    /// How often the guest has added or removed a name.
    edits: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Ordinary,
    /// Part of the grants' layout: it cannot be moved or removed.
    Mount,
    /// A mount that no link may leave through `..`.
    Boundary,
    Removed,
}

pub(super) struct Stat {
    pub kind: Kind,
    pub inode: u64,
    pub size: u64,
    /// In nanoseconds since the Unix epoch.
    pub modified: u64,
}

pub(super) struct Entry {
    pub name: Vec<u8>,
    pub kind: Kind,
    pub inode: u64,
}

/// A copy of a folder's entries for the guest to read, so that later changes to the folder do not shift them.
pub(super) struct Listed {
    pub entries: Vec<Entry>,
    _loan: Loan,
}

pub(super) struct Tree {
    nodes: Vec<Node>,
    recorder: Recorder,
    /// Paths whose first use was to write a whole new file there. The guest learnt only that the write
    /// worked, so it does not matter whether an older file existed.
    replaced_unseen: BTreeSet<GuestPath>,
    /// Paths that the guest tried to open, and that did not exist.
    sought: BTreeSet<GuestPath>,
    /// How many nodes the guest has made. It gives their inode numbers, which must not depend on what
    /// is on the disk.
    made: u64,
    /// The folder `/tmp`, if it exists only in the sandbox.
    own_tmp: Option<NodeId>,
    pub budget: Budget,
}

impl Tree {
    pub fn new(grants: Arc<Grants>, budget: Budget) -> Self {
        let mut tree = Self {
            nodes: Vec::new(),
            recorder: Recorder::new(grants.clone()),
            replaced_unseen: BTreeSet::new(),
            sought: BTreeSet::new(),
            made: 0,
            own_tmp: None,
            budget,
        };
        let mut ids = BTreeMap::new();
        for (at, mount) in grants.mounts() {
            let entry = path::split(at).map(|(above, name)| (ids[above], name));
            let folder = Folder {
                parent: entry.map_or(TOP, |(parent, _)| parent),
                children: BTreeMap::new(),
                access: mount.access,
                status: if mount.is_in_place {
                    Status::Mount
                } else {
                    Status::Boundary
                },
                edits: 0,
            };
            let id = tree.add(Some(at.clone()), Body::Folder(folder));
            ids.insert(&at[..], id);
            if let Some((parent, name)) = entry {
                tree.found(parent, name, Some(id));
            }
        }
        tree
    }

    pub fn kind(&self, id: NodeId) -> Kind {
        match self.nodes[id.0].body {
            Body::Source | Body::Written(_) => Kind::File,
            Body::Folder(_) => Kind::Folder,
            Body::Link(_) => Kind::Link,
            Body::Special => Kind::Special,
        }
    }

    pub fn inode(&self, id: NodeId) -> u64 {
        self.nodes[id.0].inode
    }

    pub fn parent(&self, folder: NodeId) -> Result<NodeId, Errno> {
        Ok(self.folder(folder)?.parent)
    }

    pub fn size(&mut self, id: NodeId) -> Outcome<u64> {
        let node = &self.nodes[id.0];
        Ok(match (&node.body, &node.origin) {
            (Body::Source, Some(origin)) => self.recorder.size(origin)?,
            (Body::Written(bytes) | Body::Link(bytes), _) => bytes.len() as u64,
            _ => 0,
        })
    }

    pub fn stat(&mut self, id: NodeId) -> Outcome<Stat> {
        Ok(Stat {
            kind: self.kind(id),
            inode: self.inode(id),
            size: self.size(id)?,
            modified: self.modified(id)?,
        })
    }

    /// A folder's entries in the order of their names' bytes, without `.` and `..`.
    pub fn open_listing(&mut self, id: NodeId) -> Outcome<Listed> {
        let entries = self.list(id)?;
        let bytes = entries
            .iter()
            .map(|entry| size_of::<Entry>() + entry.name.len())
            .sum::<usize>();
        let _loan = self.budget.borrow_memory(bytes as u64)?;
        Ok(Listed { entries, _loan })
    }

    fn list(&mut self, id: NodeId) -> Outcome<Vec<Entry>> {
        self.folder(id)?;
        let mut entries = BTreeMap::new();
        if let Some(origin) = &self.nodes[id.0].origin {
            for (name, &kind) in self.recorder.list(origin)? {
                entries.insert(name.clone(), (kind, inode_at(&path::join(origin, name))));
            }
        }
        for (name, child) in &self.folder(id)?.children {
            match child.filter(|&child| Some(child) != self.own_tmp) {
                Some(child) => entries.insert(name.clone(), (self.kind(child), self.inode(child))),
                None => entries.remove(name),
            };
        }
        let entry = |(name, (kind, inode))| Entry { name, kind, inode };
        Ok(entries.into_iter().map(entry).collect())
    }

    pub fn read_link(&mut self, from: NodeId, path: &[u8]) -> Outcome<Vec<u8>> {
        let id = self.find(from, path, Links::Keep)?;
        match &self.nodes[id.0].body {
            // An absolute target would show the guest a path of the real machine.
            Body::Link(target) if target.starts_with(b"/") => Err(Errno::NotPermitted.into()),
            Body::Link(target) => Ok(target.clone()),
            _ => Err(Errno::Invalid.into()),
        }
    }

    fn folder(&self, id: NodeId) -> Result<&Folder, Errno> {
        match &self.nodes[id.0].body {
            Body::Folder(folder) => Ok(folder),
            _ => Err(Errno::NotFolder),
        }
    }

    fn child(&mut self, parent: NodeId, name: &[u8]) -> Outcome<Option<NodeId>> {
        let folder = self.folder(parent)?;
        if let Some(&known) = folder.children.get(name) {
            return Ok(known);
        }
        let access = folder.access;
        let Some(origin) = &self.nodes[parent.0].origin else {
            return Ok(None);
        };
        let listing = self.recorder.log.listings.get(origin);
        if listing.is_some_and(|names| !names.contains_key(name)) && !tmp::is_tmp(parent, name) {
            return Ok(None);
        }
        let path = path::join(origin, name);
        self.budget.spend_entry(&path)?;
        let body = match self.recorder.observe(&path)? {
            Observed::Absent => None,
            Observed::File | Observed::Replaced => Some(Body::Source),
            Observed::Folder => Some(Body::folder(parent, access)),
            Observed::Link(target) => Some(Body::Link(target)),
            Observed::Special => Some(Body::Special),
        };
        let child = body.map(|body| self.add(Some(path), body));
        Ok(self.found(parent, name, child))
    }

    /// Notes what the disk has at a name, and returns what the guest sees there.
    fn found(&mut self, parent: NodeId, name: &[u8], mut child: Option<NodeId>) -> Option<NodeId> {
        if tmp::is_tmp(parent, name) {
            child = Some(self.provide_tmp(child));
        }
        self.set_child(parent, name, child);
        child
    }

    /// Notes what the guest has put at a name.
    fn edit(&mut self, parent: NodeId, name: &[u8], child: Option<NodeId>) {
        if let Body::Folder(folder) = &mut self.nodes[parent.0].body {
            folder.edits += 1;
        }
        self.set_child(parent, name, child);
    }

    fn set_child(&mut self, parent: NodeId, name: &[u8], child: Option<NodeId>) {
        if let Body::Folder(folder) = &mut self.nodes[parent.0].body {
            folder.children.insert(name.to_vec(), child);
        }
    }

    /// A node that the guest makes is numbered by [`Tree::make`].
    fn add(&mut self, origin: Option<GuestPath>, body: Body) -> NodeId {
        let inode = origin.as_deref().map_or(0, inode_at);
        self.nodes.push(Node {
            inode,
            origin,
            body,
            pieces: Pieces::default(),
            was_used: false,
        });
        NodeId(self.nodes.len() - 1)
    }

    fn make(&mut self, found: &Resolved, body: Body) -> Outcome<NodeId> {
        self.budget.spend_entry(&found.name)?;
        let id = self.add(None, body);
        self.made += 1;
        self.nodes[id.0].inode = self.made;
        self.edit(found.folder, &found.name, Some(id));
        Ok(id)
    }
}

impl Body {
    fn folder(parent: NodeId, access: Access) -> Self {
        Self::Folder(Folder {
            parent,
            children: BTreeMap::new(),
            access,
            status: Status::Ordinary,
            edits: 0,
        })
    }
}

/// The inode number of what was found at `path`. Bit 62 keeps it apart from those of new nodes,
/// and bit 63 is clear for guests that hold it in a signed integer.
fn inode_at(path: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    bytes.copy_from_slice(&blake3::hash(path).as_bytes()[..8]);
    u64::from_le_bytes(bytes) >> 2 | 1 << 62
}
