//! Finds the top of the folder that a compile builds in, and names paths from there.

use super::arguments::Compile;
use crate::base::{FOLDER_MARKER, Location, Path};

/// A file that a build tool leaves at the top of a build folder, and one that shows the folder to hold sources too.
const SIGNS: [(&str, &str); 3] = [
    ("CMakeCache.txt", "CMakeLists.txt"),
    ("meson-info", "meson.build"),
    ("config.status", "configure"),
];

/// The top of the tree that a compile builds in: the current folder, or a folder above it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BuildFolder {
    /// Absolute, with no link in it.
    pub top: Path,
}

impl BuildFolder {
    /// `None` for a compile that runs among the sources. `exists` takes an absolute path.
    pub fn find(
        location: &Location,
        compile: Option<&Compile>,
        exists: impl Fn(&Path) -> bool,
    ) -> Option<Self> {
        let Location { root, folder, .. } = location;
        let is_inside = folder.is_within(root);
        let arguments = compile.iter().flat_map(|compile| &compile.arguments);
        let paths = arguments.filter_map(|one| Some(Path::new(&one.text[one.path.clone()?])));
        let paths: Vec<Path> = paths.filter(|path| path.strip(folder).is_none()).collect();
        // Outside the root, the folders above the current one matter only if an argument names them.
        let matters = |top: &Path| is_inside || paths.iter().any(|path| path.strip(top).is_some());
        let is_top = |top: &Path| {
            let has = |name| exists(&top.join(name));
            SIGNS.iter().any(|(built, own)| has(built) && !has(own))
        };
        let signed = std::iter::successors(Some(folder.clone()), Path::parent)
            .take_while(|top| !root.is_within(top))
            .find(|top| matters(top) && is_top(top));
        let has_source_elsewhere = compile.is_some_and(|compile| {
            let source = location.absolute(&location.locate(&compile.source));
            !source.is_within(folder)
        });
        let is_apart = !is_inside || (folder != root && has_source_elsewhere);
        let top = signed.or_else(|| is_apart.then(|| folder.clone()))?;
        Some(Self { top })
    }

    /// The name that `path`, which is from [`Location::locate`] or the tracer, has in any build folder.
    pub fn rename(&self, location: &Location, path: &Path) -> Path {
        let top = self.name(location);
        let Some(rest) = path.strip(&top).filter(|_| self.renames(location)) else {
            return path.clone();
        };
        let rest = Path::new(rest);
        match rest.strip(&self.way_down(location)) {
            Some(rest) => Path::new(FOLDER_MARKER).join(rest),
            None => self.way_up(location).join(rest),
        }
    }

    /// Whether the tracer's names differ from ours. It starts names at a current folder outside the root itself.
    pub(super) fn renames(&self, location: &Location) -> bool {
        self.top != location.folder || self.top.is_within(&location.root)
    }

    /// From the root if it is in there, and else absolute.
    pub(super) fn name(&self, location: &Location) -> Path {
        let inside = self.top.strip(&location.root);
        inside.map_or_else(|| self.top.clone(), Path::new)
    }

    pub(super) fn way_down(&self, location: &Location) -> Path {
        Path::new(location.folder.strip(&self.top).unwrap_or_default())
    }

    pub(super) fn way_up(&self, location: &Location) -> Path {
        let down = self.way_down(location);
        let up = down.parts().map(|_| &b".."[..]);
        Path::new(FOLDER_MARKER).join_all(up)
    }
}
