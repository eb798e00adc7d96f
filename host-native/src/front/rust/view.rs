//! What the markers and the conditions in a Rust step's record mean for this call.

use autocache_core::base::{Condition, Digest, Fields, Path};
use autocache_core::front::rust::Invocation;

use super::places::exists;
use crate::front::command::folders_holding;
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
            Condition::Program(name) => {
                let search_path = self.search_path();
                let folders = folders_holding(&search_path, name, |_| false);
                let mut fields = Fields::default();
                fields.push_all(Vec::from_iter(
                    folders
                        .iter()
                        .map(|(_, folder)| self.anchors.mark(folder.as_bytes())),
                ));
                Some(fields.digest("autocache 1 search"))
            }
            lookup => self.place_digest(lookup, exists),
        }
    }

    fn real_path(&self, path: &Path) -> Option<Path> {
        self.anchors.real_path(path)
    }
}
