//! The calls that take a path.

use super::Call;
use super::descriptors::{RIGHT_TO_READ, RIGHT_TO_WRITE};
use crate::sandbox::fault::Outcome;
use crate::sandbox::tree::{Follow, NodeId, Open};

fn follow(lookup: u32) -> Follow {
    if lookup & 1 == 0 {
        Follow::No
    } else {
        Follow::Yes
    }
}

pub(super) fn open_flags(lookup: u32, how: u32, rights: u64) -> Open {
    let folder = how & 2 != 0;
    Open {
        follow: follow(lookup),
        create: how & 1 != 0,
        folder,
        exclusive: how & 4 != 0,
        truncate: how & 8 != 0,
        read: rights & RIGHT_TO_READ != 0,
        // Some guests ask for every right when they open a folder.
        write: rights & RIGHT_TO_WRITE != 0 && !folder,
    }
}

impl Call<'_> {
    fn folder(&mut self, fd: u32) -> Outcome<NodeId> {
        Ok(self.descriptors.handle(fd)?.node)
    }

    pub(super) fn find(&mut self, fd: u32, lookup: u32, path: u32, len: u32) -> Outcome<NodeId> {
        let from = self.folder(fd)?;
        self.system
            .tree
            .find(from, self.memory.bytes(path, len)?, follow(lookup))
    }

    pub(super) fn open(
        &mut self,
        fd: u32,
        path: (u32, u32),
        open: Open,
        flags: u32,
        result: u32,
    ) -> Outcome<()> {
        let from = self.folder(fd)?;
        let handle = self
            .system
            .tree
            .open(from, self.memory.bytes(path.0, path.1)?, open)?;
        Ok(self
            .memory
            .put_size(result, self.descriptors.add(handle, flags)?)?)
    }

    pub(super) fn path_filestat_get(
        &mut self,
        fd: u32,
        lookup: u32,
        path: u32,
        len: u32,
        result: u32,
    ) -> Outcome<()> {
        let node = self.find(fd, lookup, path, len)?;
        let stat = self.system.tree.stat(node)?;
        self.put_stat(result, &stat)
    }

    pub(super) fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        len: u32,
        buffer: u32,
        room: u32,
        result: u32,
    ) -> Outcome<()> {
        let from = self.folder(fd)?;
        let mut target = self
            .system
            .tree
            .read_link(from, self.memory.bytes(path, len)?)?;
        target.truncate(room as usize);
        self.memory.put(buffer, &target)?;
        Ok(self.memory.put_size(result, target.len())?)
    }

    pub(super) fn path_create_directory(&mut self, fd: u32, path: u32, len: u32) -> Outcome<()> {
        let from = self.folder(fd)?;
        self.system
            .tree
            .make_folder(from, self.memory.bytes(path, len)?)
    }

    pub(super) fn path_remove_directory(&mut self, fd: u32, path: u32, len: u32) -> Outcome<()> {
        let from = self.folder(fd)?;
        self.system
            .tree
            .remove_folder(from, self.memory.bytes(path, len)?)
    }

    pub(super) fn path_unlink_file(&mut self, fd: u32, path: u32, len: u32) -> Outcome<()> {
        let from = self.folder(fd)?;
        self.system
            .tree
            .remove_file(from, self.memory.bytes(path, len)?)
    }

    pub(super) fn path_rename(
        &mut self,
        fd: u32,
        path: u32,
        len: u32,
        to_fd: u32,
        to: u32,
        to_len: u32,
    ) -> Outcome<()> {
        let (old, new) = (self.folder(fd)?, self.folder(to_fd)?);
        let (path, to) = (
            self.memory.bytes(path, len)?,
            self.memory.bytes(to, to_len)?,
        );
        self.system.tree.rename((old, path), (new, to))
    }

    pub(super) fn path_symlink(
        &mut self,
        target: u32,
        target_len: u32,
        fd: u32,
        path: u32,
        len: u32,
    ) -> Outcome<()> {
        let from = self.folder(fd)?;
        let (target, path) = (
            self.memory.bytes(target, target_len)?,
            self.memory.bytes(path, len)?,
        );
        self.system.tree.make_link(target, from, path)
    }
}
