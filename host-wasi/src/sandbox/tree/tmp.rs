//! The guest's `/tmp`, which it can always write to.
//!
//! `/` is the current folder, so `/tmp` is also the project's `tmp`. If there is one, the guest sees its files. What the guest
//! leaves there reaches the disk only where a grant lets it write.

use super::resolve::Resolved;
use super::{Body, NodeId, Status, TOP, Tree, inode_at};
use crate::sandbox::grants::Access;

const NAME: &[u8] = b"tmp";

pub(super) fn is_tmp(parent: NodeId, name: &[u8]) -> bool {
    parent == TOP && name == NAME
}

impl Tree {
    /// What the guest sees at `/tmp`, given what is on the disk.
    pub(super) fn provide_tmp(&mut self, on_disk: Option<NodeId>) -> NodeId {
        let id = on_disk.unwrap_or_else(|| {
            let id = self.add(None, Body::folder(TOP, Access::Read));
            self.nodes[id.0].inode = inode_at(NAME);
            *self.own_tmp.insert(id)
        });
        // A folder that the user put there under that name keeps the access that it was given.
        if let Body::Folder(folder) = &mut self.nodes[id.0].body
            && folder.access == Access::Read
            && folder.status != Status::Boundary
        {
            (folder.access, folder.status) = (Access::Write, Status::Mount);
        }
        id
    }

    /// Call it before the guest makes something at `found`. An empty `/tmp` gives way, if the guest may write to `/`.
    pub(super) fn make_way(&mut self, found: &mut Resolved) {
        if is_tmp(found.folder, &found.name)
            && self.check_writable(TOP).is_ok()
            && self.remove_empty_tmp()
        {
            found.node = None;
        }
    }

    /// Returns whether the sandbox had added a `/tmp` that was still empty.
    pub(super) fn remove_empty_tmp(&mut self) -> bool {
        let folder = self.own_tmp.and_then(|id| self.folder(id).ok());
        let is_empty = folder.is_some_and(|folder| folder.children.values().all(Option::is_none));
        if is_empty {
            self.own_tmp = None;
            self.set_child(TOP, NAME, None);
        }
        is_empty
    }
}
