//! Which names count in the folders that a step listed.

use std::collections::{BTreeMap, BTreeSet};

use serde_bytes::ByteBuf;

use super::accesses::Accesses;
use super::entry::{Ensuring, Exemption};
use super::worktrees;
use crate::base::{Files, Kind, Location, Path, Reason, unreadable};
use crate::check::Fence;
use crate::record::TracedState;
use crate::tools::{CACHES, Program};
use crate::trace::call::Act;
use crate::trace::data::{Listing, TOP};
use crate::trace::listing::{digest_of, entries};
use crate::trace::visit::Id;

/// Which names of one folder count.
#[derive(Default)]
struct Counted<'a> {
    /// The starts of those that do, unless all do.
    starts: Option<Vec<&'a [u8]>>,
    /// The caches that may be in any folder, and that every program which listed this one passes over.
    caches: Vec<&'a [u8]>,
    /// The folders that a hit makes if they are missing.
    ensured: Vec<&'a [u8]>,
}

impl Counted<'_> {
    fn has(&self, name: &[u8]) -> bool {
        !self.caches.contains(&name)
            && (self.starts.as_ref())
                .is_none_or(|starts| starts.iter().any(|start| name.starts_with(start)))
    }
}

/// The second is the root, if it does not matter what kind of thing its `.git` is.
pub(super) struct Listings<'t>(BTreeMap<Id, Counted<'t>>, pub Option<Id>);

impl<'t> Listings<'t> {
    pub(super) fn of(accesses: &Accesses<'t>) -> Self {
        let (trace, policy) = (accesses.trace, accesses.policy);
        let mut listers: BTreeMap<Id, Vec<&Program>> = BTreeMap::new();
        for one in accesses.uses.iter().filter(|one| one.does(Act::List)) {
            listers
                .entry(one.id)
                .or_default()
                .push(accesses.program(one));
        }
        let mut all = BTreeMap::new();
        for (id, folder) in accesses
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.listed.is_some())
        {
            let listers = listers.get(&id).map_or(&[][..], Vec::as_slice);
            let counts = |&(row, name): &(usize, &[u8])| {
                listers.iter().any(|lister| !lister.owns_cache(row))
                    || CACHES[row].unless.is_some_and(|ask| accesses.has_ask(ask))
                    || trace
                        .nodes
                        .child(id, name)
                        .is_some_and(|child| accesses.entries[child].exemption == Exemption::None)
            };
            let caches = policy.places.iter().flat_map(|places| places.anywhere());
            let own = policy
                .own_folder(&folder.path)
                .map(|own| own.listed.iter().map(Vec::as_slice).collect());
            let counted = Counted {
                starts: sought_above(accesses, id, listers).or(own),
                caches: caches
                    .filter(|cache| !counts(cache))
                    .map(|(_, name)| name)
                    .collect(),
                ensured: Vec::new(),
            };
            all.insert(id, counted);
        }
        for entry in accesses
            .entries
            .iter()
            .filter(|entry| entry.ensuring == Ensuring::Yes)
        {
            all.entry(entry.parent)
                .or_default()
                .ensured
                .push(entry.node.path.name());
        }
        let root = worktrees::indifferent_root(accesses);
        if let Some(counted) = root.and_then(|root| all.get_mut(&root)) {
            counted.caches.push(worktrees::NAME);
        }
        Self(all, root)
    }

    /// What has to hold of the names in a folder, if the step listed it.
    pub(super) fn state(&self, accesses: &Accesses, id: Id) -> Option<TracedState> {
        let (folder, every_name) = (&accesses.entries[id], Counted::default());
        let (Listing { entries, left_out }, counted) = (
            folder.listed.as_ref()?,
            self.0.get(&id).unwrap_or(&every_name),
        );
        let own = (folder.touched_children[..*left_out].iter())
            .map(|&child| accesses.entries[child].path.name());
        let mut except = Vec::from_iter(
            own.chain(counted.caches.iter().chain(&counted.ensured).copied())
                .map(ByteBuf::from),
        );
        except.sort_unstable();
        except.dedup();
        let counts = |name: &[u8]| {
            except.binary_search_by(|own| own[..].cmp(name)).is_err() && counted.has(name)
        };
        let digest = digest_of(entries.iter().filter(|(name, _)| counts(name)));
        let may_be_missing = (folder.ensuring == Ensuring::Yes).then(|| vec![&b""[..]]);
        Some(match counted.starts.clone().or(may_be_missing) {
            Some(starts) => TracedState::EntriesLike {
                starts: starts.into_iter().map(ByteBuf::from).collect(),
                digest,
                except,
            },
            None => TracedState::Entries { digest, except },
        })
    }

    /// Compares the names that the step did not touch, unless the folder's fence holds. In a parallel build it often does not.
    pub(super) fn is_undisturbed(
        &self,
        accesses: &Accesses,
        files: &dyn Files,
        id: Id,
    ) -> Result<bool, Reason> {
        let (entry, nodes) = (&accesses.entries[id], &accesses.trace.nodes);
        let Some((listing, counted)) = entry.listed.as_ref().zip(self.0.get(&id)) else {
            return Ok(true);
        };
        let has_fence = |stat| Fence::of_any_kind(stat, accesses.trace.started).is_some();
        if entry.after == entry.before && entry.before.stat().is_some_and(has_fence) {
            return Ok(true);
        }
        let mut now = match entry.after.kind() {
            Some(Kind::Folder) => entries(files, files.ignored(), &entry.path, |name| {
                nodes.is_touched(id, name)
            })
            .map_err(unreadable(&entry.path))?,
            _ => Vec::new(),
        };
        for child in (entry.touched_children[listing.left_out..].iter()).map(|&child| &nodes[child])
        {
            now.extend(
                child
                    .first
                    .kind()
                    .map(|kind| (child.path.name().to_vec(), kind)),
            );
        }
        now.retain(|(name, _)| counted.has(name) && !files.is_ignored(&entry.path.join(name)));
        now.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let is_same = now
            .iter()
            .eq(listing.entries.iter().filter(|(name, _)| counted.has(name)));
        Ok(is_same && (now.is_empty() || entry.before.kind() == Some(Kind::Folder)))
    }
}

/// The starts of the names that a tool sought in a folder above the root, if it went no further there.
fn sought_above(accesses: &Accesses, id: Id, listers: &[&Program]) -> Option<Vec<&'static [u8]>> {
    let (location, folder) = (&accesses.trace.location, &accesses.entries[id]);
    let row = listers
        .first()?
        .rerun
        .filter(|row| !row.seeks_above.is_empty())?;
    if folder.path == location.root
        || !location.root.is_within(&folder.path)
        || listers.iter().any(|lister| lister.rerun != Some(row))
    {
        return None;
    }
    let starts = Vec::from_iter(row.seeks_above.iter().map(|start| start.as_bytes()));
    // The tool learned the way to a link's target from the link, as it does for packages that are installed elsewhere.
    let is_on_way_to_target = |path: &Path| {
        let mut links = (accesses.entries.iter())
            .filter_map(|link| link.target.as_ref().zip(link.path.parent()));
        links.any(|(target, folder)| {
            let from = Location {
                folder,
                ..location.clone()
            };
            from.absolute(&from.locate(target)).is_within(path)
        })
    };
    // The system's own folders are under `/`.
    let visits =
        (accesses.uses.iter()).filter(|one| id != TOP && accesses.program(one).rerun == Some(row));
    let children = visits.filter_map(|one| {
        accesses
            .trace
            .nodes
            .lineage(one.id)
            .find(|&above| accesses.entries[above].parent == id)
    });
    let children = BTreeSet::from_iter(children);
    let mut inside = children
        .iter()
        .map(|&child| &accesses.entries[child])
        .filter(|entry| entry.before.stat().is_some());
    let went_further = inside.any(|entry| {
        !accesses.holds_location(entry)
            && !starts
                .iter()
                .any(|start| entry.path.name().starts_with(start))
            && !is_on_way_to_target(&entry.path)
    });
    (!went_further).then_some(starts)
}
