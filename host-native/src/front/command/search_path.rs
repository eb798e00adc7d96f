//! What a record observes of a search of `PATH`.

use autocache_core::base::Path;

use crate::disk::{native_path, without_links};

/// Those of the absolute `folders` that hold `name` or that `counts_anyway`, in order and without links, each once. Later ones count,
/// since a wrapper passes over itself.
pub(crate) fn folders_holding(
    folders: &[Path],
    name: &[u8],
    counts_anyway: impl Fn(&Path) -> bool,
) -> Vec<Path> {
    let mut found = Vec::new();
    for folder in folders {
        let has_name = native_path(folder.join(name).as_bytes())
            .symlink_metadata()
            .is_ok();
        if has_name || counts_anyway(folder) {
            let real = without_links(folder);
            found.extend((!found.contains(&real)).then_some(real));
        }
    }
    found
}
