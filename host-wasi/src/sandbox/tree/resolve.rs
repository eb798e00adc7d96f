//! Resolves a guest's path one name at a time. The operating system never follows a link for us.

use autocache_core::base::Links;

use super::{Body, NodeId, Status, TOP, Tree};
use crate::sandbox::fault::{Errno, Outcome};
use crate::sandbox::grants::Kind;

// Linux's limits.
pub(super) const MAX_PATH: usize = 4095;
const MAX_NAME: usize = 255;
const MAX_LINKS: usize = 40;

/// Where a path leads.
pub(super) struct Resolved {
    pub folder: NodeId,
    /// Empty if the path ended in `.` or `..`.
    pub name: Vec<u8>,
    pub node: Option<NodeId>,
    /// Whether the run had not looked up or changed this name before.
    pub is_first_access: bool,
    /// Whether the path ended in a `/`.
    pub wants_folder: bool,
}

struct Step {
    name: Vec<u8>,
    is_from_link: bool,
}

impl Tree {
    pub fn find(&mut self, from: NodeId, path: &[u8], follow: Links) -> Outcome<NodeId> {
        let node = self.resolve(from, path, follow)?.node;
        Ok(node.ok_or(Errno::NotFound)?)
    }

    /// For a call that makes, removes or renames a name. It acts on a link itself, even if the path ends in a `/`.
    pub(super) fn resolve_name(&mut self, from: NodeId, path: &[u8]) -> Outcome<Resolved> {
        check_path(path)?;
        let slashes = path.iter().rev().take_while(|&&byte| byte == b'/').count();
        let mut found = self.resolve(from, &path[..path.len() - slashes], Links::Keep)?;
        found.wants_folder = slashes > 0;
        if found.wants_folder && found.node.is_some_and(|id| self.kind(id) != Kind::Folder) {
            return Err(Errno::NotFolder.into());
        }
        Ok(found)
    }

    pub(super) fn resolve(
        &mut self,
        from: NodeId,
        path: &[u8],
        follow: Links,
    ) -> Outcome<Resolved> {
        let mut steps = Vec::new();
        push_steps(&mut steps, path, false)?;
        let mut wants_folder = path.ends_with(b"/");
        let mut folder = from;
        let mut links = 0;
        while let Some(Step { name, is_from_link }) = steps.pop() {
            let here = self.folder(folder)?;
            if name == b".." {
                // A `..` that the guest wrote stops at `/`, as in any file system. A `..` in a link is
                // refused at a boundary, because it would lead to a different folder than it does on
                // disk. WASI lets no path climb out of the folder that it starts from.
                let climbs_out = match is_from_link {
                    true => here.status == Status::Boundary,
                    false => folder == from && from != TOP,
                };
                if climbs_out {
                    return Err(Errno::NotPermitted.into());
                }
                folder = here.parent;
                continue;
            }
            if name == b"." {
                continue;
            }
            let is_first_access = !here.children.contains_key(&name);
            let is_last = steps.is_empty();
            let node = self.child(folder, &name)?;
            if let Some(Body::Link(target)) = node.map(|id| &self.nodes[id.0].body)
                && (!is_last || wants_folder || follow == Links::Follow)
            {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::Loop.into());
                }
                wants_folder |= is_last && target.ends_with(b"/");
                push_steps(&mut steps, target, true)?;
            } else if !is_last {
                folder = node.ok_or(Errno::NotFound)?;
            } else if wants_folder && node.is_some_and(|id| self.kind(id) != Kind::Folder) {
                return Err(Errno::NotFolder.into());
            } else {
                return Ok(Resolved {
                    folder,
                    name,
                    node,
                    is_first_access,
                    wants_folder,
                });
            }
        }
        Ok(Resolved {
            folder,
            name: Vec::new(),
            node: Some(folder),
            is_first_access: false,
            wants_folder,
        })
    }
}

pub(super) fn check_path(path: &[u8]) -> Result<(), Errno> {
    match path {
        [] => Err(Errno::NotFound),
        // WASI has no absolute paths: a guest's C library makes them relative to a grant.
        [b'/', ..] => Err(Errno::NotPermitted),
        _ if path.len() > MAX_PATH => Err(Errno::NameTooLong),
        _ if path.contains(&0) => Err(Errno::Invalid),
        _ => Ok(()),
    }
}

fn push_steps(steps: &mut Vec<Step>, path: &[u8], is_from_link: bool) -> Result<(), Errno> {
    check_path(path)?;
    for name in path
        .rsplit(|&byte| byte == b'/')
        .filter(|name| !name.is_empty())
    {
        if name.len() > MAX_NAME {
            return Err(Errno::NameTooLong);
        }
        let name = name.to_vec();
        steps.push(Step { name, is_from_link });
    }
    Ok(())
}
