//! What a host tells of a step while it runs.

use serde::{Deserialize, Serialize};

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::sockets::Sockets;
use super::tree::Tree;
use super::walk::{End, walk};
use crate::base::{Cause, Condition, Digest, Files, Kind, Location, MAX_PATHS, Path, Reason, Stat};
use crate::trace::call::{Act, CommandId, Expected, Follow, Placeholder, Rename, Request};
use crate::trace::calls::{Call, Calls};
use crate::trace::data::{Command, Presence, Question, Trace};
use crate::trace::inner::Inheritance;
use crate::trace::route::Route;
use crate::trace::system;
use crate::trace::visit::{Id, Role};

/// A step may repeat a call that cannot be accounted for on any number of paths.
const MOST_TROUBLES: usize = 21;

/// Bounds the memory that a trace takes. A call that repeats an earlier one does not count.
const MOST_CALLS: usize = 3 * MAX_PATHS;

/// The most bytes that are kept of one file of code that a step writes for itself, and of all.
const LARGEST_CODE: usize = 4 << 20;
const MOST_CODE: usize = 64 << 20;

/// A trace that is being made.
#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub sockets: Sockets,
    /// Whether a step inside this one may use the cache.
    pub takes_inner_steps: bool,
    tree: Tree,
    commands: Vec<Command>,
    calls: Calls,
    /// The folders that [`Self::resolve`] has recorded.
    #[serde(skip)]
    resolved: FxHashSet<Vec<u8>>,
    /// The device and inode of each file that the step was handed open.
    inherited: Vec<(u64, u64)>,
    answers: BTreeMap<Condition, Digest>,
    inner_steps: Vec<Inheritance>,
    troubles: Vec<Reason>,
    code_kept: usize,
    /// The step has too many paths or calls, so no more are recorded.
    is_full: bool,
    /// Another process than the step's own is filling it, and might get other answers about the machine.
    #[serde(skip)]
    is_elsewhere: bool,
}

impl Recording {
    /// `started` is the time, read before the step starts.
    pub fn new(files: &dyn Files, location: Location, started: i64) -> Self {
        Self {
            sockets: Sockets::default(),
            takes_inner_steps: false,
            tree: Tree::new(files, location, started),
            commands: Vec::from_iter((0..CommandId::RESERVED).map(|_| Command::default())),
            calls: Calls::default(),
            resolved: FxHashSet::default(),
            inherited: Vec::new(),
            answers: BTreeMap::new(),
            inner_steps: Vec::new(),
            troubles: Vec::new(),
            code_kept: 0,
            is_full: false,
            is_elsewhere: false,
        }
    }

    /// The recording of a step inside another goes to the outermost step's recorder in this form, and comes back in it.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("a recording is plain data")
    }

    /// The reverse of [`Self::to_bytes`], in the same build of AutoCache.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut recording: Self = postcard::from_bytes(bytes).ok()?;
        recording.tree.nodes.rebuild_index();
        recording.is_elsewhere = true;
        Some(recording)
    }

    pub fn started(&self) -> i64 {
        self.tree.started
    }

    /// Records something that cannot be accounted for, and so keeps the step from being stored.
    pub fn refuse(&mut self, reason: Reason) {
        if self.troubles.len() < MOST_TROUBLES && !self.troubles.contains(&reason) {
            self.troubles.push(reason);
        }
    }

    pub fn is_refused(&self) -> bool {
        !self.troubles.is_empty()
    }

    /// Names an open file that the step is handed. Reaching it through `/dev/fd` cannot be accounted for.
    pub fn inherit(&mut self, device: u64, inode: u64) {
        self.inherited.push((device, inode));
    }

    pub fn inherit_from(&mut self, inner: Inheritance) {
        self.inner_steps.push(inner);
    }

    /// Adds a command that it does not have yet. `line` has its name and its arguments, with a NUL between them.
    pub fn add_command(&mut self, file: Path, line: &[u8]) -> CommandId {
        self.commands.push(Command {
            file,
            words: line.split(|&byte| byte == 0).map(Vec::from).collect(),
            ..Command::default()
        });
        CommandId(self.commands.len() - 1)
    }

    /// Records that a process of the command `by` has become `command`.
    pub fn start(&mut self, command: CommandId, by: CommandId) {
        self.commands[command.0].started_by.insert(by);
    }

    /// Names the script of an interpreter that has just started. `file` has no link in it, and `read` gives its bytes.
    pub fn start_script(
        &mut self,
        command: CommandId,
        file: Path,
        read: impl FnOnce() -> Option<Vec<u8>>,
    ) {
        // The step may remove a script that it wrote.
        let nodes = &self.tree.nodes;
        let is_own = nodes
            .find(&file)
            .is_some_and(|id| nodes[id].touched_by.is_some());
        self.commands[command.0]
            .scripts
            .insert((file, is_own.then(read).flatten()));
    }

    /// Keeps the text of a file that the step wrote and that an interpreter now reads, since it may be gone by the end. `read`
    /// gives it, unless it is longer than the number that it is given.
    pub fn keep_code(&mut self, command: CommandId, read: impl FnOnce(usize) -> Option<Vec<u8>>) {
        let text = read(LARGEST_CODE.min(MOST_CODE - self.code_kept));
        let length = text.as_ref().map_or(0, Vec::len);
        if self.commands[command.0]
            .own_code
            .insert(text.map(Into::into))
        {
            self.code_kept = MOST_CODE.min(self.code_kept + length);
        }
    }

    /// Records a question that a system call asks.
    pub fn ask(&mut self, command: CommandId, question: Question) {
        self.commands[command.0].questions.insert((question, false));
    }

    /// Takes a notice from the preloaded library, in the form that `finder/watch.h` gives it.
    pub fn hear(&mut self, command: CommandId, notice: &[u8]) {
        let [what, caller, name @ ..] = notice else {
            return;
        };
        let command = &mut self.commands[command.0];
        let question = match what {
            b'V' => Question::Variable(name.into()),
            b'F' => Question::CurrentFolder,
            b'C' => Question::Clock,
            b'T' => Question::Timer,
            b'R' => Question::RandomNumbers,
            b'S' => Question::Limits,
            _ => return command.is_heard |= *what == b'L',
        };
        command.questions.insert((question, *caller == b'+'));
    }

    /// Names a file that the step replaces whatever it finds there.
    pub fn expect_output(
        &mut self,
        files: &dyn Files,
        path: &[u8],
        how: Expected,
        placeholder: Option<Placeholder>,
    ) {
        if let Some(id) = self.pass(files, Request::known(path, Follow::Yes)) {
            self.tree.nodes[id].expected = Some(how);
            self.tree.nodes[id].placeholder =
                placeholder.map(|it| [it.file, it.folder].map(Path::new).into());
        }
    }

    /// Records a call on one path. Returns the regular file that the call reaches, if any, and whether the step has changed it.
    pub fn access(
        &mut self,
        files: &dyn Files,
        request: Request,
        act: Act,
    ) -> Option<(&Path, bool)> {
        let end = self.walk(files, request, act);
        if let Some((id, route)) = end {
            // An inner step's lookup trusts a fence, so its `stat` of a file stands for reading it.
            let is_fence =
                (request.command, act) == (CommandId::INNER_CACHE, Act::Stat) && self.is_file(id);
            self.tree
                .apply(files, id, route, if is_fence { Act::Read } else { act });
        }
        self.end_call(request, act);
        end.filter(|&(id, _)| self.is_file(id))
            .map(|(id, _)| &self.tree.nodes[id])
            .map(|node| (&node.path, node.touched_by.is_some()))
    }

    /// Records a call of `realpath` that finds no link: it asks of each folder on the way, and of the file, whether it is one.
    pub fn resolve(&mut self, files: &dyn Files, request: Request) {
        for end in memchr::memchr_iter(b'/', request.path).skip(1) {
            let path = &request.path[..end];
            if !self.resolved.contains(path) {
                self.resolved.insert(path.into());
                let folder = Request {
                    path,
                    logged: None,
                    ..request
                };
                self.access(files, folder, Act::Probe);
                let id = self.tree.nodes.find(&Path::new(path));
                let is_link = |&id: &_| self.tree.now(id).kind() == Some(Kind::Link);
                // The process would have waited if it had found a link.
                if let Some(id) = id.filter(|id| request.logged.is_some() && is_link(id)) {
                    self.tree.note_disturbance(id);
                }
            }
        }
        self.access(files, request, Act::Probe);
    }

    pub fn rename(&mut self, files: &dyn Files, from: Request, to: Request, how: Rename) {
        let source = self.walk(files, from, Act::Remove);
        self.end_call(from, Act::Remove);
        let destination = self.walk(files, to, Act::Remove);
        let tree = &mut self.tree;
        let can_move = source.zip(destination).filter(|&((from, _), (to, _))| {
            let is_free = *tree.now(to) == Presence::Absent || how == Rename::Replace;
            is_free
                && tree.now(from).stat().is_some()
                && !tree.nodes[to].path.is_within(&tree.nodes[from].path)
        });
        match can_move {
            Some((source, destination)) => {
                if how == Rename::NoReplace {
                    tree.apply(files, destination.0, destination.1, Act::Probe);
                }
                let moved = tree.move_tree(files, source, destination);
                self.unless_refused(moved);
            }
            None => {
                for (id, route) in source.into_iter().chain(destination) {
                    tree.apply(files, id, route, Act::Probe);
                }
            }
        }
        self.end_call(to, Act::Remove);
    }

    /// Records a new hard link to a file. That changes the old name's stat data too.
    pub fn link(&mut self, files: &dyn Files, from: Request, to: Request) {
        self.access(files, from, Act::Alter);
        self.access(files, to, Act::Make);
    }

    /// How many paths calls have come to.
    pub fn path_count(&self) -> usize {
        self.tree.nodes.len()
    }

    /// The regular files among those paths from the `start`th on, each with whether a record would now need its digest.
    pub fn files_from(&self, start: usize) -> impl Iterator<Item = (&Path, &Stat, bool)> {
        (start..self.path_count()).filter_map(|id| {
            let node = &self.tree.nodes[id];
            let stat = node.first.stat().filter(|stat| stat.is_file())?;
            let is_input = node.touched_by.is_none() && !node.is_ignored;
            Some((
                &node.path,
                stat,
                is_input && self.tree.told(id).takes_digest(stat),
            ))
        })
    }

    /// Call it when the step has ended. `outputs` are those that the user named, which have to be there.
    pub fn finish(mut self, files: &dyn Files, outputs: &[Path]) -> Trace {
        let mut declared = Vec::new();
        for output in outputs {
            let absolute = self.tree.location.absolute(output);
            for follow in [Follow::No, Follow::Yes] {
                let found = self.pass(files, Request::known(absolute.as_bytes(), follow));
                match found.filter(|&id| self.tree.now(id).stat().is_some()) {
                    Some(id) => declared.push(id),
                    None if follow == Follow::No => self.refuse(Cause::OutputMissing.about(output)),
                    None => {}
                }
            }
        }
        for reason in Vec::from_iter(self.sockets.troubles()) {
            self.refuse(reason);
        }
        self.answers.extend(self.sockets.answers());
        let questions = self.commands.iter().flat_map(|command| &command.questions);
        for (question, _) in questions.filter(|_| self.is_elsewhere) {
            keep_answer(&mut self.answers, files, question);
        }
        self.calls.close();
        for node in self
            .tree
            .nodes
            .iter_mut()
            .filter(|node| node.touched_by.is_some())
        {
            node.last = Presence::at(files, &node.path);
        }
        Trace {
            location: self.tree.location,
            started: self.tree.started,
            commands: self.commands,
            nodes: self.tree.nodes,
            calls: self.calls,
            troubles: self.troubles,
            answers: self.answers,
            inner_steps: self.inner_steps,
            declared,
            pinned: self.tree.pinned,
        }
    }

    fn is_file(&self, id: Id) -> bool {
        self.tree.now(id).kind() == Some(Kind::File)
    }

    fn unless_refused<T>(&mut self, result: Result<T, Reason>) -> Option<T> {
        let refuse = |reason: Reason| {
            self.is_full |= reason.is(Cause::TooManyPaths);
            self.refuse(reason);
        };
        result.map_err(refuse).ok()
    }

    /// The node that `request` ends at, if it ends at one.
    fn walk(&mut self, files: &dyn Files, request: Request, act: Act) -> Option<(Id, Route)> {
        if self.is_full {
            return None;
        }
        let end = walk(&mut self.tree, files, request, &self.inherited);
        match self.unless_refused(end)? {
            End::Node(id, route) => return Some((id, route)),
            End::System { written, path } if !self.tree.is_ignored(&written) => {
                let asked = (Question::SystemPath { written, path, act }, false);
                let questions = &mut self.commands[request.command.0].questions;
                if !self.is_elsewhere && !questions.contains(&asked) {
                    keep_answer(&mut self.answers, files, &asked.0);
                }
                questions.insert(asked);
            }
            _ => {}
        }
        None
    }

    /// Walks to a path for our own sake.
    fn pass(&mut self, files: &dyn Files, request: Request) -> Option<Id> {
        let end = self.walk(files, request, Act::Probe);
        if let Some((id, route)) = end {
            self.tree.visit(id, route, Role::Passed);
        }
        self.end_call(request, Act::Make);
        end.map(|(id, _)| id)
    }

    fn end_call(&mut self, request: Request, act: Act) {
        if self.calls.len() >= MOST_CALLS && !std::mem::replace(&mut self.is_full, true) {
            self.refuse(
                Cause::Untraceable
                    .about(format_args!("made more than {MOST_CALLS} different calls")),
            );
        }
        if !self.is_full {
            self.calls.add(Call {
                command: request.command,
                act,
                written: request.path,
                visits: &self.tree.visits,
            });
        }
        self.tree.visits.clear();
    }
}

/// Keeps the present answer to a question about the machine, unless there is an earlier one.
fn keep_answer(answers: &mut BTreeMap<Condition, Digest>, files: &dyn Files, question: &Question) {
    if let Question::SystemPath { path, act, .. } = question
        && let Some(condition) = system::condition_at(path, *act)
        && !answers.contains_key(&condition)
    {
        answers.extend(files.answer(&condition).map(|digest| (condition, digest)));
    }
}
