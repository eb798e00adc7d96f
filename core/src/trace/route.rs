//! The way by which a step reached a path, and the name that the path therefore has in a record.

use serde::{Deserialize, Serialize};

use crate::base::{FOLDER_MARKER, Location, Path};

/// How a step reached a path, which decides what the same step would reach in another checkout.
/// There `../x` leads beside the new root, `/src/x` is the same file as here, and `x` reached through an
/// absolute link into the root is still this checkout's `x`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Route {
    Absolute,
    /// From the root, after climbing so many levels above it.
    Root(usize),
    /// Likewise from a current folder outside the root.
    Folder(usize),
}

impl Route {
    /// The route of an absolute path that the step gave itself, and did not reach through a link.
    pub(super) fn of(location: &Location, path: &Path) -> Self {
        if path.strip(&location.root).is_some() {
            Self::Root(0)
        } else if path.strip(&location.folder).is_some() {
            Self::Folder(0)
        } else {
            Self::Absolute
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

    pub(super) fn leaving(self, location: &Location, folder: &Path) -> Self {
        match self {
            Self::Root(levels) if self.top(location).0 == *folder => Self::Root(levels + 1),
            Self::Folder(levels) if self.top(location).0 == *folder => Self::Folder(levels + 1),
            _ => self,
        }
    }
}

/// The absolute path that a walk follows, and the route that it sets out on.
pub(super) fn start(location: &Location, written: &[u8]) -> (Vec<u8>, Route) {
    let written = Path::new(written);
    if !written.is_absolute() {
        return (
            location.folder.join(written).into_bytes(),
            Route::of(location, &location.folder),
        );
    }
    // A key replaces aliases with markers just as it does the real paths, so the links in an alias are not observed.
    let resolve = |aliases: &[Path], real: &Path| {
        aliases
            .iter()
            .find_map(|alias| Some(real.join(written.strip(alias)?)))
    };
    let real = resolve(&location.root_aliases, &location.root)
        .or_else(|| resolve(&location.folder_aliases, &location.folder));
    let path = real.unwrap_or(written);
    let route = Route::of(location, &path);
    (path.into_bytes(), route)
}
