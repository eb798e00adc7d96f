//! Whether the name of a [moved folder](crate::front::MovedFolders) can have reached a compile's result.

use super::arguments::{Compile, Language, mapped_prefix};
use super::context::Invocation;
use super::options;
use super::prefix_maps::Map;
use super::sharing::LINK_TIME;
use crate::base::Path;
use crate::trace::Accesses;

impl Compile {
    /// The paths among the arguments through which the compiler finds files other than its source.
    pub fn ways_to_files(&self) -> impl Iterator<Item = &[u8]> {
        let all = self.arguments.iter();
        let all = all.filter(|it| {
            !it.names_output && it.text != self.source && mapped_prefix(&it.text).is_none()
        });
        all.filter_map(|argument| Some(&argument.text[argument.path.clone()?]))
    }
}

impl Invocation<'_> {
    /// Whether one prefix map hides each of the folders, from debug information and from `__FILE__`.
    pub(super) fn maps_moved_folders(&self) -> bool {
        let is_mapped = |folder: &Path| {
            let maps = self.compile.texts().filter_map(Map::of);
            let maps = Vec::from_iter(maps.filter(|map| folder.as_bytes().starts_with(map.old)));
            matches!(maps[..], [Map { only: None, old, .. }] if old == folder.as_bytes())
        };
        self.moved.folders().iter().all(is_mapped)
    }

    /// Whether the arguments or the trace show a way for their names to count that no search of the result would find.
    pub(super) fn may_hide_moved_names(&self, accesses: &Accesses) -> bool {
        let (compile, moved) = (self.compile, self.moved);
        let variables = self.marked_variables().into_iter().map(|(_, value)| value);
        let may_pack_paths = || {
            compile.language != Language::Source
                || compile
                    .find(LINK_TIME)
                    .or(compile.find(options::MODULES))
                    .is_some()
                || (self.needs_map().is_some() && !self.maps_moved_folders())
        };
        !moved.folders().is_empty()
            && (self.never_shared().is_some()
                || moved.are_crossed(accesses)
                || (self.marked_arguments().chain(variables)).any(|text| moved.are_named_in(&text))
                || (moved.are_read(accesses) && may_pack_paths()))
    }
}
