//! What the markers and the virtual paths in a Rust step's record mean for this call.

use autocache_core::base::{Digest, Fields, Path};
use autocache_core::front::rust::Invocation;
use autocache_core::trace::{Ambient, VirtualInput};

use super::places::exists;
use crate::disk::without_links;
use crate::front::workspace::Virtual;

impl Virtual for Invocation<'_> {
    fn digest(&self, path: &Path) -> Option<Digest> {
        if VirtualInput::at(path) == Some(VirtualInput::Display) {
            return Some(self.display());
        }
        match Ambient::at(path)? {
            Ambient::Variable(name) => Some(self.variable_digest(&name)),
            Ambient::Make => Some(
                self.settings
                    .environment
                    .make_flags(self.environment)
                    .digest(),
            ),
            Ambient::Program(name) if name.is_empty() => Some(self.variable_digest(b"PATH")),
            // Later folders count, since a wrapper passes over itself.
            Ambient::Program(name) => {
                let (mut fields, mut seen) = (Fields::default(), Vec::new());
                for folder in self
                    .search_path()
                    .iter()
                    .filter(|folder| exists(&folder.join(&name)))
                {
                    let real = without_links(folder);
                    if !seen.contains(&real) {
                        fields.push(self.anchors.mark(real.as_bytes()));
                        seen.push(real);
                    }
                }
                Some(fields.digest("autocache 1 search"))
            }
            lookup => self.place_digest(&lookup, exists),
        }
    }

    fn real_path(&self, path: &Path) -> Option<Path> {
        self.anchors.real_path(path)
    }
}
