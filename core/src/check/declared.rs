//! The paths that a step declares, and the listings from which scans of them are made.

use rustc_hash::FxHashSet;

use crate::base::{Files, Links, Path, Reason, Stat, check_path_count, present, unreadable};
use crate::record::sorted_names;

/// Folders in one call: enough for a host's threads, and few enough to stop soon after [`crate::base::MAX_PATHS`].
const FOLDERS_AT_ONCE: usize = 256;

/// The files that a step declares.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Declared {
    /// Files, folders and patterns. A path that exists is never read as a pattern.
    pub inputs: Vec<Path>,
    pub outputs: Vec<Path>,
    /// The current folder. Its path is never read as a pattern.
    pub folder: Path,
    /// The store, which is never an input or an output.
    pub store: Option<Path>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    #[error("the input `{0}` does not exist")]
    Missing(Path),
    #[error("the input pattern `{0}` matches nothing")]
    NoMatch(Path),
    #[error(
        "the input pattern `{0}` has a class such as `[[:digit:]]`; write a range such as `[0-9]`"
    )]
    NamedClass(Path),
    /// The step can run, but not be cached.
    #[error("{0}")]
    Uncacheable(#[from] Reason),
}

/// What an input folder leaves out.
#[derive(Default)]
pub(crate) struct LeftOut {
    outputs: FxHashSet<Path>,
    store: Option<Path>,
    /// The step may create these folders to hold an output, so whether they exist is not an input.
    pub above_outputs: FxHashSet<Path>,
}

impl LeftOut {
    pub(super) fn new(declared: &Declared) -> Self {
        let outputs: FxHashSet<Path> = outermost(&declared.outputs).into_iter().collect();
        let mut above_outputs: FxHashSet<Path> = outputs
            .iter()
            .chain(&declared.store)
            .flat_map(Path::ancestors)
            .collect();
        above_outputs.retain(|folder| !outputs.contains(folder));
        Self {
            outputs,
            store: declared.store.clone(),
            above_outputs,
        }
    }

    pub(crate) fn contains(&self, path: &Path) -> bool {
        path.name() == b".git" || self.outputs.contains(path) || self.store.as_ref() == Some(path)
    }

    pub(crate) fn is_in_store(&self, path: &Path) -> bool {
        self.store
            .as_ref()
            .is_some_and(|store| path.is_within(store))
    }
}

/// Drops each path that repeats another or lies under one, and sorts the rest.
pub(super) fn outermost(paths: &[Path]) -> Vec<Path> {
    let all: FxHashSet<&Path> = paths.iter().collect();
    let is_inner = |path: &Path| {
        path.ancestors()
            .any(|above| all.contains(&above) && path.is_within(&above))
    };
    let mut outermost = Vec::from_iter(all.iter().copied().cloned());
    outermost.retain(|path| !is_inner(path));
    outermost.sort_unstable();
    outermost
}

/// Pairs each path with its own stat data, and drops those that have just gone.
pub(crate) fn with_stats(files: &dyn Files, paths: Vec<Path>) -> Result<Vec<(Path, Stat)>, Reason> {
    let stats = files.stat_all(&paths, Links::Keep);
    let mut found = Vec::with_capacity(paths.len());
    for (path, stat) in paths.into_iter().zip(stats) {
        if let Some(stat) = present(stat).map_err(unreadable(&path))? {
            found.push((path, stat));
        }
    }
    Ok(found)
}

/// What `folders` hold, each in the order of its names.
pub(crate) fn children(files: &dyn Files, folders: &[Path]) -> Result<Vec<Path>, Reason> {
    let mut children = Vec::new();
    for batch in folders.chunks(FOLDERS_AT_ONCE) {
        for (folder, names) in batch.iter().zip(files.list(&Vec::from_iter(batch))) {
            let names = present(names).map_err(unreadable(folder))?;
            let names = names.unwrap_or_default();
            check_path_count(children.len() + names.len())?;
            let paths = sorted_names(names)
                .into_iter()
                .map(|name| folder.join(name));
            children.extend(paths.filter(|path| !files.is_ignored(path)));
        }
    }
    Ok(children)
}
