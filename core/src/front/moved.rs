//! Folders with made-up names that a compile's or a link's arguments lead into: a temporary environment, or a package in a store.
//!
//! The key has a stand-in for each. The record has one too, unless the folder's name may have reached the result. Which names count
//! as made up decides only how often a step hits.

use memchr::memmem;

use crate::base::pattern::matches;
use crate::base::{Condition, Digest, Fields, Path, Search};
use crate::record::{Observation, State, TracedState};
use crate::trace::Accesses;

/// How Rust, Python and `mktemp` name a temporary folder, wherever it is.
const TEMPORARY: &[u8] = b"{.tmp??????*,tmp????????,tmp.??????????}";

/// Each is absolute, and has no link in it.
#[derive(Debug, Clone, Default)]
pub struct MovedFolders(Vec<Path>);

fn is_made_up(folder: &Path, scratch: &Path) -> bool {
    let is_hash = |run: &[u8]| {
        let changes = run
            .windows(2)
            .filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
        run.len() >= 20 || (run.len() >= 7 && changes.count() >= 2)
    };
    let mut runs = folder.name().split(|byte| !byte.is_ascii_alphanumeric());
    matches(TEMPORARY, folder.name())
        || folder.parent().as_ref() == Some(scratch)
        || runs.any(is_hash)
}

fn stand_in(position: usize) -> Path {
    Path::new(format!("/<folder {}>", position + 1))
}

impl MovedFolders {
    /// `paths` are those in the arguments. No folder may be in or above one of the `fixed` paths. `scratch` is the temporary folder,
    /// and `is_real` says whether a path leads to a folder with no link on the way.
    pub fn find<'a>(
        paths: impl Iterator<Item = &'a [u8]>,
        fixed: &[&Path],
        scratch: &Path,
        is_real: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut all = Vec::<Path>::new();
        for path in paths.filter(|path| path.starts_with(b"/")).map(Path::new) {
            let mut folders = std::iter::successors(Some(path), Path::parent);
            let Some(folder) = folders.find(|folder| is_made_up(folder, scratch)) else {
                continue;
            };
            // A prefix map compares text, and a dependency file escapes some characters.
            let overlaps = |other: &Path| {
                other.as_bytes().starts_with(folder.as_bytes())
                    || folder.as_bytes().starts_with(other.as_bytes())
            };
            let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+".contains(byte);
            if !all.iter().chain(fixed.iter().copied()).any(overlaps)
                && folder.as_bytes().iter().all(is_plain)
                && is_real(&folder)
            {
                all.push(folder);
            }
        }
        Self(all)
    }

    pub(super) fn folders(&self) -> &[Path] {
        &self.0
    }

    /// `path` with a stand-in, if it leads into one of the folders.
    pub(super) fn hide(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.0.iter().enumerate().find_map(|(at, folder)| {
            let rest = path.strip_prefix(folder.as_bytes())?;
            matches!(rest, [] | [b'/', ..]).then(|| [stand_in(at).as_bytes(), rest].concat())
        })
    }

    /// The reverse of [`Self::hide`].
    pub(super) fn reveal(&self, path: &[u8]) -> Option<Vec<u8>> {
        path.starts_with(b"/<").then_some(())?;
        self.0.iter().enumerate().find_map(|(at, folder)| {
            Some(
                [
                    folder.as_bytes(),
                    path.strip_prefix(stand_in(at).as_bytes())?,
                ]
                .concat(),
            )
        })
    }

    /// Each stand-in with this call's folder, for a miss's reasons.
    pub fn shown(&self) -> impl Iterator<Item = (String, String)> {
        let all = self.0.iter().enumerate();
        all.map(|(at, folder)| (stand_in(at).to_string(), folder.to_string()))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Path::name)
    }

    pub(super) fn are_named_in(&self, text: &[u8]) -> bool {
        self.names().any(|name| memmem::find(text, name).is_some())
    }

    /// What to look for in the result.
    pub fn search(&self) -> Search {
        Search::new(self.names())
    }

    /// What a record that is tied to the folders observes.
    pub fn digest(&self) -> Digest {
        let mut fields = Fields::default();
        fields.push_all(&self.0);
        fields.digest("autocache 5 moved folders")
    }

    /// Whether the step read a file in one of them.
    pub(super) fn are_read(&self, accesses: &Accesses) -> bool {
        (accesses.inputs()).any(|input| self.hide(input.as_bytes()).is_some())
    }

    /// Whether a `..` led out of one, or a link into it.
    pub(super) fn are_crossed(&self, accesses: &Accesses) -> bool {
        (self.0.iter()).any(|it| accesses.has_climbed_from(it) || accesses.has_detoured_into(it))
    }

    /// Gives the observations stand-ins, or else ties them to these folders.
    pub fn settle(&self, observations: &mut Vec<Observation>, is_tied: bool) {
        if self.0.is_empty() {
            return;
        } else if is_tied {
            return observations.push(Observation::of(Condition::MovedFolders, self.digest()));
        }
        let is_above = |path: &Path| self.0.iter().any(|it| it != path && it.is_within(path));
        observations.retain(|seen| {
            !(seen.state.is_passage() && seen.path.is_absolute() && is_above(&seen.path))
        });
        let rename = |path: &mut Path| {
            *path = self
                .hide(path.as_bytes())
                .map_or_else(|| path.clone(), Path::new)
        };
        for Observation { path, state } in observations {
            rename(path);
            if let State::Traced(
                TracedState::Twin { of: other, .. } | TracedState::Newer { than: other, .. },
            ) = state
            {
                rename(other);
            }
        }
    }
}

/// The path that an argument of a link would be, if it is one.
pub fn path_in_link(word: &[u8]) -> &[u8] {
    word.strip_prefix(b"-L").unwrap_or(word)
}

/// An argument of a link, as its key has it.
pub(super) fn with_stand_in(moved: &MovedFolders, word: &[u8]) -> Vec<u8> {
    let path = path_in_link(word);
    (moved.hide(path)).map_or_else(
        || word.into(),
        |hidden| [&word[..word.len() - path.len()], &hidden].concat(),
    )
}
