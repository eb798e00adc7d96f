//! A plugin's step in a host that has no sandbox and no disk, such as a web page.
//!
//! The host has the step's files in memory, and runs the tool in its own way. The step has the key that it has under
//! `autocache plugin`, so the results that a native build put on a remote serve here too.

mod files;
mod offer;

use self::files::GuestView;
pub use self::offer::{Offer, Reading, choose, explain};
use crate::base::{Digest, Files, Path};
use crate::lookup::{self, Lookup, Verdict};
use crate::record::{self, Step};

/// As [`lookup::select`], with `files` as the plugin of `step` would see them.
pub fn select(files: &dyn Files, step: &Step, lookup: &Lookup) -> Verdict {
    lookup::select(&GuestView::new(files, step), lookup)
}

/// What a record of `step` observes of a folder that was listed. `None` if there is no such folder.
pub fn listing(files: &dyn Files, step: &Step, folder: &Path) -> Option<Digest> {
    let view: &dyn Files = &GuestView::new(files, step);
    view.list_one(folder).ok().map(record::listing)
}
