//! Records what one call does to one entry: how much of it the step learns, and whether it may change it.

use super::call::Act;
use super::ensured::Ensuring;
use super::entry::{Entry, Exemption, Id, Need, Presence};
use super::listing::{Entries, entries};
use super::log::AccessLog;
use super::route::Route;
use crate::base::{Access, Cause, Files, Kind, Reason, check_path_count, unreadable};
use crate::check::Fence;

/// `PATH_MAX`. A step can reach a longer path in stages, but we cannot look at it.
const LONGEST_PATH: usize = 4096;

impl AccessLog {
    pub(super) fn move_tree(
        &mut self,
        files: &dyn Files,
        from: (Id, Route),
        to: (Id, Route),
    ) -> Result<(), Reason> {
        self.record_move(from.0, to.0);
        let mut moves = vec![(from.0, to.0)];
        while let Some((source, destination)) = moves.pop() {
            if self.entries[source].now.kind() == Some(Kind::Folder) {
                self.apply(files, destination, to.1, Act::List);
                self.apply(files, source, from.1, Act::List);
                let path = &self.entries[source].path;
                let names = files.list_one(path).map_err(unreadable(path))?;
                for name in names {
                    let child = self.look(files, source, &name, false)?;
                    moves.push((child, self.look(files, destination, &name, false)?));
                }
            }
            for end in [source, destination] {
                let parent = self.entries[end].parent;
                self.entries[parent].ask(files, Access::Write);
            }
            self.depend(files, source, from.1, Need::Content);
            self.touch(files, source, from.1, Act::Remove);
            self.touch(files, destination, to.1, Act::Remove);
            self.entries[destination].has_explicit_time = true;
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, files: &dyn Files, id: Id, route: Route, act: Act) {
        let entry = &mut self.entries[id];
        entry.is_run |= act == Act::Run;
        entry.is_entered |= act == Act::Enter;
        entry.has_explicit_time |= act == Act::SetTime;
        entry.is_time_set |= matches!(act, Act::Touch | Act::SetTime);
        entry.is_cleared |= act == Act::Remove && entry.touched.is_none();
        let kind = entry.now.kind();
        act.needs().for_each(|access| entry.ask(files, access));
        if act == Act::Read && kind == Some(Kind::Folder) {
            entry.ask(files, Access::Read);
        }
        let parent = entry.parent;
        if entry.ensuring != Ensuring::No && entry.touched.is_none() {
            entry.ensuring = match (act, kind) {
                (Act::Make, _) => Ensuring::Yes,
                // It tried to list the folder, or to put something else there.
                (Act::Read | Act::Write | Act::Overwrite { .. } | Act::Append { .. }, None) => {
                    Ensuring::No
                }
                _ => entry.ensuring,
            };
        }
        let (need, changes) = match (act, kind) {
            (Act::Make, None) if entry.ensuring == Ensuring::Yes && entry.touched.is_none() => {
                (Need::Kind, false)
            }
            (Act::Overwrite { creates: Some(_) }, None)
            | (Act::Overwrite { .. }, Some(Kind::File)) => (Need::Nothing, true),
            (Act::Make | Act::Write | Act::Append { creates: true }, None) => (Need::Kind, true),
            (Act::Write | Act::Append { .. } | Act::Edit | Act::Attach, Some(Kind::File))
            | (Act::Alter | Act::Touch | Act::SetTime, Some(_)) => (Need::Content, true),
            (Act::Remove | Act::RemoveFolder, Some(_)) => (Need::Kind, true),
            (Act::Read | Act::Run, Some(Kind::File)) => (Need::Content, false),
            (Act::Stat | Act::TestAccess(_) | Act::Read, _) => (Need::Status, false),
            _ => (Need::Kind, false),
        };
        self.depend(files, id, route, need);
        if kind == Some(Kind::Folder) && matches!(act, Act::List | Act::RemoveFolder) {
            self.list(files, id);
        }
        if changes {
            if kind.is_none() || matches!(act, Act::Remove | Act::RemoveFolder) {
                self.entries[parent].ask(files, Access::Write);
            }
            self.touch(files, id, route, act);
        }
    }

    /// The entry of `name` in a folder, with what is there now. `is_last` says that the call's path ends there.
    pub(super) fn look(
        &mut self,
        files: &dyn Files,
        parent: Id,
        name: &[u8],
        is_last: bool,
    ) -> Result<Id, Reason> {
        let folder = &self.entries[parent];
        let Some(id) = self.index.child(&self.entries, parent, name) else {
            let path = folder.path.join(name);
            check_path_count(self.entries.len())?;
            if path.as_bytes().len() >= LONGEST_PATH {
                return Err(Cause::Untraceable
                    .about(format_args!("used a path of {LONGEST_PATH} bytes or more")));
            }
            let now = Presence::at(files, &path);
            let was_folder =
                folder.before.kind() == Some(Kind::Folder) || folder.ensuring != Ensuring::No;
            let is_in_new_folder = folder.is_in_new_folder || !was_folder;
            // A folder that is being moved into place may not be there yet, or may still be a link.
            let before = if is_in_new_folder {
                Presence::Absent
            } else {
                now.clone()
            };
            let history = folder.history.of_child();
            let incremental = (self.crates.as_ref()).and_then(|search| search.incremental.as_ref());
            let is_ignored = folder.exemption == Exemption::Whole
                || files.is_ignored(&path)
                || incremental == Some(&path);
            let cache = self.cache_of_new_entry(parent, name);
            self.entries.push(Entry {
                path,
                parent,
                before,
                now,
                is_in_new_folder,
                history,
                cache,
                exemption: if is_ignored {
                    Exemption::Whole
                } else {
                    Exemption::None
                },
                ..Entry::default()
            });
            self.index.add_last(&self.entries);
            let id = self.entries.len() - 1;
            self.notice_ensuring(id, is_last);
            return Ok(id);
        };
        let is_being_ensured = is_last && self.is_ensuring_call();
        let entry = &mut self.entries[id];
        // Untouched paths are checked when the step ends. That would miss a file that appears and goes again, so an absent path is checked now.
        if entry.touched.is_some() || entry.before == Presence::Absent {
            entry.now = Presence::at(files, &entry.path);
            entry.first_mode = entry.first_mode.or(entry.now.stat().map(|stat| stat.mode));
            entry.adopt(&entry.now.clone());
            if entry.touched.is_none() && is_being_ensured && entry.now.kind() == Some(Kind::Folder)
            {
                // Another step was quicker to make it, which comes to the same.
                entry.now = entry.before.clone();
            } else if entry.touched.is_none() && entry.now != entry.before {
                self.object(id, self.disturbed(id));
            }
        }
        Ok(id)
    }

    /// The target of the link that is at an entry now.
    pub(super) fn target(&mut self, files: &dyn Files, id: Id) -> Result<Vec<u8>, Reason> {
        let entry = &mut self.entries[id];
        let is_original = entry.now == entry.before;
        if let Some(target) = entry.target.as_ref().filter(|_| is_original) {
            return Ok(target.clone());
        }
        let target = files
            .read_link_one(&entry.path)
            .map_err(unreadable(&entry.path))?;
        if is_original {
            entry.target = Some(target.clone());
        }
        Ok(target)
    }

    /// Records how much the step learns of an entry, unless the step itself made what is there.
    pub(super) fn rely(&mut self, id: Id, route: Route, need: Need) {
        let entry = &mut self.entries[id];
        if !entry.routes.contains(&route) {
            // Nearly every path has only one.
            entry.routes.reserve_exact(1);
            entry.routes.push(route);
        }
        if entry.now.is_same_as(&entry.before)
            && (entry.expected.is_none() || need == Need::Content)
        {
            entry.need = entry.need.max(need);
            if need > Need::Nothing {
                entry.history.looked(self.call, need);
            }
        }
    }

    /// Like `rely`, and also reads a link's target or a file's digest now if it might be gone by the end of the step.
    fn depend(&mut self, files: &dyn Files, id: Id, route: Route, need: Need) {
        self.rely(id, route, need);
        let entry = &self.entries[id];
        match entry.before.stat().filter(|_| entry.now == entry.before) {
            Some(stat) if stat.kind == Kind::Link => self.keep_target(files, id),
            // A write to a young file may leave its stat data as it was.
            Some(stat) if entry.touched.is_some() || !Fence::of(stat).is_settled(self.started) => {
                self.keep_digest(files, id);
            }
            _ => {}
        }
    }

    fn keep_target(&mut self, files: &dyn Files, id: Id) {
        if let Err(reason) = self.target(files, id) {
            self.object(id, reason);
        }
    }

    fn keep_digest(&mut self, files: &dyn Files, id: Id) {
        let entry = &mut self.entries[id];
        if entry.digest.is_none() && entry.needs_digest() {
            match entry.read_digest(files) {
                Ok(digest) => entry.digest = Some(digest),
                Err(_) if entry.is_read_denied(files) => {}
                Err(reason) => return self.object(id, reason),
            }
            if entry.touched.is_some() && Presence::at(files, &entry.path) != entry.before {
                // Another of the step's processes was changing it at that moment.
                self.object(id, self.disturbed(id));
            }
        }
    }

    fn list(&mut self, files: &dyn Files, id: Id) {
        let entry = &self.entries[id];
        if entry.listing.is_none() {
            let left_out = entry.touched_children.len();
            match self.untouched_entries(files, id) {
                Ok(listing) => self.entries[id].listing = Some((listing, left_out).into()),
                Err(reason) => self.object(id, reason),
            }
        }
    }

    /// What a folder holds now, except the names that the step has touched.
    pub(super) fn untouched_entries(&self, files: &dyn Files, id: Id) -> Result<Entries, Reason> {
        let folder = &self.entries[id].path;
        let is_touched = |name: &[u8]| {
            let child = self.index.child(&self.entries, id, name);
            child.is_some_and(|child| self.entries[child].touched.is_some())
        };
        entries(files, folder, |name| {
            is_touched(name) || !self.is_listed(&self.entries[id], name)
        })
        .map_err(unreadable(folder))
    }

    /// Records that the step is about to change an entry. This is the last chance to look at what was there.
    fn touch(&mut self, files: &dyn Files, id: Id, route: Route, act: Act) {
        let entry = &self.entries[id];
        let parent = entry.parent;
        match entry.touched {
            Some((_, first)) if first != route => {
                self.pinned.get_or_insert_with(|| entry.path.clone());
            }
            Some(_) => {}
            None => {
                if entry.before.kind() == Some(Kind::Link) {
                    self.keep_target(files, id);
                }
                let entry = &self.entries[id];
                if entry.need == Need::Content || !matches!(act, Act::Overwrite { .. }) {
                    self.keep_digest(files, id);
                }
                let entry = &self.entries[id];
                let is_as_found = |now: Presence| {
                    now.is_same_as(&entry.before)
                        || (self.is_ensuring_call() && now.kind() == Some(Kind::Folder))
                };
                if !entry.is_in_new_folder && !is_as_found(Presence::at(files, &entry.path)) {
                    self.object(id, self.disturbed(id));
                }
                self.entries[id].touched = Some((act, route));
                self.entries[parent].touched_children.push(id);
            }
        }
        self.entries[id].history.wrote(self.call.0);
        self.entries[id].is_discarded |=
            matches!(act, Act::Overwrite { .. } | Act::Remove | Act::RemoveFolder);
        self.rely(id, route, Need::Nothing);
        // The folder that holds an output is an input, but the one that holds scratch files is not.
        let is_scratch = self.entries[id].expected.is_none()
            && self.passed_over.contains(&self.entries[parent].path);
        if !is_scratch {
            self.rely(parent, route, Need::Kind);
        }
    }
}
