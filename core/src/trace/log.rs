//! The paths that a step has accessed so far, and what was at each.

use std::collections::BTreeSet;

use super::ambient::{Ambient, AmbientWatch};
use super::caches::CacheUse;
use super::call::{Act, Expected, Follow, Placeholder, Rename, Request};
use super::ensured::{Ensuring, OwnFolder};
use super::entry::{Entry, Exemption, Id, Need, Presence};
use super::index::Index;
use super::listing::{Entries, entries};
use super::machine::Machine;
use super::obstacles::Obstacles;
use super::places::Places;
use super::route::Route;
use super::sockets::Sockets;
use crate::base::{
    Access, Cause, Files, Kind, Links, Location, Path, Reason, check_path_count, unreadable,
};
use crate::check::Fence;
use crate::tools::{Actor, LANGUAGES, Signs};

/// `PATH_MAX`. A step can reach a longer path in stages, but we cannot look at it.
const LONGEST_PATH: usize = 4096;

/// What is known of a step that was found in a build. Nobody asked for it to be cached, so the rules are stricter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unasked {
    /// The project names it, and so vouches for its scripts.
    pub is_named: bool,
    pub own_folder: Option<OwnFolder>,
    pub umask: u32,
}

/// The accesses of one traced run.
pub struct AccessLog {
    pub(super) location: Location,
    pub(super) started: i64,
    /// Parents come before their children.
    pub(super) entries: Vec<Entry>,
    pub(super) index: Index,
    /// The device and inode of each file that the step was handed open.
    pub(super) inherited: Vec<(u64, u64)>,
    /// Paths in `/proc` and `/sys` that the key covers.
    pub(super) keyed: Vec<Path>,
    /// Absolute paths, as the step writes them, whose lookups are ignored while no file is there.
    passed_over: Vec<Path>,
    pub(super) ambient: AmbientWatch,
    /// Whether the step may be anything. A compile has no use for the machine's size, or for a cache.
    pub(super) is_any_command: bool,
    pub(super) places: Places,
    pub(super) caches: Vec<CacheUse>,
    pub(super) machine: Machine,
    pub(super) sockets: Sockets,
    /// What the scripts of each language show, and what the other programs do.
    pub(super) signs: [Signs; LANGUAGES],
    pub(super) signs_of_tools: Signs,
    /// The command lines that may name a system file or a shared cache.
    pub(super) lines: BTreeSet<Vec<u8>>,
    /// The file names of the scripts whose folders an interpreter imports from.
    pub(super) main_scripts: BTreeSet<Vec<u8>>,
    /// Who is making the call that is being recorded, and what it does.
    pub(super) call: (Actor, Act),
    pub(super) allows_side_files: bool,
    /// A path whose counterpart in another checkout is not known.
    pub(super) pinned: Option<Path>,
    /// Why a step inside this one holds only in this checkout.
    pub(super) binding: Option<Reason>,
    pub(super) unasked: Option<Unasked>,
    /// The first file in the root that the step opened by an absolute path.
    absolute_read: Option<Id>,
    pub(super) obstacles: Obstacles,
}

impl AccessLog {
    /// `started` is the time, read before the step starts.
    pub fn new(files: &dyn Files, location: Location, started: i64) -> Self {
        let path = Path::new("/");
        let top = Presence::at(files, &path);
        let entries = vec![Entry {
            path,
            before: top.clone(),
            now: top,
            ..Entry::default()
        }];
        let mut index = Index::default();
        index.add_last(&entries);
        Self {
            location,
            started,
            entries,
            index,
            inherited: Vec::new(),
            keyed: Vec::new(),
            passed_over: Vec::new(),
            ambient: AmbientWatch::default(),
            is_any_command: false,
            places: Places::default(),
            caches: Vec::new(),
            machine: Machine::default(),
            sockets: Sockets::default(),
            signs: Default::default(),
            signs_of_tools: Signs::default(),
            lines: BTreeSet::new(),
            main_scripts: BTreeSet::new(),
            call: (Actor::Unknown, Act::Probe),
            allows_side_files: false,
            pinned: None,
            binding: None,
            unasked: None,
            absolute_read: None,
            obstacles: Obstacles::default(),
        }
    }

    /// Says that the step may run any program, whose caches are at `places`.
    pub fn expect_any_command(&mut self, places: Places, unasked: Option<Unasked>) {
        self.unasked = unasked;
        self.is_any_command = true;
        self.places = places;
    }

    /// Names an open file that the step is handed. Reaching it through `/dev/fd` cannot be accounted for.
    pub fn inherit(&mut self, device: u64, inode: u64) {
        self.inherited.push((device, inode));
    }

    /// Lets the step read a path in `/proc` or `/sys` whose meaning is in its key.
    pub fn allow(&mut self, path: Path) {
        self.keyed.push(path);
    }

    /// Ignores the step's lookups of `paths` that find no file. The key covers them, or they cannot matter.
    pub fn pass_over(&mut self, paths: Vec<Path>) {
        self.passed_over = paths;
    }

    /// Lets a step that has expected outputs write other files too.
    pub fn allow_side_files(&mut self) {
        self.allows_side_files = true;
    }

    pub fn watch_ambient(&mut self, watch: AmbientWatch) {
        self.ambient = watch;
    }

    /// The lookups that the step made through a watched variable.
    pub fn ambient(&self) -> impl Iterator<Item = &Ambient> {
        self.ambient.met.iter()
    }

    fn is_passed_over(&self, files: &dyn Files, written: &[u8], act: Act) -> bool {
        let mut paths = self.passed_over.iter();
        matches!(act, Act::Probe | Act::Stat | Act::TestAccess(_) | Act::Run)
            && paths.any(|path| path.as_bytes() == written)
            && !files
                .stat_one(&Path::new(written), Links::Follow)
                .is_ok_and(|stat| stat.kind == Kind::File)
    }

    /// Names a file that the step replaces whatever it finds there.
    pub fn expect_output(
        &mut self,
        files: &dyn Files,
        path: &[u8],
        how: Expected,
        placeholder: Option<Placeholder>,
    ) {
        self.attempt(|log| {
            if let Some((id, _)) = log.walk(files, Request::known(path, Follow::Yes), Act::Make)? {
                log.entries[id].expected = Some(how);
                log.entries[id].placeholder = placeholder.map(Box::new);
                for above in Vec::from_iter(log.lineage(id).skip(1)) {
                    log.entries[above].is_above_placeholder |= placeholder.is_some();
                }
            }
            Ok(())
        });
    }

    pub fn started(&self) -> i64 {
        self.started
    }

    /// Records a call on one path. Returns the regular file that the call reaches, if any.
    pub fn access(&mut self, files: &dyn Files, request: Request, act: Act) -> Option<&Path> {
        if self.is_passed_over(files, request.path, act) {
            return None;
        }
        if request.program.is_make {
            self.ambient.met.insert(Ambient::Make);
        }
        self.call = (request.program.actor, act);
        let id = self.attempt(|log| {
            let Some((id, route)) = log.walk(files, request, act)? else {
                return Ok(None);
            };
            let entry = &mut log.entries[id];
            entry.is_size_seen |=
                act == Act::Stat && !request.program.ignores_old_size && entry.now == entry.before;
            entry
                .history
                .used(request.program.actor, act, entry.now == Presence::Absent);
            log.record_user(id, request.program, act);
            log.record_time_use(id, request.program, act);
            log.apply(files, id, route, act);
            Ok(Some(id))
        })?;
        let entry = &self.entries[id];
        let is_file = entry.now.kind() == Some(Kind::File);
        if is_file
            && act == Act::Read
            && request.path.starts_with(b"/")
            && !request.path.starts_with(b"/proc/")
        {
            let own = [&self.location.root, &self.location.folder];
            let is_own = own.iter().any(|own| entry.path.is_within(own));
            self.absolute_read = self.absolute_read.or(is_own.then_some(id));
        }
        is_file.then_some(&entry.path)
    }

    pub fn rename(&mut self, files: &dyn Files, from: Request, to: Request, how: Rename) {
        let program = from.program;
        self.call = (program.actor, Act::Remove);
        self.attempt(|log| {
            let from = log.walk(files, from, Act::Remove)?;
            let to = log.walk(files, to, Act::Make)?;
            for (id, _) in from.into_iter().chain(to) {
                log.record_user(id, program, Act::Remove);
            }
            let can_move = from.zip(to).filter(|&((from, _), (to, _))| {
                let (source, destination) = (&log.entries[from], &log.entries[to]);
                let is_free = destination.now == Presence::Absent || how == Rename::Replace;
                is_free && source.now.stat().is_some() && !destination.path.is_within(&source.path)
            });
            match can_move {
                Some((from, to)) => {
                    if how == Rename::NoReplace {
                        log.rely(to.0, to.1, Need::Kind);
                    }
                    log.move_tree(files, from, to)
                }
                None => {
                    for (id, route) in from.into_iter().chain(to) {
                        log.apply(files, id, route, Act::Probe);
                    }
                    Ok(())
                }
            }
        });
    }

    /// Records a new hard link to a file. That changes the old name's stat data too.
    pub fn link(&mut self, files: &dyn Files, from: Request, to: Request) {
        self.access(files, from, Act::Alter);
        self.access(files, to, Act::Make);
    }

    fn move_tree(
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

    fn apply(&mut self, files: &dyn Files, id: Id, route: Route, act: Act) {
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
        let path = folder.path.join(name);
        let Some(id) = self.index.find(&self.entries, path.as_bytes()) else {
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
            let is_ignored = folder.exemption == Exemption::Whole || files.is_ignored(&path);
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
            entry.now = Presence::at(files, &path);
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
            let child = self.index.find(&self.entries, folder.join(name).as_bytes());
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

    pub(super) fn disturbed(&self, id: Id) -> Reason {
        Cause::InputDisturbed.about(self.shown(id))
    }

    /// An entry's path as people should read it.
    pub(super) fn shown(&self, id: Id) -> Path {
        self.location.locate(self.entries[id].path.as_bytes())
    }

    /// The files that the step read or looked at and did not change, except the programs that it ran.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let inputs = self.entries.iter().filter(|entry| entry.is_input());
        inputs.filter_map(|entry| (!entry.is_run).then_some(&entry.path))
    }

    pub(crate) fn read_by_absolute_path(&self) -> Option<Path> {
        self.absolute_read.map(|id| self.shown(id))
    }

    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        let run = self.entries.iter().filter(|entry| entry.is_run);
        run.filter_map(|entry| entry.now.stat().map(|_| &entry.path))
    }

    /// Whether a `..` led out of this absolute folder.
    pub(crate) fn has_climbed_from(&self, folder: &Path) -> bool {
        (self.index.find(&self.entries, folder.as_bytes()))
            .is_some_and(|id| self.entries[id].is_climbed)
    }

    /// Whether a path led into this absolute folder after a `..` or a link.
    pub(crate) fn has_detoured_into(&self, folder: &Path) -> bool {
        (self.index.find(&self.entries, folder.as_bytes()))
            .is_some_and(|id| self.entries[id].is_detoured)
    }

    /// Every path that the step came to, whether or not anything was there.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.iter().map(|entry| &entry.path)
    }
}
