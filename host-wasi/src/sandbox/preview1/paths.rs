//! The calls that take a path.

use autocache_core::base::Links;

use super::Call;
use super::descriptors::{DESCRIPTOR_FLAGS, RIGHT_TO_READ, RIGHT_TO_WRITE, check_flags};
use crate::sandbox::fault::Outcome;
use crate::sandbox::tree::{NodeId, Open, Tree};

/// The address and length of a string in the guest's memory.
type Text = (u32, u32);

fn follow(lookup: u32) -> Links {
    if lookup & 1 == 0 {
        Links::Keep
    } else {
        Links::Follow
    }
}

pub(super) fn open_flags(lookup: u32, how: u32, rights: u64) -> Outcome<Open> {
    check_flags(how, 4)?;
    Ok(Open {
        follow: follow(lookup),
        create: how & 1 != 0,
        folder: how & 2 != 0,
        exclusive: how & 4 != 0,
        truncate: how & 8 != 0,
        read: rights & RIGHT_TO_READ != 0,
        write: rights & RIGHT_TO_WRITE != 0,
    })
}

impl Call<'_> {
    fn folder(&mut self, fd: u32) -> Outcome<NodeId> {
        Ok(self.descriptors.handle(fd)?.node)
    }

    /// Calls `action` with the folder that is open as `fd` and a path relative to that folder.
    pub fn at_path<T>(
        &mut self,
        fd: u32,
        (path, len): Text,
        action: impl FnOnce(&mut Tree, NodeId, &[u8]) -> Outcome<T>,
    ) -> Outcome<T> {
        let from = self.folder(fd)?;
        action(&mut self.system.tree, from, self.memory.bytes(path, len)?)
    }

    pub fn find(&mut self, fd: u32, lookup: u32, path: Text) -> Outcome<NodeId> {
        let links = follow(lookup);
        self.at_path(fd, path, |tree, from, path| tree.find(from, path, links))
    }

    pub fn open(&mut self, fd: u32, path: Text, how: Open, flags: u32, result: u32) -> Outcome<()> {
        check_flags(flags, DESCRIPTOR_FLAGS)?;
        let handle = self.at_path(fd, path, |tree, from, path| tree.open(from, path, how))?;
        let opened = self.descriptors.add(handle, flags)?;
        Ok(self.memory.put_size(result, opened)?)
    }

    pub fn stat(&mut self, fd: u32, lookup: u32, path: Text, result: u32) -> Outcome<()> {
        let node = self.find(fd, lookup, path)?;
        let stat = self.system.tree.stat(node)?;
        self.put_stat(result, &stat)
    }

    pub fn path_readlink(
        &mut self,
        fd: u32,
        path: u32,
        len: u32,
        buffer: u32,
        room: u32,
    ) -> Outcome<usize> {
        let mut target = self.at_path(fd, (path, len), Tree::read_link)?;
        target.truncate(room as usize);
        self.memory.put(buffer, &target)?;
        Ok(target.len())
    }

    pub fn rename(&mut self, fd: u32, path: Text, to_fd: u32, to: Text) -> Outcome<()> {
        let (old, new) = (self.folder(fd)?, self.folder(to_fd)?);
        let path = self.memory.bytes(path.0, path.1)?;
        let to = self.memory.bytes(to.0, to.1)?;
        self.system.tree.rename((old, path), (new, to))
    }

    pub fn symlink(&mut self, target: Text, fd: u32, path: Text) -> Outcome<()> {
        let from = self.folder(fd)?;
        let target = self.memory.bytes(target.0, target.1)?;
        let path = self.memory.bytes(path.0, path.1)?;
        self.system.tree.make_link(target, from, path)
    }
}
