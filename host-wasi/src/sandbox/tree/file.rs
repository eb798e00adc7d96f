//! Opening, reading and writing files.

use autocache_core::base::Links;

use super::times::Pieces;
use super::{Body, NodeId, Tree};
use crate::sandbox::fault::{Errno, Outcome};
use crate::sandbox::grants::Kind;
use crate::sandbox::path;

/// The flags of an `open`.
#[derive(Clone, Copy)]
pub(in crate::sandbox) struct Open {
    pub follow: Links,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub folder: bool,
    pub read: bool,
    pub write: bool,
}

/// An open file or folder.
#[derive(Clone, Copy)]
pub(in crate::sandbox) struct Handle {
    pub node: NodeId,
    pub can_read: bool,
    pub can_write: bool,
}

impl Handle {
    pub const TOP: Self = Self {
        node: super::TOP,
        can_read: true,
        can_write: false,
    };
}

impl Tree {
    pub fn open(&mut self, from: NodeId, path: &[u8], open: Open) -> Outcome<Handle> {
        if open.folder && (open.create || open.truncate) {
            return Err(Errno::Invalid.into());
        }
        let must_be_new = open.create && open.exclusive;
        let links = if must_be_new {
            Links::Keep
        } else {
            open.follow
        };
        let mut found = self.resolve(from, path, links)?;
        if open.create {
            self.make_way(&mut found);
        }
        let changes = open.write || open.truncate;
        let node = match found.node.map(|id| (id, self.kind(id))) {
            Some(_) if must_be_new => return Err(Errno::Exists.into()),
            Some((_, Kind::Link)) => return Err(Errno::Loop.into()),
            Some((_, Kind::Folder)) if changes || open.create => return Err(Errno::IsFolder.into()),
            Some((id, Kind::Folder)) => id,
            Some(_) if open.folder => return Err(Errno::NotFolder.into()),
            Some((_, Kind::Special)) => return Err(Errno::Unsupported.into()),
            None if !open.create => {
                let folder = self.nodes[found.folder.0].origin.as_ref();
                self.sought
                    .extend(folder.map(|folder| path::join(folder, &found.name)));
                return Err(Errno::NotFound.into());
            }
            None if found.wants_folder => return Err(Errno::IsFolder.into()),
            Some((id, Kind::File)) if !(open.create && open.truncate && found.is_first_access) => {
                if changes {
                    self.check_writable(found.folder)?;
                }
                if open.truncate {
                    self.nodes[id.0].body = Body::Written(Vec::new());
                    self.nodes[id.0].pieces = Pieces::default();
                }
                self.nodes[id.0].was_used |= !open.truncate;
                id
            }
            None | Some((_, Kind::File)) => {
                self.check_writable(found.folder)?;
                if open.truncate && !must_be_new {
                    self.record_replacement(&found);
                }
                self.make(&found, Body::Written(Vec::new()))?
            }
        };
        Ok(Handle {
            node,
            can_read: open.read,
            can_write: open.write,
        })
    }

    pub fn read(&mut self, file: Handle, offset: u64, buffer: &mut [u8]) -> Outcome<usize> {
        let node = &self.nodes[file.node.0];
        match (&node.body, &node.origin) {
            (Body::Folder(_), _) => Err(Errno::IsFolder.into()),
            (Body::Source, Some(origin)) if file.can_read => {
                Ok(self.recorder.read(origin, offset, buffer)?)
            }
            (Body::Written(bytes), _) if file.can_read => {
                let rest = &bytes[offset.min(bytes.len() as u64) as usize..];
                let count = rest.len().min(buffer.len());
                buffer[..count].copy_from_slice(&rest[..count]);
                Ok(count)
            }
            _ => Err(Errno::BadDescriptor.into()),
        }
    }

    /// Writes at `offset`, or else at the end. Returns where the write ended.
    pub fn write(&mut self, file: Handle, offset: Option<u64>, data: &[u8]) -> Outcome<u64> {
        let size = self.writable_bytes(file)?.len() as u64;
        let start = offset.unwrap_or(size);
        if data.is_empty() {
            return Ok(start);
        }
        let end = start.saturating_add(data.len() as u64);
        if end > size {
            self.resize(file, end)?;
        }
        self.writable_bytes(file)?[start as usize..end as usize].copy_from_slice(data);
        self.nodes[file.node.0].pieces.forget(start..end);
        Ok(end)
    }

    pub fn resize(&mut self, file: Handle, size: u64) -> Outcome<()> {
        let old = self.writable_bytes(file)?.len() as u64;
        self.budget.spend_output(size.saturating_sub(old))?;
        let pieces = &mut self.nodes[file.node.0].pieces;
        pieces.forget(old.min(size)..old.max(size));
        self.writable_bytes(file)?.resize(size as usize, 0);
        Ok(())
    }

    fn writable_bytes(&mut self, file: Handle) -> Outcome<&mut Vec<u8>> {
        if file.can_write {
            self.copy_into_memory(file.node)?;
        }
        match &mut self.nodes[file.node.0].body {
            Body::Written(bytes) if file.can_write => Ok(bytes),
            _ => Err(Errno::BadDescriptor.into()),
        }
    }

    /// Copies a file's bytes from the disk into memory, before the guest changes or moves the file.
    pub(super) fn copy_into_memory(&mut self, id: NodeId) -> Outcome<()> {
        let node = &mut self.nodes[id.0];
        if let (Body::Source, Some(origin)) = (&node.body, &node.origin) {
            let size = self.recorder.size(origin)?;
            self.budget.spend_output(size)?;
            let mut bytes = vec![0; size as usize];
            self.recorder.read(origin, 0, &mut bytes)?;
            (node.body, node.was_used) = (Body::Written(bytes), true);
        }
        Ok(())
    }
}
