//! A folder's listing as a traced step sees it: each name with its kind.

use serde_bytes::ByteBuf;

use super::ensured::Ensuring;
use super::entry::{Entry, Id, TOP};
use super::log::AccessLog;
use crate::base::{Digest, Fields, FileResult, Files, Kind, Location, Path, STAGED_PREFIX};
use crate::record::TracedState;

/// A folder's names in order, each with its kind: `find -type f` learns both from one listing.
pub(super) type Entries = Vec<(Vec<u8>, Kind)>;

pub(super) fn entries(
    files: &dyn Files,
    folder: &Path,
    is_left_out: impl Fn(&[u8]) -> bool,
) -> FileResult<Entries> {
    let mut entries = files.list_kinds(folder)?;
    let is_ignored =
        |name: &[u8]| (files.ignored()).is_some_and(|all| all.covers(&folder.join(name)));
    let is_staged = |name: &[u8]| name.starts_with(STAGED_PREFIX.as_bytes());
    entries.retain(|(name, _)| !(is_staged(name) || is_left_out(name) || is_ignored(name)));
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

pub(super) fn digest_of<'a>(entries: impl IntoIterator<Item = &'a (Vec<u8>, Kind)>) -> Digest {
    let mut fields = Fields::default();
    for (name, kind) in entries {
        fields.push(name).push([*kind as u8]);
    }
    fields.digest("autocache 1 entries")
}

impl AccessLog {
    /// The starts of the names that matter in the step's listing of `folder`, unless all do.
    fn listed_starts(&self, folder: &Entry) -> Option<Vec<&[u8]>> {
        let sought = folder
            .history
            .only_lister()
            .and_then(|row| row.seeks_above)
            .filter(|_| folder.is_searched);
        let sought = sought.map(|starts| starts.iter().map(|start| start.as_bytes()).collect());
        sought.or_else(|| {
            Some(
                self.own_folder(folder)?
                    .listed
                    .iter()
                    .map(Vec::as_slice)
                    .collect(),
            )
        })
    }

    pub(super) fn is_listed(&self, folder: &Entry, name: &[u8]) -> bool {
        self.listed_starts(folder)
            .is_none_or(|starts| starts.iter().any(|start| name.starts_with(start)))
    }

    /// Finds the folders above the root in which a tool went no further than to seek its own files.
    pub(super) fn settle_searches(&mut self) {
        for entry in &mut self.entries {
            entry.is_searched = entry.listing.is_some()
                && entry.path != self.location.root
                && self.location.root.is_within(&entry.path);
        }
        // The tool learned the way to a link's target from the link, as it does for packages that are installed elsewhere.
        let targets = self.entries.iter().filter_map(|link| {
            let target = Path::new(link.target.as_deref()?);
            let folder = Location {
                folder: link.path.parent()?,
                ..self.location.clone()
            };
            Some(folder.absolute(&folder.locate(target.as_bytes())))
        });
        let targets = Vec::from_iter(targets);
        for id in 1..self.entries.len() {
            let (entry, folder) = (&self.entries[id], self.entries[id].parent);
            // The system's own folders are under `/`.
            let is_other =
                folder != TOP && !self.holds_location(entry) && entry.before.stat().is_some();
            if is_other
                && !self.is_listed(&self.entries[folder], entry.path.name())
                && !targets.iter().any(|target| target.is_within(&entry.path))
            {
                self.entries[folder].is_searched = false;
            }
        }
    }

    /// What has to hold of the names in a folder, if the step listed it.
    pub(super) fn state_of_listing(&self, id: Id) -> Option<TracedState> {
        let folder = &self.entries[id];
        let (listed, left_out) = folder.listing.as_deref()?;
        let own = folder.touched_children[..*left_out]
            .iter()
            .map(|&child| self.entries[child].path.name());
        let own = own
            .chain(self.unlisted_caches(folder))
            .chain(self.ensured_in(id));
        let mut except = Vec::from_iter(own.map(ByteBuf::from));
        except.sort_unstable();
        except.dedup();
        let counts = |name: &[u8]| {
            except.binary_search_by(|own| own[..].cmp(name)).is_err()
                && self.is_listed(folder, name)
        };
        let digest = digest_of(listed.iter().filter(|(name, _)| counts(name)));
        let may_be_missing = (folder.ensuring == Ensuring::Yes).then(|| vec![&b""[..]]);
        Some(match self.listed_starts(folder).or(may_be_missing) {
            Some(starts) => TracedState::EntriesLike {
                starts: starts.into_iter().map(ByteBuf::from).collect(),
                digest,
                except,
            },
            None => TracedState::Entries { digest, except },
        })
    }
}
