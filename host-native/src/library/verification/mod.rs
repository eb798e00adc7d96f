//! Reuses the result of a slow check of files while `stat` shows that they are unchanged. The rules are in `core`.

mod state;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use autocache_core::check::FenceKind;
use autocache_core::verification::{Entry, FileFence, Owner};
use autocache_core::{Core, Linked};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use state::{Sources, States, VerifiedState};

use crate::disk::{Disk, core_path};
use crate::settings::fences_variable;
use crate::store::layout;

/// Remembers the results of deep checks, in memory (tier 1) and in a document in the checked tree (tier 2).
///
/// Only a deep check produces a result. The result is reused while every file that it came from has the same stat data,
/// so losing either tier costs time and never changes an answer. Nothing here fails: whatever is wrong means a deep check.
///
/// Entries belong to a root and an *identity*: a string that represents everything else that a result depends on, such as
/// the checker's version and options. Another identity sees none of them, and replaces them all.
///
/// [`Self::verify`] does everything. The other calls are its parts, for a caller that wants, say, threads of its own.
///
/// ```
/// use autocache::VerificationCache;
///
/// # let folder = tempfile::tempdir()?;
/// # let root = folder.path();
/// # std::fs::write(root.join("poem.txt"), "one\ntwo\n")?;
/// let cache = VerificationCache::<usize>::new(".checked");
/// let lines = cache.verify(root, "line counter 1", ["poem.txt"], |name, sources| {
///     std::fs::read_to_string(sources.path(name)).map(|text| text.lines().count())
/// })?;
/// assert_eq!(lines, [2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct VerificationCache<T> {
    document: PathBuf,
    /// `None` when fences are turned off.
    kind: Option<FenceKind>,
    roots: RwLock<HashMap<PathBuf, Remembered<T>>>,
}

#[derive(Debug)]
struct Remembered<T> {
    identity: String,
    states: Arc<States<T>>,
}

/// The canonical path of `root`, so that each root has one entry however it is written.
fn real(root: &Path) -> PathBuf {
    dunce::canonicalize(root)
        .or_else(|_| std::path::absolute(root))
        .unwrap_or_else(|_| root.into())
}

impl<T: Clone + PartialEq + Serialize + DeserializeOwned> VerificationCache<T> {
    /// A cache whose document is at `document`, which is joined to each root and names no file that is checked.
    /// `AUTO_CACHE_FENCES=0` turns its fences off.
    pub fn new(document: impl Into<PathBuf>) -> Self {
        // An invalid value turns fences off, which is the safe choice.
        let fences = fences_variable().is_ok_and(|on| on != Some(false));
        Self {
            document: document.into(),
            kind: fences.then_some(FenceKind::Source),
            roots: RwLock::default(),
        }
    }

    /// Chooses what fences compare. Documents that were written with another kind are not read.
    #[must_use]
    pub fn with_fences(self, kind: FenceKind) -> Self {
        Self {
            kind: self.kind.and(Some(kind)),
            ..self
        }
    }

    /// Checks deeply every time. For network mounts and writers that use `mmap`, where stat data can lag behind bytes.
    #[must_use]
    pub fn without_fences(self) -> Self {
        Self { kind: None, ..self }
    }

    /// The result for each of `names`, in order: the remembered one if it is current, else from `check`.
    ///
    /// The first error of `check` ends the call. The results before it are kept; errors never are.
    pub fn verify<E>(
        &self,
        root: impl AsRef<Path>,
        identity: &str,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        mut check: impl FnMut(&str, &mut Sources) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        let root = real(root.as_ref());
        let (disk, known) = (self.disk(&root), self.warm_states(&root, identity));
        let names: Vec<_> = names.into_iter().collect();
        let states: Vec<Option<&VerifiedState<T>>> =
            names.iter().map(|name| known.get(name.as_ref())).collect();
        let fences = states
            .iter()
            .map(|state| state.map_or(&[][..], |state| &state.fences));
        let current = self.are_current(disk.as_ref(), fences);
        let mut fresh = States::new();
        let results = names
            .iter()
            .zip(states)
            .zip(current)
            .map(|((name, state), is_current)| match state {
                Some(state) if is_current => Ok(state.result.clone()),
                _ => {
                    let state = self.check(&root, disk.as_ref(), |sources| {
                        check(name.as_ref(), sources)
                    })?;
                    let result = state.result.clone();
                    fresh.extend((!state.fences.is_empty()).then(|| (name.as_ref().into(), state)));
                    Ok(result)
                }
            });
        let results = results.collect();
        if !fresh.is_empty() {
            // Keep the other entries only if they are still current. That drops the entries of deleted files.
            let others =
                Vec::from_iter(known.iter().filter(|(name, _)| !fresh.contains_key(*name)));
            let fences = others.iter().map(|(_, state)| &state.fences[..]);
            for ((name, state), is_current) in
                others.iter().zip(self.are_current(disk.as_ref(), fences))
            {
                if is_current {
                    fresh.insert(String::clone(name), VerifiedState::clone(state));
                }
            }
            self.persist_states(&root, identity, &fresh);
            self.remember_states(&root, identity, fresh);
        }
        results
    }

    /// Runs one deep check, whatever is remembered, and returns its result with its fences.
    pub fn deep_check<E>(
        &self,
        root: impl AsRef<Path>,
        check: impl FnOnce(&mut Sources) -> Result<T, E>,
    ) -> Result<VerifiedState<T>, E> {
        let root = real(root.as_ref());
        self.check(&root, self.disk(&root).as_ref(), check)
    }

    fn check<E>(
        &self,
        root: &Path,
        disk: Option<&Disk>,
        check: impl FnOnce(&mut Sources) -> Result<T, E>,
    ) -> Result<VerifiedState<T>, E> {
        let mut sources = Sources {
            root,
            fencing: disk.zip(self.kind),
            fences: Vec::new(),
        };
        let mut state = check(&mut sources).map(|result| sources.finish(result))?;
        // Drop the fences if they no longer hold. A link that changed during the check could change back, to a file whose fence
        // holds but that the check never read.
        if self.are_current(disk, [&state.fences[..]]) != [true] {
            state.fences.clear();
        }
        Ok(state)
    }

    fn are_current<'a>(
        &self,
        disk: Option<&Disk>,
        entries: impl IntoIterator<Item = &'a [FileFence]>,
    ) -> Vec<bool> {
        // A state may come from a cache with a weaker kind of fence. Such a state is treated as having no fences.
        let is_strong = |fenced: &FileFence| {
            self.kind == Some(FenceKind::SizeAndMtime) || fenced.fence.ctime.is_some()
        };
        let strong_only = |fences: &'a [FileFence]| {
            Some(fences)
                .filter(|fences| fences.iter().all(is_strong))
                .unwrap_or_default()
        };
        let entries: Vec<&[FileFence]> = entries.into_iter().map(strong_only).collect();
        match disk {
            Some(disk) => Linked.current(disk, &entries),
            None => vec![false; entries.len()],
        }
    }

    /// `None` if nothing in `root` can be fenced.
    fn disk(&self, root: &Path) -> Option<Disk> {
        self.kind
            .and_then(|_| Disk::new(root.into(), root.into()).ok())
    }

    /// Whether `state` has fences and all of them hold in `root`. It is the one test for both tiers.
    pub fn entry_is_still_current(&self, root: impl AsRef<Path>, state: &VerifiedState<T>) -> bool {
        self.are_current(self.disk(root.as_ref()).as_ref(), [&state.fences[..]]) == [true]
    }

    /// Tier 1's entries, as one whole map. They have not been tested.
    pub fn cached_states(&self, root: impl AsRef<Path>, identity: &str) -> Arc<States<T>> {
        let root = real(root.as_ref());
        let roots = self.roots.read().unwrap_or_else(PoisonError::into_inner);
        roots
            .get(&root)
            .filter(|known| known.identity == identity)
            .map_or_else(Arc::default, |known| known.states.clone())
    }

    /// Replaces tier 1's entries for `root`, whatever identity they had.
    pub fn remember_states(
        &self,
        root: impl AsRef<Path>,
        identity: &str,
        states: impl Into<Arc<States<T>>>,
    ) {
        let (root, identity, states) = (real(root.as_ref()), identity.into(), states.into());
        let mut roots = self.roots.write().unwrap_or_else(PoisonError::into_inner);
        roots.insert(root, Remembered { identity, states });
    }

    fn owner(&self, root: &Path, identity: &str) -> Owner {
        let kind = if self.kind == Some(FenceKind::SizeAndMtime) {
            "size and mtime"
        } else {
            "source"
        };
        Owner {
            root: core_path(root),
            identity: format!("{kind}: {identity}"),
        }
    }

    /// Tier 2's entries, untested: all of them, or none if anything is wrong with one. It creates nothing.
    pub fn load_persisted_states(&self, root: impl AsRef<Path>, identity: &str) -> States<T> {
        let root = real(root.as_ref());
        // Reading takes no lock, since the document is only ever replaced whole.
        let document = layout::read(&root.join(&self.document)).unwrap_or_default();
        let entries = Linked.parse_verification(&self.owner(&root, identity), &document);
        let mut states = States::with_capacity(entries.len());
        let is_whole = entries.into_iter().all(|entry| {
            VerifiedState::from_entry(entry)
                .is_some_and(|(name, state)| states.insert(name, state).is_none())
        });
        if is_whole { states } else { States::new() }
    }

    /// Replaces the document in one step, with no lock: the last writer wins. False if it could not be written.
    ///
    /// It never creates a folder. It leaves out entries with no fences, and results that JSON would not give back equal,
    /// so `T`'s `==` has to cover every field that serde skips.
    pub fn persist_states(
        &self,
        root: impl AsRef<Path>,
        identity: &str,
        states: &States<T>,
    ) -> bool {
        let root = real(root.as_ref());
        let mut entries: Vec<Entry> = states
            .iter()
            .filter_map(|(name, state)| state.to_entry(name))
            .collect();
        entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        let document = Linked.encode_verification(&self.owner(&root, identity), &entries);
        document.len() as u64 <= layout::MAX_DOCUMENT
            && layout::replace_file(&root.join(&self.document), &document).is_ok()
    }

    /// Tier 1's entries, or if it has none, tier 2's, which it then keeps. They have not been tested.
    pub fn warm_states(&self, root: impl AsRef<Path>, identity: &str) -> Arc<States<T>> {
        let cached = self.cached_states(&root, identity);
        if !cached.is_empty() || self.kind.is_none() {
            return cached;
        }
        let loaded = Arc::new(self.load_persisted_states(&root, identity));
        if !loaded.is_empty() {
            self.remember_states(root, identity, loaded.clone());
        }
        loaded
    }

    /// Empties tier 1 for one root, or for all. It touches no file.
    pub fn clear(&self, root: Option<&Path>) {
        let root = root.map(real);
        let mut roots = self.roots.write().unwrap_or_else(PoisonError::into_inner);
        roots.retain(|known, _| root.as_ref().is_some_and(|root| known != root));
    }

    /// How many roots tier 1 has entries for.
    pub fn tracked_output_count(&self) -> usize {
        let roots = self.roots.read().unwrap_or_else(PoisonError::into_inner);
        roots.len()
    }
}
