//! Leaves tools' own caches and logs out of a record, without letting one hide an input or outlive a wrong answer.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::accesses::Accesses;
use super::entry::{CacheId, Entry, Exemption, Use};
use super::places::{Place, Places};
use super::policy::Scope;
use crate::base::{Cause, Files, Kind, Path, Reason};
use crate::record::{Observation, State, TracedState};
use crate::tools::{CACHES, CacheKind, Language, is_installed};
use crate::trace::call::{Act, Need};
use crate::trace::data::Presence;
use crate::trace::visit::{Id, Role};

/// What starts the part of a bytecode file's name that is not its source's.
const BYTECODE_TAGS: [&[u8]; 2] = [b".cpython-", b".pypy"];

/// What follows from a step's use of its tools' caches.
#[derive(Default)]
pub(super) struct Caches {
    pub exemptions: BTreeMap<Id, Exemption>,
    /// The inputs whose times a tool may have trusted in place of their bytes.
    pub dated: BTreeSet<Id>,
    /// The result holds only while the caches that it may have come from are as the step left them.
    pub observations: Vec<Observation>,
    pub obstacles: Vec<Reason>,
}

struct Rule<'a, 't> {
    accesses: &'a Accesses<'t>,
    places: &'a Places,
    /// The files in caches whose old bytes the step may have read. It cannot have where it only added to a log.
    read: BTreeSet<Id>,
    found: Caches,
}

pub(super) fn of(accesses: &Accesses, files: &dyn Files, scope: &Scope) -> Caches {
    let Some(places) = &accesses.policy.places else {
        return Caches::default();
    };
    let reads = |one: &&Use| {
        one.learned == Need::Content
            && !matches!(
                one.role,
                Role::End(Act::Append { .. } | Act::Touch | Act::SetTime)
            )
    };
    let read = accesses.uses.iter().filter(reads).map(|one| one.id);
    let read = read
        .filter(|&id| accesses.entries[id].cache.is_some())
        .collect();
    let mut rule = Rule {
        accesses,
        places,
        read,
        found: Caches::default(),
    };
    let mut caches: BTreeMap<CacheId, Vec<Id>> = BTreeMap::new();
    for (id, entry) in accesses.entries.iter().enumerate() {
        entry
            .cache
            .into_iter()
            .for_each(|cache| caches.entry(cache).or_default().push(id));
    }
    let misused = rule.used_as_files();
    caches.retain(|&cache, _| !misused.contains(&cache) && !rule.is_subject(cache, scope));
    for (&cache, members) in &caches {
        rule.exempt(files, cache, members);
    }
    rule.exempt_holders(caches.into_keys());
    rule.found
}

impl<'a, 't> Rule<'a, 't> {
    fn place(&self, cache: CacheId) -> &'a Place {
        &self.places.0[cache.place]
    }

    fn entry(&self, id: Id) -> &'a Entry<'t> {
        &self.accesses.entries[id]
    }

    fn exemption(&self, id: Id) -> Exemption {
        self.found
            .exemptions
            .get(&id)
            .copied()
            .unwrap_or(self.entry(id).exemption)
    }

    /// The visits by which a program named a path, and did not only pass through it.
    fn visits(&self) -> impl Iterator<Item = &'a Use> + use<'a> {
        let uses = self.accesses.uses.iter();
        uses.filter(|one| {
            matches!(
                one.role,
                Role::End(_) | Role::DeadEnd | Role::MovedFrom | Role::MovedTo
            )
        })
    }

    /// The caches that some program used as ordinary files.
    fn used_as_files(&self) -> BTreeSet<CacheId> {
        let mut found = BTreeSet::new();
        let mut visits = self.visits().peekable();
        while let Some(one) = visits.next() {
            let Some(cache) = self.entry(one.id).cache else {
                continue;
            };
            let row = self.place(cache).row;
            // Python does not list its bytecode to import a module, so that is a script's walk of the tree.
            let is_walked = one.does(Act::List) && CACHES[row].kind == CacheKind::Bytecode;
            let is_moved_out = one.role == Role::MovedFrom
                && one.found.is_original
                && visits
                    .peek()
                    .is_some_and(|to| self.entry(to.id).cache != Some(cache));
            found.extend(
                (is_walked || is_moved_out || !self.accesses.program(one).owns_cache(row))
                    .then_some(cache),
            );
        }
        found
    }

    /// Whether the step's work is about the cache, or the user wants a result there.
    fn is_subject(&self, cache: CacheId, scope: &Scope) -> bool {
        let (accesses, top, row) = (
            self.accesses,
            self.entry(cache.top),
            &CACHES[self.place(cache).row],
        );
        let overlaps = |other: &Path| other.is_within(&top.path) || top.path.is_within(other);
        let mut outputs = accesses.trace.declared.iter().map(|&id| self.entry(id));
        let named = Path::new(self.entry(top.parent).path.name()).join(top.path.name());
        let is_an_argument = || {
            let commands = (accesses.trace.processes())
                .filter(|(id, _)| accesses.programs[id.0].language != Some(Language::Shell));
            commands
                .flat_map(|(_, command)| &command.words)
                .any(|word| memmem::find(word, named.as_bytes()).is_some())
        };
        row.unless.is_some_and(|ask| accesses.has_ask(ask))
            || (row.kind == CacheKind::Shared && is_an_argument())
            || scope.store.is_some_and(overlaps)
            || outputs.any(|output| overlaps(&output.path) && !accesses.holds_location(output))
    }

    fn exempt(&mut self, files: &dyn Files, cache: CacheId, members: &[Id]) {
        let kind = CACHES[self.place(cache).row].kind;
        let is_old_file = |entry: &Entry| {
            entry.before.kind() == Some(Kind::File) && entry.exemption == Exemption::None
        };
        let mut used = Vec::from_iter(
            members
                .iter()
                .copied()
                .filter(|id| self.read.contains(id) && is_old_file(self.entry(*id))),
        );
        let reused = Cause::ReusedState.about(self.accesses.shown(cache.top));
        if kind == CacheKind::Incremental {
            return self
                .found
                .obstacles
                .extend((!used.is_empty()).then_some(reused));
        }
        for &id in members {
            if self.is_exempt(cache, id) {
                self.found.exemptions.insert(id, Exemption::Whole);
            }
        }
        used.retain(|&id| self.exemption(id) == Exemption::Whole);
        if used.is_empty() || !matches!(kind, CacheKind::Fallible | CacheKind::Shared) {
            return;
        }
        // A tool may put a new file in the place of each that it used.
        let written = members
            .iter()
            .filter(|&&id| self.entry(id).after.kind() == Some(Kind::File));
        let left = BTreeSet::from_iter(
            used.iter()
                .chain(written)
                .map(|&id| self.entry(id))
                .filter_map(|entry| {
                    Some((
                        entry.names(&self.accesses.trace.location).next()?,
                        files.digest_one(&entry.path).ok()?,
                    ))
                }),
        );
        self.found
            .obstacles
            .extend(left.is_empty().then_some(reused));
        let observe =
            |(name, digest)| Observation::new(name, State::Traced(TracedState::WarmCache(digest)));
        self.found
            .observations
            .extend(left.into_iter().map(observe));
        // A new time makes the tool look at a source again, and perhaps find what it had missed.
        let root = &self.accesses.trace.location.root;
        let is_source = |&id: &Id| {
            self.entry(id).is_input()
                && self.accesses.is_in_project(id)
                && !is_installed(&self.entry(id).path, root)
        };
        let sources = Vec::from_iter((0..self.accesses.entries.len()).filter(is_source));
        self.found.dated.extend(sources);
    }

    fn is_exempt(&mut self, cache: CacheId, id: Id) -> bool {
        let (entry, place) = (self.entry(id), self.place(cache));
        match CACHES[place.row].kind {
            _ if entry.touched.is_some() && entry.before.stat().is_none() => true,
            kind if kind == CacheKind::Shared || place.is_chosen => match entry.before.kind() {
                Some(Kind::Folder) => entry.listed.is_none() || !entry.touched_children.is_empty(),
                _ => entry.is_changed(self.accesses.trace.started),
            },
            CacheKind::Log => !(entry.is_input() && entry.was_read()),
            CacheKind::Bytecode if entry.is_input() => self.is_bytecode_current(entry),
            _ => true,
        }
    }

    /// Whether bytecode that Python used was written after its source last changed. If not, Python may have been misled by the
    /// source's size and time. The result then depends on that time, and on the bytecode itself.
    fn is_bytecode_current(&mut self, bytecode: &Entry) -> bool {
        let name = bytecode.path.name();
        let end = BYTECODE_TAGS.iter().find_map(|tag| memmem::find(name, tag));
        let source = [&name[..end.unwrap_or_default()], b".py"].concat();
        let Some(id) =
            (self.accesses.trace.nodes).child(self.entry(bytecode.parent).parent, &source)
        else {
            return false;
        };
        let written = bytecode.before.stat().map(|stat| stat.mtime);
        let changed = self.entry(id).before.stat().and_then(|stat| stat.ctime);
        let is_current = self.entry(id).is_input() && changed.is_some() && changed < written;
        self.found.dated.extend((!is_current).then_some(id));
        is_current
    }

    /// Whether a lookup that failed at a missing folder was on its way to something other than a cache.
    fn is_looked_through(&self, one: &Use) -> bool {
        let (call, mut folder) = (
            self.accesses.trace.calls.get(one.call),
            self.entry(one.id).path.clone(),
        );
        let missing = folder.name().to_vec();
        let mut rest = call
            .written
            .split(|&byte| byte == b'/')
            .skip_while(|name| *name != missing)
            .skip(1);
        let leads_to_cache = rest.any(|name| {
            let is_cache = self.places.find(&folder, name).is_some();
            folder = folder.join(name);
            is_cache
        });
        call.act != Act::Make && !leads_to_cache
    }

    /// Exempts the folders that a tool made or looked at only to hold its cache, such as `~/.npm`.
    fn exempt_holders(&mut self, caches: impl Iterator<Item = CacheId>) {
        let accesses = self.accesses;
        let mut rows: BTreeMap<Id, BTreeSet<usize>> = BTreeMap::new();
        for cache in
            caches.filter(|&cache| CACHES[self.place(cache).row].kind != CacheKind::Incremental)
        {
            let place = self.place(cache);
            for id in accesses
                .trace
                .nodes
                .lineage(cache.top)
                .skip(1)
                .take(place.parents)
            {
                rows.entry(id).or_default().insert(place.row);
            }
        }
        if rows.is_empty() {
            return;
        }
        // For each entry, whether the step looked at, and whether it changed, anything in it that counts.
        let mut inside = vec![(false, false); accesses.entries.len()];
        for one in self.visits() {
            if let Some(rows) = rows.get_mut(&one.id) {
                rows.retain(|&row| accesses.program(one).owns_cache(row));
                inside[one.id].0 |= one.role == Role::DeadEnd && self.is_looked_through(one);
            }
        }
        for (id, entry) in accesses.entries.iter().enumerate().rev() {
            let (has_inputs, has_outputs) = inside[id];
            if rows.get(&id).is_some_and(|rows| !rows.is_empty())
                && self.exemption(id) == Exemption::None
                && !has_outputs
                && !accesses.holds_location(entry)
            {
                let after: &Presence = if entry.touched_by.is_some() {
                    &entry.last
                } else {
                    &entry.before
                };
                let exemption = match (entry.before.kind(), after.kind()) {
                    (None | Some(Kind::Folder), Some(Kind::Folder))
                        if !has_inputs && entry.listed.is_none() =>
                    {
                        Exemption::Whole
                    }
                    (None, Some(Kind::Folder)) => Exemption::AsOutput,
                    _ => Exemption::None,
                };
                self.found.exemptions.insert(id, exemption);
            }
            let (exemption, above) = (self.exemption(id), &mut inside[entry.parent]);
            above.0 |= exemption != Exemption::Whole || has_inputs;
            above.1 |= (exemption == Exemption::None && entry.touched.is_some()) || has_outputs;
        }
    }
}
