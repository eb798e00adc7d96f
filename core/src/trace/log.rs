//! The paths that a step has accessed so far, and what was at each.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::ambient::{Ambient, AmbientWatch};
use super::caches::CacheUse;
use super::call::{Act, Expected, Follow, Placeholder, Rename, Request};
use super::crates::CrateSearch;
use super::ensured::OwnFolder;
use super::entry::{Entry, Id, Need, Presence};
use super::index::Index;
use super::machine::Machine;
use super::obstacles::Obstacles;
use super::places::Places;
use super::reads::Reads;
use super::sockets::Sockets;
use crate::base::{Cause, Files, Kind, Links, Location, Path, Reason};
use crate::tools::{Actor, LANGUAGES, Signs};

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
    pub(super) passed_over: Vec<Path>,
    pub(super) ambient: AmbientWatch,
    /// Whether the step may be anything. A compile has no use for the machine's size, or for a cache.
    pub(super) is_any_command: bool,
    pub(super) places: Places,
    pub(super) caches: Vec<CacheUse>,
    pub(super) machine: Machine,
    pub(super) sockets: Sockets,
    pub(super) reads: Reads,
    /// Only a run of rustc has one.
    pub(super) crates: Option<CrateSearch>,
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
    /// Why a step inside this one holds only in this checkout, by the folder that the reason is about.
    pub(super) bindings: BTreeMap<Option<Path>, Reason>,
    pub(super) unasked: Option<Unasked>,
    /// The first file in the root that the step opened by an absolute path.
    absolute_read: Option<Id>,
    /// The folders that [`Self::resolve`] has recorded.
    resolved: FxHashSet<Vec<u8>>,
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
        Self {
            location,
            started,
            entries,
            index: Index::default(),
            inherited: Vec::new(),
            keyed: Vec::new(),
            passed_over: Vec::new(),
            ambient: AmbientWatch::default(),
            is_any_command: false,
            places: Places::default(),
            caches: Vec::new(),
            machine: Machine::default(),
            sockets: Sockets::default(),
            reads: Reads::default(),
            crates: None,
            signs: Default::default(),
            signs_of_tools: Signs::default(),
            lines: BTreeSet::new(),
            main_scripts: BTreeSet::new(),
            call: (Actor::Unknown, Act::Probe),
            allows_side_files: false,
            pinned: None,
            bindings: BTreeMap::new(),
            unasked: None,
            absolute_read: None,
            resolved: FxHashSet::default(),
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
        if self.is_passed_over(files, request.path, act)
            || self.ambient.takes_over(files, request.path, act)
            || (self.crates.as_ref()).is_some_and(|search| search.passes_over(request.path, act))
        {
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
            let act = log.act_among_crates(id, act);
            let entry = &mut log.entries[id];
            let act = match (act, entry.now.kind()) {
                (Act::Stat, Some(Kind::File)) if request.program.trusts_fences => Act::Read,
                _ => act,
            };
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

    /// Records a call of `realpath` that finds no link: it asks of each folder on the way, and of the file, whether it is one.
    pub fn resolve(&mut self, files: &dyn Files, request: Request) {
        for end in memchr::memchr_iter(b'/', request.path).skip(1) {
            let path = &request.path[..end];
            if !self.resolved.contains(path) {
                self.resolved.insert(path.into());
                self.access(files, Request { path, ..request }, Act::Probe);
            }
        }
        self.access(files, request, Act::Probe);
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

    /// Those of [`Self::inputs`] whose bytes the step read.
    pub(crate) fn files_read(&self) -> impl Iterator<Item = &Path> {
        let read = (self.entries.iter()).filter(|entry| entry.is_input() && entry.was_read());
        read.filter_map(|entry| (!entry.is_run).then_some(&entry.path))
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
        (self.index.find(&self.entries, folder)).is_some_and(|id| self.entries[id].is_climbed)
    }

    /// Whether a path led into this absolute folder after a `..` or a link.
    pub(crate) fn has_detoured_into(&self, folder: &Path) -> bool {
        (self.index.find(&self.entries, folder)).is_some_and(|id| self.entries[id].is_detoured)
    }

    /// Every path that the step came to, whether or not anything was there.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.iter().map(|entry| &entry.path)
    }
}
