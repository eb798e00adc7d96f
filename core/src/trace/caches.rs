//! Leaves tools' own caches and logs out of a record, without letting one hide an input.
//!
//! The log records the paths in a cache like any others. Only when the step has ended is it known who used them, and how.

use memchr::memmem;

use super::call::Act;
use super::entry::{Entry, Exemption, Id, Presence};
use super::findings::Scope;
use super::log::AccessLog;
use super::places::Place;
use crate::base::{Cause, Files, Kind, Path, Stat};
use crate::record::TICK;
use crate::tools::{CACHES, Cache, CacheKind, Program, TimeUse, is_installed};

/// A file whose ctime is this much later than its mtime had its time set back.
const SET_BACK: i64 = TICK;

/// What starts the part of a bytecode file's name that is not its source's.
const BYTECODE_TAGS: [&[u8]; 2] = [b".cpython-", b".pypy"];

/// One cache that the step came to.
pub(super) struct CacheUse {
    top: Id,
    place: usize,
    /// The step used it as something other than a cache.
    is_ordinary: bool,
}

impl AccessLog {
    fn place(&self, cache: usize) -> &Place {
        &self.places.0[self.caches[cache].place]
    }

    fn row(&self, cache: usize) -> &'static Cache {
        &CACHES[self.place(cache).row]
    }

    /// The cache that the next entry, `name` in the folder `parent`, belongs to.
    pub(super) fn cache_of_new_entry(&mut self, parent: Id, name: &[u8]) -> Option<u32> {
        let folder = &self.entries[parent];
        let holds_location = || {
            let path = folder.path.join(name);
            self.location.root.is_within(&path) || self.location.folder.is_within(&path)
        };
        let Some(place) = self
            .places
            .find(&folder.path, name)
            .filter(|_| !holds_location())
        else {
            return folder.cache;
        };
        self.caches.push(CacheUse {
            top: self.entries.len(),
            place,
            is_ordinary: false,
        });
        Some(self.caches.len() as u32 - 1)
    }

    pub(super) fn is_in_private_cache(&self, entry: &Entry) -> bool {
        entry
            .cache
            .is_some_and(|cache| self.row(cache as usize).kind != CacheKind::Shared)
    }

    /// Records which program came to an entry.
    pub(super) fn record_user(&mut self, id: Id, program: Program, act: Act) {
        let entry = &mut self.entries[id];
        entry.foreign_caches.add(program.foreign_caches);
        if act == Act::List {
            entry.listed_caches.add(program.foreign_caches);
        }
        if let Some(cache) = entry.cache.map(|cache| cache as usize) {
            // Python does not list its bytecode to import a module, so that is a script's walk of the tree.
            let is_walked = act == Act::List && self.row(cache).kind == CacheKind::Bytecode;
            self.caches[cache].is_ordinary |=
                is_walked || program.foreign_caches.has(self.place(cache).row);
        }
    }

    /// Records that a lookup failed at the entry `id`, with the names in `rest` still to come.
    pub(super) fn record_dead_end<'a>(
        &mut self,
        id: Id,
        act: Act,
        mut rest: impl Iterator<Item = &'a [u8]>,
    ) {
        let entry = &mut self.entries[id];
        if !entry.is_looked_through && act != Act::Make {
            let mut folder = entry.path.clone();
            entry.is_looked_through = !rest.any(|name| {
                let is_cache = self.places.find(&folder, name).is_some();
                folder = folder.join(name);
                is_cache
            });
        }
    }

    /// Records a rename. What was in a cache before the step, and is moved out, is no longer the cache's.
    pub(super) fn record_move(&mut self, from: Id, to: Id) {
        let (source, destination) = (&self.entries[from], &self.entries[to]);
        if let Some(cache) = source.cache
            && source.cache != destination.cache
            && source.now == source.before
        {
            self.caches[cache as usize].is_ordinary = true;
        }
    }

    /// The names of caches that do not count in the listing of `folder`.
    pub(super) fn unlisted_caches<'a>(
        &'a self,
        folder: &'a Entry,
    ) -> impl Iterator<Item = &'a [u8]> {
        let counts = |row: usize, name: &[u8]| {
            let child = self.index.find(&self.entries, &folder.path.join(name));
            folder.listed_caches.has(row)
                || CACHES[row].unless.is_some_and(|sign| self.has_sign(sign))
                || child.is_some_and(|child| self.entries[child].exemption == Exemption::None)
        };
        let places = self.places.anywhere();
        places.filter_map(move |(row, name)| (!counts(row, name)).then_some(name))
    }

    /// Decides which entries of the caches are neither inputs nor outputs. `declared` are the outputs that the user named.
    pub(super) fn exempt_caches(&mut self, files: &dyn Files, declared: &[Id], scope: &Scope) {
        let mut members = vec![Vec::new(); self.caches.len()];
        for (id, entry) in self.entries.iter_mut().enumerate() {
            if let Some(cache) = entry.cache {
                members[cache as usize].push(id);
                if entry.touched.is_some() {
                    entry.after = Presence::at(files, &entry.path);
                }
            }
        }
        let mut timed = Vec::new();
        for (cache, members) in members.iter().enumerate() {
            let kind = self.row(cache).kind;
            let written = |log: &Self, exemption| {
                let entries = members.iter().map(|&id| &log.entries[id]);
                let read = entries.filter(|entry| entry.was_read() && entry.exemption == exemption);
                let files =
                    read.filter_map(|entry| entry.before.stat().filter(|stat| stat.is_file()));
                files.map(|stat| stat.mtime).max()
            };
            if self.is_ordinary(cache, declared, scope) {
                continue;
            } else if kind == CacheKind::Incremental {
                if written(self, Exemption::None).is_some() {
                    self.refuse(Cause::ReusedState.about(self.shown(self.caches[cache].top)));
                }
                continue;
            }
            for &id in members {
                if self.is_exempt(cache, id) {
                    self.entries[id].exemption = Exemption::Whole;
                }
            }
            if matches!(kind, CacheKind::ByTime | CacheKind::Shared) {
                timed.extend(written(self, Exemption::Whole).map(|written| (cache, written)));
            }
            let (top, place) = (self.caches[cache].top, self.place(cache));
            let row = place.row;
            for id in Vec::from_iter(self.lineage(top).skip(1).take(place.parents)) {
                self.entries[id].holds_cache |= !self.entries[id].foreign_caches.has(row);
            }
        }
        self.exempt_holders(files);
        for (cache, written) in timed {
            self.guard_against_old_cache(cache, written);
        }
    }

    fn is_ordinary(&self, cache: usize, declared: &[Id], scope: &Scope) -> bool {
        let top = &self.entries[self.caches[cache].top];
        let overlaps = |other: &Path| other.is_within(&top.path) || top.path.is_within(other);
        let mut outputs = declared.iter().map(|&id| &self.entries[id]);
        let named = Path::new(self.entries[top.parent].path.name()).join(top.path.name());
        let is_an_argument = || {
            self.lines
                .iter()
                .any(|line| memmem::find(line, named.as_bytes()).is_some())
        };
        self.caches[cache].is_ordinary
            || self
                .row(cache)
                .unless
                .is_some_and(|sign| self.has_sign(sign))
            || (self.row(cache).kind == CacheKind::Shared && is_an_argument())
            || scope.store.is_some_and(overlaps)
            || outputs.any(|output| overlaps(&output.path) && !self.holds_location(output))
    }

    fn is_exempt(&mut self, cache: usize, id: Id) -> bool {
        let entry = &self.entries[id];
        let is_left_alone = !entry.is_changed(self.started);
        match self.row(cache).kind {
            _ if entry.touched.is_some() && entry.before.stat().is_none() => true,
            kind if kind == CacheKind::Shared || self.place(cache).is_chosen => match entry
                .before
                .kind()
            {
                Some(Kind::Folder) => entry.listing.is_none() || !entry.touched_children.is_empty(),
                _ => !is_left_alone,
            },
            CacheKind::Log => !(entry.is_input() && entry.was_read()),
            CacheKind::Bytecode if entry.is_input() => self.is_bytecode_current(id),
            _ => true,
        }
    }

    /// Whether bytecode that Python used was written after its source last changed. If not, Python may have been misled by the
    /// source's size and time. The result then depends on that time, and on the bytecode itself.
    fn is_bytecode_current(&mut self, id: Id) -> bool {
        let bytecode = &self.entries[id];
        let name = bytecode.path.name();
        let end = BYTECODE_TAGS.iter().find_map(|tag| memmem::find(name, tag));
        let folder = &self.entries[self.entries[bytecode.parent].parent].path;
        let source = folder.join([&name[..end.unwrap_or_default()], b".py"].concat());
        let Some(source) = self.index.find(&self.entries, &source) else {
            return false;
        };
        let written = bytecode.before.stat().map(|stat| stat.mtime);
        let source = &mut self.entries[source];
        let changed = source.before.stat().and_then(|stat| stat.ctime);
        let is_current = source.is_input() && changed.is_some() && changed < written;
        if !is_current {
            source.time_use = TimeUse::Copies;
        }
        is_current
    }

    /// A tool that trusts sizes and times misses an edit that keeps both. If a source may have had one, the result holds only
    /// with this very cache and that source's time. `written` is when the cache was last written.
    fn guard_against_old_cache(&mut self, cache: usize, written: i64) {
        let (top, row) = (self.caches[cache].top, self.place(cache).row);
        let made = self.entries[top].before.stat().and_then(|stat| stat.birth);
        // That the tool read a source proves little. ESLint reads one only to quote it beside the old warnings.
        let may_be_edited = |stat: &Stat, was_read: bool| {
            let changed = stat.ctime.unwrap_or(i64::MAX);
            let is_set_back = changed.saturating_sub(stat.mtime) > SET_BACK;
            (changed >= written && !was_read)
                || (is_set_back && made.is_none_or(|made| changed >= made))
        };
        let mut is_in_doubt = false;
        for entry in &mut self.entries {
            if entry.is_input()
                && entry
                    .before
                    .stat()
                    .is_some_and(|stat| may_be_edited(stat, entry.was_read()))
                && !is_installed(&entry.path, &self.location.root)
                && (entry.path.is_within(&self.location.root) || !entry.foreign_caches.has(row))
            {
                entry.time_use = TimeUse::Copies;
                is_in_doubt = true;
            }
        }
        self.entries[top].is_identified |= is_in_doubt;
    }

    /// Exempts the folders that a tool made or looked at only to hold its cache, such as `~/.npm`.
    fn exempt_holders(&mut self, files: &dyn Files) {
        // For each entry, whether the step looked at, and whether it changed, anything in it that counts.
        let mut inside = vec![(false, false); self.entries.len()];
        for id in (0..self.entries.len()).rev() {
            let entry = &self.entries[id];
            let (has_inputs, has_outputs) = inside[id];
            if entry.holds_cache
                && entry.exemption == Exemption::None
                && !has_outputs
                && !self.holds_location(entry)
            {
                let is_unused = !(has_inputs || entry.is_looked_through || entry.listing.is_some());
                self.entries[id].exemption =
                    match (entry.before.kind(), Presence::at(files, &entry.path).kind()) {
                        (None | Some(Kind::Folder), Some(Kind::Folder)) if is_unused => {
                            Exemption::Whole
                        }
                        (None, Some(Kind::Folder)) => Exemption::AsOutput,
                        _ => Exemption::None,
                    };
            }
            let entry = &self.entries[id];
            let above = &mut inside[entry.parent];
            above.0 |= entry.exemption != Exemption::Whole || has_inputs;
            above.1 |=
                (entry.exemption == Exemption::None && entry.touched.is_some()) || has_outputs;
        }
    }
}
