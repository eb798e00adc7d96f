//! What the markers and the conditions in a Rust step's record mean for this call.

use autocache_core::base::{Condition, Digest, Fields, Path};
use autocache_core::front::rust::Invocation;

use super::places::exists;
use crate::disk::without_links;
use crate::front::workspace::Virtual;

impl Virtual for Invocation<'_> {
    fn answer(&self, condition: &Condition) -> Option<Digest> {
        match condition {
            Condition::Display => Some(self.display()),
            Condition::Environment => Some(self.variable_digest(b"")),
            Condition::Variable(name) => Some(self.variable_digest(name)),
            Condition::MakeFlags => Some(
                self.settings
                    .environment
                    .make_flags(self.environment)
                    .digest(),
            ),
            Condition::SearchPath => Some(self.variable_digest(b"PATH")),
            // Later folders count, since a wrapper passes over itself.
            Condition::Program(name) => {
                let (mut fields, mut seen) = (Fields::default(), Vec::new());
                for folder in self
                    .search_path()
                    .iter()
                    .filter(|folder| exists(&folder.join(name)))
                {
                    let real = without_links(folder);
                    if !seen.contains(&real) {
                        fields.push(self.anchors.mark(real.as_bytes()));
                        seen.push(real);
                    }
                }
                Some(fields.digest("autocache 1 search"))
            }
            lookup => self.place_digest(lookup, exists),
        }
    }

    fn real_path(&self, path: &Path) -> Option<Path> {
        self.anchors.real_path(path)
    }
}
