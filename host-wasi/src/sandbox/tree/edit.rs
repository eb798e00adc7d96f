//! Creating, removing and renaming files, folders and links.

use super::resolve::{Resolved, check_path};
use super::{Body, NodeId, Status, Tree};
use crate::sandbox::fault::{Errno, Outcome};
use crate::sandbox::grants::{Access, Kind};
use crate::sandbox::path;

impl Tree {
    pub fn make_folder(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let found = self.resolve_unused(from, path)?;
        let body = Body::folder(found.folder, Access::Write);
        self.make(&found, body).map(drop)
    }

    pub fn make_link(&mut self, target: &[u8], from: NodeId, path: &[u8]) -> Outcome<()> {
        check_path(target)?;
        let found = self.resolve_unused(from, path)?;
        if found.wants_folder {
            return Err(Errno::NotFound.into());
        }
        self.budget.spend_output(target.len() as u64)?;
        self.make(&found, Body::Link(target.to_vec())).map(drop)
    }

    pub fn remove_file(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let found = self.resolve_name(from, path)?;
        match self.kind(found.node.ok_or(Errno::NotFound)?) {
            Kind::Folder => Err(Errno::IsFolder.into()),
            _ => self.remove(&found),
        }
    }

    pub fn remove_folder(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let found = self.resolve_name(from, path)?;
        self.folder(found.node.ok_or(Errno::NotFound)?)?;
        self.remove(&found)
    }

    pub fn rename(&mut self, old: (NodeId, &[u8]), new: (NodeId, &[u8])) -> Outcome<()> {
        let old = self.resolve_name(old.0, old.1)?;
        let moved = self.check_movable(&old)?;
        let mut new = self.resolve_name(new.0, new.1)?;
        self.make_way(&mut new);
        self.check_writable(new.folder)?;
        if new.node == Some(moved) {
            return Ok(());
        }
        let kind = self.kind(moved);
        let old_kind = new.node.map(|id| self.kind(id));
        let replaces_folder = old_kind.map(|kind| kind == Kind::Folder);
        match (kind == Kind::Folder, replaces_folder) {
            (true, Some(false)) => return Err(Errno::NotFolder.into()),
            (false, Some(true)) => return Err(Errno::IsFolder.into()),
            (false, None) if new.wants_folder => return Err(Errno::NotFolder.into()),
            (true, _) if self.is_within(new.folder, moved)? => return Err(Errno::Invalid.into()),
            _ => {}
        }
        self.budget.spend_entry(&new.name)?;
        self.load_whole(moved)?;
        if new.node.is_some() {
            self.remove(&new)?;
        }
        if kind == Kind::File && matches!(old_kind, None | Some(Kind::File)) {
            self.record_replacement(&new);
        }
        self.edit(old.folder, &old.name, None);
        self.edit(new.folder, &new.name, Some(moved));
        if let Body::Folder(folder) = &mut self.nodes[moved.0].body {
            folder.parent = new.folder;
        }
        Ok(())
    }

    pub(super) fn check_writable(&self, folder: NodeId) -> Result<(), Errno> {
        let folder = self.folder(folder)?;
        match (folder.access, folder.status) {
            (Access::Read, _) => Err(Errno::ReadOnly),
            (_, Status::Removed) => Err(Errno::NotFound),
            _ => Ok(()),
        }
    }

    pub(super) fn record_replacement(&mut self, found: &Resolved) {
        if let (true, Some(origin)) = (found.is_first_access, &self.nodes[found.folder.0].origin) {
            self.replaced_unseen.insert(path::join(origin, &found.name));
        }
    }

    fn resolve_unused(&mut self, from: NodeId, path: &[u8]) -> Outcome<Resolved> {
        let mut found = self.resolve_name(from, path)?;
        self.make_way(&mut found);
        if found.node.is_some() {
            return Err(Errno::Exists.into());
        }
        self.check_writable(found.folder)?;
        Ok(found)
    }

    fn check_movable(&self, found: &Resolved) -> Result<NodeId, Errno> {
        let id = found.node.ok_or(Errno::NotFound)?;
        match &self.nodes[id.0].body {
            _ if found.name.is_empty() => Err(Errno::Invalid),
            Body::Folder(folder) if folder.status != Status::Ordinary => Err(Errno::Busy),
            Body::Special => Err(Errno::Unsupported),
            _ => self.check_writable(found.folder).map(|()| id),
        }
    }

    fn remove(&mut self, found: &Resolved) -> Outcome<()> {
        let id = self.check_movable(found)?;
        if self.kind(id) == Kind::Folder && !self.list(id)?.is_empty() {
            return Err(Errno::NotEmpty.into());
        }
        if let Body::Folder(folder) = &mut self.nodes[id.0].body {
            folder.status = Status::Removed;
        }
        self.edit(found.folder, &found.name, None);
        Ok(())
    }

    fn is_within(&self, mut folder: NodeId, ancestor: NodeId) -> Result<bool, Errno> {
        while folder != ancestor && folder != super::TOP {
            folder = self.folder(folder)?.parent;
        }
        Ok(folder == ancestor)
    }

    /// Loads a node and everything under it, since all of it will be written out under a new name.
    fn load_whole(&mut self, id: NodeId) -> Outcome<()> {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            self.nodes[id.0].was_used = true;
            match self.kind(id) {
                Kind::File => self.copy_into_memory(id)?,
                Kind::Link => {}
                Kind::Special => return Err(Errno::Unsupported.into()),
                Kind::Folder => {
                    for entry in self.list(id)? {
                        pending.extend(self.child(id, &entry.name)?);
                    }
                }
            }
        }
        Ok(())
    }
}
