//! What `-ffile-prefix-map` and its like hide of a compile's location.
//!
//! A map compares text, not names: one of `/src/app` also rewrites `/src/app-build`. Where several
//! apply, gcc takes the last, and clang the longest or, in later versions, the last.

use memchr::memmem;

use super::arguments::mapped_prefix;
use super::context::Invocation;
use crate::base::{Digest, FOLDER_MARKER, Path, ROOT_MARKER};
use crate::record::{Part, label};

/// Where a compiler writes a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Debug,
    /// `__FILE__` and its like.
    Macro,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Map<'a> {
    /// `None` for `-ffile-prefix-map`, which is for every use.
    pub only: Option<Use>,
    pub old: &'a [u8],
    /// With a further `=`, gcc and clang differ on where `old` ends.
    is_clear: bool,
}

impl<'a> Map<'a> {
    pub(super) fn of(argument: &'a [u8]) -> Option<Self> {
        let mut pieces = argument.strip_prefix(b"-f")?.split(|&byte| byte == b'=');
        let only = match pieces.next()? {
            b"file-prefix-map" => None,
            b"debug-prefix-map" => Some(Use::Debug),
            b"macro-prefix-map" => Some(Use::Macro),
            _ => return None,
        };
        Some(Self {
            only,
            old: pieces.next()?,
            is_clear: mapped_prefix(argument).is_some(),
        })
    }

    pub(super) fn rewrites(&self, path: &[u8], used: Use) -> bool {
        self.only.is_none_or(|only| only == used) && path.starts_with(self.old)
    }
}

impl Invocation<'_> {
    fn maps(&self) -> impl Iterator<Item = Map<'_>> {
        self.compile.texts().filter_map(Map::of)
    }

    /// Whether the key has a marker for the map, so that it moves with the location.
    fn moves(&self, map: &Map) -> bool {
        map.is_clear && self.mark_path(map.old).contains(&0)
    }

    /// Whether `path` is rewritten, and only by maps that move with the location.
    fn hides(&self, path: &[u8], used: Use) -> bool {
        let mut maps = self
            .maps()
            .filter(|map| map.rewrites(path, used))
            .peekable();
        maps.peek().is_some() && maps.all(|map| self.moves(&map))
    }

    /// Whether the maps hide the root and the build folder in the name of every file that the compile can read.
    pub(super) fn hides_inputs(&self, used: Use) -> bool {
        let anchors = self.anchors();
        let hides = |marker, anchor: &Path| {
            !self.reaches(marker)
                || self.hides(&[anchor.as_bytes(), b"/"].concat(), used)
                    // An argument may name the folder itself, and gcc then records it with no slash.
                    && (used == Use::Macro || self.hides(anchor.as_bytes(), used))
        };
        hides(ROOT_MARKER, &anchors.root) && hides(FOLDER_MARKER, &anchors.folder)
    }

    /// Whether `__FILE__` and its like are the same in every location.
    pub(super) fn is_mapped(&self) -> bool {
        self.hides_inputs(Use::Macro)
    }

    /// Whether debug information is the same in every location.
    pub(super) fn hides_debug_paths(&self) -> bool {
        let folder = self.location.folder.as_bytes();
        (self.names_compilation_folder() || self.hides(folder, Use::Debug))
            && self.hides_inputs(Use::Debug)
    }

    /// Whether clang is told what to record in place of the current folder. The last such option counts.
    pub(super) fn names_compilation_folder(&self) -> bool {
        let (mut texts, mut named) = (self.compile.texts(), None);
        while let Some(text) = texts.next() {
            let options = [&b"-fdebug-compilation-dir"[..], b"-ffile-compilation-dir"];
            match options.iter().find_map(|option| text.strip_prefix(*option)) {
                Some([]) => named = texts.next(),
                Some([b'=', folder @ ..]) => named = Some(folder),
                _ => {}
            }
        }
        named.is_some_and(|folder| !folder.is_empty())
    }

    pub(super) fn maps_build_folder(&self) -> bool {
        let top = self.build.map(|build| build.top.as_bytes());
        self.maps().any(|map| {
            Some(map.old) == top.filter(|_| map.is_clear)
                || map
                    .old
                    .strip_suffix(b"/")
                    .is_some_and(|old| Some(old) == top)
        })
    }

    /// Whether a map that does not move with the location rewrites it. No further flag can then hide it.
    pub(super) fn has_wider_map(&self) -> bool {
        let paths = [&self.location.root, &self.location.folder];
        let applies = |map: &Map| {
            paths
                .iter()
                .any(|path| path.as_bytes().starts_with(map.old))
        };
        self.maps().any(|map| applies(&map) && !self.moves(&map))
    }

    /// The parts of the key that differ between locations in which the same maps rewrite different paths.
    pub(super) fn reach_of_maps(&self) -> Vec<Part> {
        if self.maps().next().is_none() {
            return Vec::new();
        }
        // A path that the key has as text is rewritten in its own location, and in no other.
        let anchors = self.anchors();
        let spelled = [&anchors.root, &anchors.folder].map(|anchor| {
            let mut arguments = self.marked_arguments();
            let is_spelled = arguments.any(|text| memmem::find(&text, anchor.as_bytes()).is_some());
            is_spelled.then(|| Part::new(label::PLACE, Digest::of(anchor).as_bytes()))
        });
        let has_names = self.may_record_folder() || self.absolute_input().is_some();
        let wider = (has_names && self.has_wider_map())
            .then(|| Part::new("reach of a prefix map", "above the checkout"));
        let parts = spelled.into_iter().chain([wider, self.overlap()]);
        parts.flatten().collect()
    }

    /// How the paths of the root and the build folder overlap, if a map of one would show that in the other.
    fn overlap(&self) -> Option<Part> {
        let (root, top) = (self.location.root.as_bytes(), self.build?.top.as_bytes());
        let overlap = if let Some(rest) = top.strip_prefix(root) {
            // A map of the root shows where the build folder is, unless one of that folder overrides it.
            let maps: Vec<Map> = self.maps().collect();
            let shows = |(index, map): (usize, &Map)| {
                let overrides = |later: &Map| later.old == top && later.only == map.only;
                map.old != top && top.starts_with(map.old) && !maps[index..].iter().any(overrides)
            };
            let is_recorded = self.may_record_folder() || self.reaches(FOLDER_MARKER);
            (is_recorded && maps.iter().enumerate().any(shows))
                .then(|| [ROOT_MARKER, rest].concat())?
        } else {
            [FOLDER_MARKER, root.strip_prefix(top)?].concat()
        };
        Some(Part::new("mapped path of the build folder", overlap))
    }
}
