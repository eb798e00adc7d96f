//! Follows a path as the kernel will, noting each link on the way.

use super::call::{Act, Follow, Request};
use super::entry::{Id, Need, TOP};
use super::log::AccessLog;
use super::system::{self, Meaning};
use crate::base::{
    Cause, FOLDER_MARKER, Files, Kind, Links, Location, MAX_LINKS, Path, Reason, show,
};

/// How a step came to a path, which decides what the same step would come to in another checkout.
/// `../x` from the root is no more the same file there as `/src/x` is, or as `x` through an
/// absolute link into the root is that checkout's `x`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Absolute,
    /// From the root, after climbing so many levels above it.
    Root(usize),
    /// Likewise from a current folder outside the root.
    Folder(usize),
}

impl Route {
    /// The route of an absolute path that the step spelled itself.
    pub(super) fn of(location: &Location, path: &Path) -> Self {
        let is_in_root = path.strip(&location.root).is_some();
        let is_in_folder = path.strip(&location.folder).is_some();
        match (is_in_root, is_in_folder) {
            (true, _) => Self::Root(0),
            (false, true) => Self::Folder(0),
            (false, false) => Self::Absolute,
        }
    }

    /// The highest folder that the route has been in, and its name in a record.
    fn top(self, location: &Location) -> (Path, Path) {
        let (anchor, name, levels) = match self {
            Self::Absolute => return (Path::new("/"), Path::new("/")),
            Self::Root(levels) => (&location.root, Path::default(), levels),
            Self::Folder(levels) => (&location.folder, Path::new(FOLDER_MARKER), levels),
        };
        let climb = |(top, name): (Path, Path), _| (top.parent().unwrap_or(top), name.join(".."));
        (0..levels).fold((anchor.clone(), name), climb)
    }

    /// The name in a record of `path`, which has no link in it. There is none above the route's top.
    pub(super) fn name(self, location: &Location, path: &Path) -> Option<Path> {
        let (top, name) = self.top(location);
        Some(name.join(path.strip(&top)?))
    }

    /// The name that climbs from the current folder to `path`, unless that means climbing to `/`.
    pub(super) fn climb_to(location: &Location, path: &Path) -> Option<Path> {
        let mut route = Self::of(location, &location.folder);
        loop {
            let top = route.top(location).0;
            top.parent()?;
            match route.name(location, path) {
                Some(name) => return Some(name),
                None => route = route.leaving(location, &top),
            }
        }
    }

    fn leaving(self, location: &Location, folder: &Path) -> Self {
        match self {
            Self::Root(levels) if self.top(location).0 == *folder => Self::Root(levels + 1),
            Self::Folder(levels) if self.top(location).0 == *folder => Self::Folder(levels + 1),
            _ => self,
        }
    }
}

/// The absolute path that a walk follows, and the route that it sets out on.
fn start(location: &Location, spelled: &[u8]) -> (Vec<u8>, Route) {
    let spelled = Path::new(spelled);
    if !spelled.is_absolute() {
        return (
            location.folder.join(spelled).into_bytes(),
            Route::of(location, &location.folder),
        );
    }
    // A key marks these spellings as it marks the real ones, so their links are not observed.
    let roots = location
        .root_aliases
        .iter()
        .map(|alias| (alias, &location.root));
    let mut aliases = roots.chain(
        location
            .folder_aliases
            .iter()
            .map(|alias| (alias, &location.folder)),
    );
    let real = aliases.find_map(|(alias, real)| Some(real.join(spelled.strip(alias)?)));
    let path = real.unwrap_or(spelled);
    let route = Route::of(location, &path);
    (path.into_bytes(), route)
}

/// The parts of `path` that are still to be walked, last first.
fn pending(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|&byte| byte == b'/')
        .filter(|part| !matches!(*part, b"" | b"."))
}

impl AccessLog {
    /// The entry that `request` ends at. `None` if the call fails on the way, or reaches nothing that counts.
    pub(super) fn walk(
        &mut self,
        files: &dyn Files,
        request: Request,
        act: Act,
    ) -> Result<Option<(Id, Route)>, Reason> {
        // A final slash asks for a folder, even through a link.
        let wants_folder = request.path.ends_with(b"/") || request.path.ends_with(b"/.");
        let follows = request.follow == Follow::Yes || wants_folder;
        let (mut rest, mut route) = start(&self.location, request.path);
        self.ambient.note(&self.location, &rest, act);
        let mut at = TOP;
        let mut parts: Vec<&[u8]> = pending(&rest).collect();
        for _ in 0..=MAX_LINKS {
            let target = loop {
                let Some(part) = parts.pop() else {
                    return Ok(Some((at, route)));
                };
                if part == b".." {
                    self.rely(at, route, Need::Kind);
                    self.entries[at].is_climbed = true;
                    route = route.leaving(&self.location, &self.entries[at].path);
                    at = self.entries[at].parent;
                    continue;
                }
                if at == TOP && system::is_virtual(&[b"/", part].concat(), parts.last().copied()) {
                    let path = [part]
                        .into_iter()
                        .chain(parts.drain(..).rev())
                        .fold(Path::new("/"), |path, part| path.join(part));
                    let Some(path) =
                        self.leave_virtual(files, path, request.process, follows, act)?
                    else {
                        return Ok(None);
                    };
                    route = Route::of(&self.location, &path);
                    break path.into_bytes();
                }
                let is_last = parts.is_empty();
                let id = self.look(files, at, part)?;
                match self.entries[id].now.kind() {
                    Some(Kind::Link) if follows || !is_last => {
                        self.rely(id, route, Need::Kind);
                        let target = self.target(files, id)?;
                        if target.starts_with(b"/") {
                            (at, route) = (TOP, Route::Absolute);
                        }
                        break target;
                    }
                    Some(Kind::Folder) => at = id,
                    _ if is_last => at = id,
                    _ => {
                        self.rely(id, route, Need::Kind);
                        return Ok(None);
                    }
                }
            };
            rest = parts
                .iter()
                .rev()
                .fold(target, |path, part| [&path[..], b"/", part].concat());
            parts = pending(&rest).collect();
        }
        Ok(None)
    }

    /// Where a path in `/proc`, `/sys` or `/dev` leads back to real files, if it does.
    fn leave_virtual(
        &mut self,
        files: &dyn Files,
        spelled: Path,
        process: u32,
        follows: bool,
        act: Act,
    ) -> Result<Option<Path>, Reason> {
        let path = system::normalise(spelled.as_bytes().to_vec(), process);
        let (link, rest) = match system::meaning(&path, act) {
            Meaning::Nothing => return Ok(None),
            Meaning::Unaccountable if self.keyed.contains(&spelled) => return Ok(None),
            Meaning::Unaccountable => return Err(Cause::SystemPath.about(spelled)),
            Meaning::Link(_, []) if !follows => return Ok(None),
            Meaning::Link(link, rest) => (Path::new(format!("/proc/{process}")).join(link), rest),
        };
        let (Ok(target), Ok(stat)) = (
            files.read_link_one(&link),
            files.stat_one(&link, Links::Follow),
        ) else {
            return Ok(None);
        };
        if stat
            .identity()
            .is_some_and(|identity| self.inherited.contains(&identity))
        {
            return Err(Cause::InheritedFile.about(show(&target)));
        }
        let target = Path::new(target);
        let is_named = target.is_absolute()
            && files
                .stat_one(&target, Links::Keep)
                .is_ok_and(|named| named.identity() == stat.identity());
        // A pipe, a terminal or a file with no name: the step made it, or it is one of its streams.
        if !is_named || stat.kind == Kind::Special {
            return match rest {
                [] => Ok(None),
                _ => Err(Cause::SystemPath.about(spelled)),
            };
        }
        // A descriptor does not remember its route.
        let usual = Route::of(&self.location, &target);
        if self
            .index
            .get(target.as_bytes())
            .is_some_and(|&id| self.entries[id].routes.iter().any(|&route| route != usual))
        {
            self.pinned.get_or_insert_with(|| target.clone());
        }
        Ok(Some(Path::new([target.as_bytes(), rest].concat())))
    }
}
