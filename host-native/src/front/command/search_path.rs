//! What a record observes of a search of `PATH`.

use autocache_core::base::Path;

use crate::disk::{native_path, without_links};

/// Those of the absolute `folders` that hold `name` or that `counts_anyway`, in order and each once, as it is first spelled and
/// without links. Later ones count, since a wrapper passes over itself.
pub(crate) fn folders_holding<'a>(
    folders: &'a [Path],
    name: &[u8],
    counts_anyway: impl Fn(&Path) -> bool,
) -> Vec<(&'a Path, Path)> {
    let mut found: Vec<(_, Path)> = Vec::new();
    for folder in folders {
        let has_name = native_path(folder.join(name).as_bytes())
            .symlink_metadata()
            .is_ok();
        if has_name || counts_anyway(folder) {
            let real = without_links(folder);
            let is_new = found.iter().all(|(_, other)| *other != real);
            found.extend(is_new.then_some((folder, real)));
        }
    }
    found
}
