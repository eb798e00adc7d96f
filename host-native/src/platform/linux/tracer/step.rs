//! Records a call for one of the steps that its process is in.

use std::collections::HashMap;
use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use autocache_core::base::{Cause, Path, Reason};
use autocache_core::trace::{Act, CommandId, Follow, Logged, Question, Recording, Request};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::calls::{self, Call, Ids, Operand};
use super::inherited::Inherited;
use super::loader::{Loader, loader};
use super::processes::{Program, ProgramId, Start, Thread};
use super::sockets::{self, SocketCall};
use super::syscalls::NEW_NAMESPACES;
use super::tracee::Tracee;
use crate::platform::child::Programs;
use crate::platform::{ancestors, path_from_bytes, path_to_bytes, read_regular};

/// A script may name a script as its interpreter four times over, and the last names a loader.
const MOST_LOADERS: usize = 6;

pub(crate) struct Recorded {
    pub recording: Recording,
    /// What the user should hear of at once, because the step may have run differently.
    pub warning: Option<Reason>,
}

/// What the process that runs a step knows of it beforehand.
#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    pub process: u32,
    pub inherited: Inherited,
    pub programs: Programs,
    /// The paths of our own program and library, which the step uses only because we are there.
    pub ours: Vec<Vec<u8>>,
    pub umask: u32,
    /// Where fakeroot's server listens, if the step runs under it.
    pub fakeroot_key: Option<libc::key_t>,
}

pub(super) struct Step {
    pub recording: Recording,
    pub terms: Terms,
    commands: HashMap<ProgramId, CommandId>,
    /// By executable. If anything but the step changes one, the step is not stored.
    loaders: HashMap<Path, Loader>,
    /// Until some process changes its current folder or its umask, none has to be asked for them.
    has_changed_folder: bool,
    has_changed_umask: bool,
    warning: Option<Reason>,
}

/// A path argument, as the recording takes it.
struct Argument<'a> {
    path: Vec<u8>,
    follow: Follow,
    /// The process that the path's `/proc/self` stands for.
    process: u32,
    command: CommandId,
    logged: Option<Logged<'a>>,
}

impl Argument<'_> {
    fn request(&self) -> Request<'_> {
        Request {
            path: &self.path,
            follow: self.follow,
            process: self.process,
            command: self.command,
            logged: self.logged,
        }
    }
}

impl Step {
    pub(super) fn new(recording: Recording, terms: Terms) -> Self {
        Self {
            recording,
            terms,
            commands: HashMap::new(),
            loaders: HashMap::new(),
            has_changed_folder: false,
            has_changed_umask: false,
            warning: None,
        }
    }

    pub(super) fn into_recorded(mut self) -> Recorded {
        for file in self.terms.inherited.written() {
            self.recording
                .refuse(Cause::InheritedFile.about(file.display()));
        }
        Recorded {
            recording: self.recording,
            warning: self.warning,
        }
    }

    pub(super) fn cannot_account(&mut self, what: impl std::fmt::Display) {
        self.recording.refuse(Cause::Untraceable.about(what));
    }

    /// Refuses a step that behaves differently because it is traced, and tells the user at once.
    fn warn(&mut self, reason: Reason) {
        self.warning.get_or_insert_with(|| reason.clone());
        self.recording.refuse(reason);
    }

    fn command_of(&mut self, thread: Thread, program: Option<&Program>) -> CommandId {
        match thread.program.zip(program) {
            _ if self.terms.programs == Programs::Known => CommandId::HOST,
            _ if thread.standing.cache.is_some() => CommandId::INNER_CACHE,
            None => CommandId::HOST,
            Some((id, Program { file, line, .. })) => *(self.commands.entry(id))
                .or_insert_with(|| self.recording.add_command(file.clone(), line)),
        }
    }

    fn command(&mut self, caller: &Caller) -> CommandId {
        self.command_of(caller.thread, caller.program)
    }

    /// Records that the caller's program has just started.
    pub(super) fn start(
        &mut self,
        caller: &Caller,
        Start { by, script }: &Start,
        from: Option<&Program>,
    ) {
        if self.terms.programs == Programs::Known {
            return;
        }
        let (by, command) = (self.command_of(*by, from), self.command(caller));
        self.recording.start(command, by);
        if let Some(script) = script {
            let path = Path::new(path_to_bytes(script));
            self.recording
                .start_script(command, path, || read_regular(script));
        }
    }

    /// In `gzip <file` the shell opens the file, and gzip takes its time from the descriptor.
    pub(super) fn stat_stdin(&mut self, caller: &Caller) {
        let stdin = self.locate(
            caller,
            Operand::in_current_folder(Follow::Yes),
            b"/proc/self/fd/0".into(),
        );
        if self.terms.programs != Programs::Known {
            self.recording
                .access(caller.files, stdin.request(), Act::Stat);
        }
    }

    /// Returns the error number with which to answer in the kernel's place, if the call is not to be carried out.
    pub(super) fn record(&mut self, caller: &Caller, call: &Call) -> io::Result<Option<c_int>> {
        let (files, tracee, command) = (caller.files, caller.tracee, self.command(caller));
        match *call {
            Call::Notice(span) => self.recording.hear(command, &caller.notice(span)?),
            Call::Ask(ref question) => self.recording.ask(command, question.clone()),
            Call::Resolve(operand) => {
                let argument = self.read(caller, operand)?;
                self.recording.resolve(files, argument.request());
            }
            Call::MakeRing if caller.handling().does_without_ring => return Ok(Some(libc::ENOSYS)),
            Call::MakeRing => self.cannot_account("used io_uring"),
            Call::Socket(call) => return self.use_socket(caller, call),
            Call::Access(operand, Act::Run) => self.run(caller, operand)?,
            Call::Access(operand, act) => self.access(caller, operand, act)?,
            Call::AccessWithMode(operand, act) => {
                self.recording.ask(command, Question::OwnMode);
                self.access(caller, operand, act)?;
            }
            Call::Rename(from, to, how) => {
                let (from, to) = (self.read(caller, from)?, self.read(caller, to)?);
                self.recording
                    .rename(files, from.request(), to.request(), how);
            }
            // A restore makes do with two renames.
            Call::Swap if caller.thread.standing.cache.is_some() => return Ok(Some(libc::EINVAL)),
            Call::Swap => self.cannot_account("exchanged two files"),
            Call::Link(from, to) => {
                let (from, to) = (self.read(caller, from)?, self.read(caller, to)?);
                self.recording.link(files, from.request(), to.request());
            }
            Call::OpenHow(operand, address) => {
                let [flags, mode, resolve] = tracee.read_words(address)?;
                // Its other choices only make a lookup fail sooner.
                if resolve & libc::RESOLVE_IN_ROOT != 0 {
                    self.cannot_account("looked a path up in another root");
                }
                self.record(caller, &calls::open(operand, flags as i32, mode))?;
            }
            Call::ChangeOwner(operand, user, group) => {
                if !is_ours(Ids::User, user) || !is_ours(Ids::Group, group) {
                    self.cannot_account("gave a file to another owner");
                }
                self.access(caller, operand, Act::Alter)?;
            }
            Call::ChangeAttribute(operand, name) => {
                // Copying tools set a file's mode this way.
                if !tracee.read_text(name)?.starts_with(b"system.posix_acl_") {
                    self.cannot_account("set an extended attribute");
                }
                self.recording.ask(command, Question::OwnMode);
                self.access(caller, operand, Act::Alter)?;
            }
            Call::ReadAttribute(operand, name) => {
                // `ls -l` and copying tools ask every file for its access control list and its security label.
                let name = tracee.read_text(name)?;
                if !name.starts_with(b"system.") && !name.starts_with(b"security.") {
                    self.cannot_account("read an extended attribute");
                }
                self.access(caller, operand, Act::Probe)?;
            }
            Call::Clone(address) => {
                let [flags] = tracee.read_words(address)?;
                if flags as c_int & (NEW_NAMESPACES | libc::CLONE_NEWTIME) != 0 {
                    self.cannot_account(calls::CHANGED_NAMESPACES);
                }
            }
            // A process's own group is always there.
            Call::Signal(0, 0) => {}
            Call::Signal(target, signal) => self.signal(command, tracee.addressee(target), signal),
            Call::SetIds(which, ref ids) => {
                if !ids.iter().all(|&id| is_ours(which, id)) {
                    self.cannot_account(calls::CHANGED_USER);
                }
            }
            Call::SetUmask => self.has_changed_umask = true,
            Call::UseDescriptors(ref numbers) => {
                for &number in numbers {
                    self.use_descriptor(tracee, number)?;
                }
            }
            Call::SetAside(number) => {
                let is_idle =
                    caller.handling().is_shell && self.terms.inherited.set_aside(tracee, number);
                if !is_idle {
                    self.use_descriptor(tracee, number)?;
                }
            }
            // fakeroot has two queues and a semaphore, with keys in a row. Any other has to be looked up before it is used.
            Call::Queue(key) => match self.terms.fakeroot_key {
                Some(first) if key.is_none_or(|key| (0..3).contains(&key.wrapping_sub(first))) => {
                    self.recording.ask(command, Question::FakeOwners)
                }
                _ => self.cannot_account(calls::USED_QUEUE),
            },
            Call::Ptrace => self.cannot_account("traced another process"),
            Call::Listen => self.warn(Cause::OwnListener.reason()),
            Call::Unaccountable(what) => self.cannot_account(what),
            Call::Unknown(number) => self.cannot_account(format_args!(
                "made a system call that AutoCache does not know (number {number})"
            )),
            // These are the watcher's own business.
            Call::Handle(..)
            | Call::SignalDescriptor(..)
            | Call::AskIfWatched
            | Call::Message(_)
            | Call::Join(_) => {}
            Call::Harmless => {}
        }
        Ok(None)
    }

    fn access(&mut self, caller: &Caller, operand: Operand, mut act: Act) -> io::Result<()> {
        let name = caller.name(operand)?;
        let is_reading = matches!(act, Act::Stat | Act::Probe | Act::Read);
        if self.terms.ours.contains(&name) {
            return Ok(());
        }
        // `fstat` tells nothing that opening the file did not.
        if name.is_empty() && is_reading && operand.folder != libc::AT_FDCWD {
            return self.use_descriptor(caller.tracee, operand.folder);
        }
        if let Act::Overwrite {
            creates: Some(mode),
        } = &mut act
        {
            let own = self.has_changed_umask.then(|| caller.tracee.umask());
            *mode &= !own.flatten().unwrap_or(self.terms.umask);
        }
        let argument = self.locate(caller, operand, name);
        let file = self.recording.access(caller.files, argument.request(), act);
        let is_code =
            act == Act::Read && caller.handling().runs_text && argument.command != CommandId::HOST;
        if let Some((file, true)) = file.filter(|_| is_code) {
            let path = path_from_bytes(file.as_bytes());
            let is_small = |most| path.metadata().is_ok_and(|file| file.len() <= most as u64);
            let read = |most| is_small(most).then(|| read_regular(&path))?;
            self.recording.keep_code(argument.command, read);
        }
        self.has_changed_folder |= act == Act::Enter;
        Ok(())
    }

    fn use_descriptor(&mut self, tracee: Tracee, number: c_int) -> io::Result<()> {
        if self.terms.inherited.holds(tracee, number) {
            let file = fs::read_link(tracee.descriptor_link(number))?;
            self.recording
                .refuse(Cause::InheritedFile.about(file.display()));
        }
        Ok(())
    }

    fn use_socket(&mut self, caller: &Caller, call: SocketCall) -> io::Result<Option<c_int>> {
        self.use_descriptor(caller.tracee, call.descriptor)?;
        let command = self.command(caller);
        let outcome = sockets::record(&mut self.recording, caller, command, call)?;
        for (name, act) in outcome.files {
            let follow = if act == Act::Make {
                Follow::No
            } else {
                Follow::Yes
            };
            let file = self.locate(caller, Operand::in_current_folder(follow), name);
            self.recording.access(caller.files, file.request(), act);
        }
        Ok(outcome.error)
    }

    /// A hit could not send a signal to a process outside the step, or tell whether that process still runs.
    fn signal(&mut self, command: CommandId, process: u32, signal: c_int) {
        match (self.holds(process), signal) {
            (Some(false), 0) => self.recording.ask(command, Question::OtherProcess),
            (Some(false), _) => self.cannot_account("signalled a process that it did not start"),
            _ => {}
        }
    }

    /// Whether a process is one of the step's. `None` if there is no such process.
    pub(super) fn holds(&self, process: u32) -> Option<bool> {
        let mut parents = ancestors(process).peekable();
        parents.peek()?;
        Some(parents.any(|parent| parent == self.terms.process))
    }

    /// The process of the step whose folder in `/proc` a path names by its number.
    fn process_named(&self, path: &[u8]) -> Option<u32> {
        let mut names = path.strip_prefix(b"/proc/")?.split(|&byte| byte == b'/');
        let process = str::from_utf8(names.next()?).ok()?.parse().ok()?;
        self.holds(process)?.then_some(process)
    }

    fn read<'a>(&mut self, caller: &Caller<'a>, operand: Operand) -> io::Result<Argument<'a>> {
        Ok(self.locate(caller, operand, caller.name(operand)?))
    }

    /// Makes `name` relative to the folder that the step started in, or else to `/proc/self`.
    fn locate<'a>(
        &mut self,
        caller: &Caller<'a>,
        Operand { folder, follow, .. }: Operand,
        name: Vec<u8>,
    ) -> Argument<'a> {
        let follow = if name.is_empty() { Follow::Yes } else { follow };
        let path = match folder {
            _ if name.starts_with(b"/") => name,
            libc::AT_FDCWD if !self.has_changed_folder => name,
            libc::AT_FDCWD => Path::new("/proc/self/cwd").join(name).into_bytes(),
            _ => Path::new(format!("/proc/self/fd/{folder}"))
                .join(name)
                .into_bytes(),
        };
        Argument {
            process: self.process_named(&path).unwrap_or(caller.tracee.0),
            command: self.command(caller),
            logged: caller.logged.map(|(_, logged)| logged),
            path,
            follow,
        }
    }

    /// Records a program, and the interpreters and the loader that the kernel opens for it.
    fn run(&mut self, caller: &Caller, operand: Operand) -> io::Result<()> {
        let mut program = self.read(caller, operand)?;
        if self.terms.ours.contains(&program.path) {
            return Ok(());
        }
        for depth in 0..MOST_LOADERS {
            let file = self
                .recording
                .access(caller.files, program.request(), Act::Run);
            let Some((file, is_changed)) = file.map(|(file, it)| (file.clone(), it)) else {
                break;
            };
            let loader = match self.loaders.get(&file).filter(|_| !is_changed) {
                Some(loader) => loader.clone(),
                None => self.inspect(file, depth == 0)?,
            };
            match loader {
                Loader::Named(name) => {
                    program = self.locate(caller, Operand::in_current_folder(Follow::Yes), name);
                }
                Loader::None => break,
                Loader::Foreign => {
                    self.cannot_account("ran a program of another ABI");
                    break;
                }
            }
        }
        Ok(())
    }

    fn inspect(&mut self, file: Path, is_started: bool) -> io::Result<Loader> {
        let path = std::path::Path::new(OsStr::from_bytes(file.as_bytes()));
        // Under a seccomp filter the kernel ignores a program's set-user-ID and set-group-ID bits, and its capabilities.
        if is_started && gains_privileges(path) {
            self.warn(Cause::Privileged.about(&file));
        }
        // The kernel refuses a program that is cut short, too.
        let loader = loader(&File::open(path)?).unwrap_or(Loader::None);
        self.loaders.insert(file, loader.clone());
        Ok(loader)
    }
}

fn gains_privileges(program: &std::path::Path) -> bool {
    let has_capabilities = || {
        !geteuid().is_root()
            && rustix::fs::getxattr(program, "security.capability", &mut [0_u8; 0]).is_ok()
    };
    program.metadata().is_ok_and(|file| {
        file.mode() & libc::S_ISUID != 0 && !is_ours(Ids::User, file.uid())
            || file.mode() & libc::S_ISGID != 0 && !is_ours(Ids::Group, file.gid())
            || has_capabilities()
    })
}

/// Whether `id` is our own, or the value that leaves an id as it is.
fn is_ours(which: Ids, id: u32) -> bool {
    id == u32::MAX
        || id
            == match which {
                Ids::User => geteuid().as_raw(),
                Ids::Group => getegid().as_raw(),
            }
}
