//! Follows a path as the kernel will, and records each link on the way.

use super::tree::{Approach, Tree};
use crate::base::{
    Access, Cause, FileError, Files, Kind, Links, MAX_LINKS, Path, Reason, Stat, present,
};
use crate::trace::call::{Follow, Request};
use crate::trace::data::TOP;
use crate::trace::route::{Route, start};
use crate::trace::system;
use crate::trace::visit::{Id, Role};

/// Where a walk ends.
pub(super) enum End {
    Node(Id, Route),
    /// In `/proc`, `/sys` or `/dev`: the path as it was written, and starting with `/proc/self` where it can.
    System {
        written: Path,
        path: Path,
    },
    /// The call fails on the way, or reaches nothing that has a path.
    Nowhere,
}

/// The parts of `path` that are still to be walked, last first.
fn pending(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|&byte| byte == b'/')
        .filter(|part| !matches!(*part, b"" | b"."))
}

/// `inherited` has the device and inode of each file that the step was handed open.
pub(super) fn walk(
    tree: &mut Tree,
    files: &dyn Files,
    request: Request,
    inherited: &[(u64, u64)],
) -> Result<End, Reason> {
    // A final slash asks for a folder, even through a link.
    let wants_folder = request.path.ends_with(b"/") || request.path.ends_with(b"/.");
    let follows = request.follow == Follow::Yes || wants_folder;
    let (mut rest, mut route) = start(&tree.location, request.path);
    let (mut at, mut is_detour) = (TOP, false);
    let (first_new, found) = (tree.nodes.len(), request.logged.map(|logged| logged.found));
    let mut logged_folder = request.logged.map(|logged| logged.folder);
    let mut parts: Vec<&[u8]> = pending(&rest).collect();
    for _ in 0..=MAX_LINKS {
        let target = loop {
            let Some(part) = parts.pop() else {
                if let Some(found) = found {
                    tree.believe(at, found, at >= first_new);
                }
                return Ok(End::Node(at, route));
            };
            if part == b".." {
                tree.visit(at, route, Role::Climbed);
                tree.ask(files, at, Access::Execute);
                is_detour = true;
                route = route.leaving(&tree.location, &tree.nodes[at].path);
                at = tree.nodes[at].parent;
                continue;
            }
            if at == TOP && system::is_virtual(&[b"/", part].concat(), parts.last().copied()) {
                let written = Path::new("/").join(part).join_all(parts.drain(..).rev());
                let path = system::normalise(written.as_bytes().to_vec(), request.process);
                let Some((link, rest)) = system::own_link(&path) else {
                    return Ok(End::System {
                        written,
                        path: Path::new(path),
                    });
                };
                let is_at_start = request.path.starts_with(b"/proc/self/");
                let target = match (rest, logged_folder.take().filter(|_| is_at_start)) {
                    (_, Some(folder)) => Some(own_folder(tree, files, inherited, folder)?),
                    // The process may have gone, or its descriptor may be another by now.
                    _ if found.is_some() => return Err(Cause::SystemPath.about(written)),
                    ([], _) if !follows => None,
                    _ => {
                        let link = Path::new(format!("/proc/{}", request.process)).join(link);
                        named_target(tree, files, inherited, &link, (&written, rest))?
                    }
                };
                let Some(target) = target else {
                    return Ok(End::Nowhere);
                };
                // A descriptor does not show by which route it was opened. If there was an unusual one, the record cannot be shared.
                if tree
                    .nodes
                    .find(&target)
                    .is_some_and(|id| tree.has_unusual_route(id))
                {
                    tree.pinned.get_or_insert_with(|| target.clone());
                }
                let path = Path::new([target.as_bytes(), rest].concat());
                route = Route::of(&tree.location, &path);
                break path.into_bytes();
            }
            let approach = Approach {
                is_passing: !parts.is_empty(),
                leads_nowhere: found == Some(None),
            };
            let id = tree.look(files, at, part, approach)?;
            tree.nodes[id].is_detoured |= is_detour;
            match (tree.now(id).kind(), parts.last()) {
                (Some(Kind::Link), next) if follows || next.is_some() => {
                    tree.visit(id, route, Role::Link);
                    let target = tree.target(files, id)?;
                    is_detour = true;
                    if target.starts_with(b"/") {
                        (at, route) = (TOP, Route::Absolute);
                    }
                    break target;
                }
                (_, None) => at = id,
                (Some(Kind::Folder), Some(_)) => {
                    if tree.has_appeared(id) {
                        tree.visit(id, route, Role::Passed);
                    }
                    at = id;
                }
                (kind, Some(&next)) => {
                    tree.visit(id, route, Role::DeadEnd);
                    // The process came further, so this was a folder then.
                    if found.is_some_and(|found| found.is_some() || kind.is_some()) {
                        tree.note_disturbance(id);
                    }
                    if kind.is_none() && next != b".." {
                        let beyond = tree.look(files, id, next, approach)?;
                        tree.visit(beyond, route, Role::Beyond);
                    }
                    return Ok(End::Nowhere);
                }
            }
        };
        rest = (parts.iter().rev()).fold(target, |path, part| [&path[..], b"/", part].concat());
        parts = pending(&rest).collect();
    }
    match found {
        Some(_) => Err(Cause::InputDisturbed.about(Path::new(request.path))),
        None => Ok(End::Nowhere),
    }
}

/// The folder that a logged call started from, unless the step was handed it open.
fn own_folder(
    tree: &Tree,
    files: &dyn Files,
    inherited: &[(u64, u64)],
    folder: &[u8],
) -> Result<Path, Reason> {
    let folder = Path::new(folder);
    let known = tree.nodes.find(&folder).and_then(|id| tree.now(id).stat());
    let stat = (known.copied()).or_else(|| files.stat_one(&folder, Links::Keep).ok());
    match stat.and_then(|stat| stat.identity()) {
        Some(identity) if inherited.contains(&identity) => Err(Cause::InheritedFile.about(folder)),
        _ => Ok(folder),
    }
}

/// The file or folder behind one of a process's links in `/proc`, if it has a path. The step gave `written`, which ends in `rest`.
fn named_target(
    tree: &Tree,
    files: &dyn Files,
    inherited: &[(u64, u64)],
    link: &Path,
    (written, rest): (&Path, &[u8]),
) -> Result<Option<Path>, Reason> {
    let unreadable = |error| Cause::SystemPath.about(written).because(error);
    // The kernel does not show a path of more than a page. The step came to such a folder in stages, so we know it.
    let target = files.read_link_one(link).or_else(|error| {
        let folder = files.stat_one(link, Links::Follow).ok();
        let id = folder.and_then(|it| tree.find_folder(&it).filter(|_| it.kind == Kind::Folder));
        Ok(tree.nodes[id.ok_or(error)?].path.as_bytes().into())
    });
    let Some(target) = present(target).map_err(unreadable)? else {
        return Ok(None);
    };
    let target = Path::new(target);
    let is_inherited = |stat: &Stat| stat.identity().is_some_and(|it| inherited.contains(&it));
    // Nearly every such call is in a folder that the step has opened or entered, which needs no second look.
    if let Some(stat) = tree.nodes.find(&target).and_then(|id| tree.now(id).stat())
        && stat.kind == Kind::Folder
        && !is_inherited(stat)
        && !target.as_bytes().ends_with(b" (deleted)")
    {
        return Ok(Some(target));
    }
    let Some(stat) = present(files.stat_one(link, Links::Follow)).map_err(unreadable)? else {
        return Ok(None);
    };
    if is_inherited(&stat) {
        return Err(Cause::InheritedFile.about(target));
    }
    let is_named = target.is_absolute()
        && files.stat_one(&target, Links::Keep).map_or_else(
            |error| error != FileError::Absent,
            |named| named.identity() == stat.identity(),
        );
    // A pipe, a terminal or a file with no name: the step made it, or it is one of its streams.
    match rest {
        _ if is_named && stat.kind != Kind::Special => Ok(Some(target)),
        [] => Ok(None),
        _ => Err(Cause::SystemPath.about(written)),
    }
}
