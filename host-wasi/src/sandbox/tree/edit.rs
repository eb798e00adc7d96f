//! Making, removing and moving names.

use super::resolve::{Place, check_path};
use super::{Body, Follow, NodeId, Standing, Tree};
use crate::sandbox::fault::{Errno, Outcome};
use crate::sandbox::grants::{Access, Kind};
use crate::sandbox::path;

impl Tree {
    pub(in crate::sandbox) fn make_folder(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let place = self.vacancy(from, path)?;
        self.make(
            place.folder,
            &place.name,
            Body::folder(place.folder, Access::Write),
        )?;
        Ok(())
    }

    pub(in crate::sandbox) fn make_link(
        &mut self,
        target: &[u8],
        from: NodeId,
        path: &[u8],
    ) -> Outcome<()> {
        check_path(target)?;
        let place = self.vacancy(from, path)?;
        self.budget.spend_output(target.len() as u64)?;
        self.make(place.folder, &place.name, Body::Link(target.to_vec()))?;
        Ok(())
    }

    pub(in crate::sandbox) fn remove_file(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let place = self.resolve(from, path, Follow::No)?;
        match self.kind(place.node.ok_or(Errno::NotFound)?) {
            Kind::Folder => Err(Errno::IsFolder.into()),
            _ => self.remove(&place),
        }
    }

    pub(in crate::sandbox) fn remove_folder(&mut self, from: NodeId, path: &[u8]) -> Outcome<()> {
        let place = self.resolve(from, path, Follow::No)?;
        self.folder(place.node.ok_or(Errno::NotFound)?)?;
        self.remove(&place)
    }

    pub(in crate::sandbox) fn rename(
        &mut self,
        old: (NodeId, &[u8]),
        new: (NodeId, &[u8]),
    ) -> Outcome<()> {
        let old = self.resolve(old.0, old.1, Follow::No)?;
        let moved = self.check_movable(&old)?;
        let new = self.resolve(new.0, new.1, Follow::No)?;
        self.check_writable(new.folder)?;
        if new.node == Some(moved) {
            return Ok(());
        }
        let kind = self.kind(moved);
        let old_kind = new.node.map(|id| self.kind(id));
        match (
            kind == Kind::Folder,
            old_kind.map(|kind| kind == Kind::Folder),
        ) {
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
            self.note_replacement(&new);
        }
        self.set_child(old.folder, &old.name, None);
        self.set_child(new.folder, &new.name, Some(moved));
        if let Body::Folder(folder) = &mut self.nodes[moved.0].body {
            folder.parent = new.folder;
        }
        Ok(())
    }

    pub(super) fn check_writable(&self, folder: NodeId) -> Result<(), Errno> {
        let folder = self.folder(folder)?;
        match (folder.access, folder.standing) {
            (Access::Read, _) => Err(Errno::ReadOnly),
            (_, Standing::Removed) => Err(Errno::NotFound),
            _ => Ok(()),
        }
    }

    pub(super) fn note_replacement(&mut self, place: &Place) {
        if let (true, Some(origin)) = (place.is_first_look, &self.nodes[place.folder.0].origin) {
            self.replaced_unseen.insert(path::join(origin, &place.name));
        }
    }

    fn vacancy(&mut self, from: NodeId, path: &[u8]) -> Outcome<Place> {
        let place = self.resolve(from, path, Follow::No)?;
        if place.node.is_some() {
            return Err(Errno::Exists.into());
        }
        self.check_writable(place.folder)?;
        Ok(place)
    }

    fn check_movable(&self, place: &Place) -> Result<NodeId, Errno> {
        let id = place.node.ok_or(Errno::NotFound)?;
        match &self.nodes[id.0].body {
            _ if place.name.is_empty() => Err(Errno::Invalid),
            Body::Folder(folder) if folder.standing != Standing::Ordinary => Err(Errno::Busy),
            Body::Special => Err(Errno::Unsupported),
            _ => self.check_writable(place.folder).map(|()| id),
        }
    }

    fn remove(&mut self, place: &Place) -> Outcome<()> {
        let id = self.check_movable(place)?;
        if self.kind(id) == Kind::Folder && !self.list(id)?.is_empty() {
            return Err(Errno::NotEmpty.into());
        }
        if let Body::Folder(folder) = &mut self.nodes[id.0].body {
            folder.standing = Standing::Removed;
        }
        self.set_child(place.folder, &place.name, None);
        Ok(())
    }

    fn is_within(&self, mut folder: NodeId, ancestor: NodeId) -> Result<bool, Errno> {
        while folder != ancestor && folder != super::TOP {
            folder = self.folder(folder)?.parent;
        }
        Ok(folder == ancestor)
    }

    /// Loads everything at and beneath a node, since it will be written out under a new name.
    fn load_whole(&mut self, id: NodeId) -> Outcome<()> {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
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
