//! Finds every spelling of the root and the current folder.

use std::path::{Path, PathBuf};

use autocache_core::place::Place;

use crate::disk::core_path;
use crate::platform;

/// Both paths are absolute, with no link in them.
pub fn find_place(root: &Path, folder: &Path) -> Place {
    // A shell that came here through a link says so in `PWD`, and `pwd` and gcc then use that spelling.
    let spelled = std::env::var_os("PWD").map(PathBuf::from);
    let spelled = spelled.filter(|spelled| {
        spelled != folder && spelled.is_absolute() && platform::same_file(spelled, folder)
    });
    let root_alias = spelled.as_deref().and_then(|spelled| {
        spelled
            .ancestors()
            .find(|above| platform::same_file(above, root))
    });
    Place {
        root: core_path(root),
        folder: core_path(folder),
        root_aliases: root_alias
            .filter(|alias| *alias != root)
            .map(core_path)
            .into_iter()
            .collect(),
        folder_aliases: spelled.as_deref().map(core_path).into_iter().collect(),
    }
}
