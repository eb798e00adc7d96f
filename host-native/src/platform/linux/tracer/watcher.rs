//! Reads one call's arguments out of the step, and records them.

mod inner;

use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use autocache_core::base::{Cause, Files, Path, Reason};
use autocache_core::trace::{Act, CommandId, Follow, Question, Recording, Request};
use rustix::process::{getegid, geteuid};

use super::calls::{self, Call, Ids, Operand};
use super::inherited::Inherited;
use super::listener::Listener;
use super::loader::{Loader, loader};
use super::outer;
use super::processes::{Processes, Thread};
use super::signals::SignalGuard;
use super::sockets::{self, SocketCall};
use super::syscalls::NEW_NAMESPACES;
use super::tracee::Tracee;
use crate::platform::ancestors;
use crate::platform::child::Programs;

/// A script may name a script as its interpreter four times over, and the last names a loader.
const MOST_LOADERS: usize = 6;
const LONGEST_NOTICE: usize = 8192;

pub(crate) struct Recorded {
    pub recording: Recording,
    /// What the user should hear of at once, because the step may have run differently.
    pub warning: Option<Reason>,
}

pub(super) struct Watcher<'a> {
    files: &'a dyn Files,
    recording: Recording,
    inherited: Inherited,
    programs: Programs,
    processes: Processes,
    /// Only the outermost tracer has one.
    signals: Option<SignalGuard>,
    /// The thread that made the call which is being recorded. It is not looked up for a known tool.
    caller: Thread,
    /// The paths of our own program and library, which the step uses only because we are there.
    ours: Vec<Vec<u8>>,
    umask: u32,
    /// Until some process changes its current folder or its umask, none has to be asked for them.
    has_changed_folder: bool,
    has_changed_umask: bool,
    warning: Option<Reason>,
}

/// A path argument, read from the process.
struct Argument {
    path: Vec<u8>,
    follow: Follow,
    tracee: Tracee,
    /// The process that the path's `/proc/self` stands for.
    process: u32,
    command: CommandId,
}

impl Argument {
    fn request(&self) -> Request<'_> {
        Request {
            process: self.process,
            command: self.command,
            ..Request::known(&self.path, self.follow)
        }
    }
}

impl<'a> Watcher<'a> {
    pub(super) fn new(
        files: &'a dyn Files,
        recording: Recording,
        inherited: Inherited,
        programs: Programs,
        ours: Vec<Vec<u8>>,
    ) -> Self {
        Self {
            files,
            recording,
            inherited,
            programs,
            processes: Processes::new(),
            signals: (!outer::is_entered()).then(SignalGuard::default),
            caller: Thread::default(),
            ours,
            umask: umask_of(Tracee(std::process::id())).unwrap_or_default(),
            has_changed_folder: false,
            has_changed_umask: false,
            warning: None,
        }
    }

    pub(super) fn refuse(&mut self, reason: Reason) {
        self.recording.refuse(reason);
    }

    fn may_have_failed_a_call(&self) -> bool {
        self.signals
            .as_ref()
            .is_some_and(SignalGuard::may_have_failed_a_call)
    }

    pub(super) fn into_recorded(mut self) -> Recorded {
        if self.may_have_failed_a_call() {
            self.cannot_account(calls::INTERRUPTED);
        }
        Recorded {
            recording: self.recording,
            warning: self.warning,
        }
    }

    pub(super) fn answer(&mut self, listener: &Listener, notice: &libc::seccomp_notif) {
        self.signals
            .iter_mut()
            .for_each(|signals| signals.saw_call(notice.id));
        let (tracee, call) = (Tracee(notice.pid), calls::decode(&notice.data));
        self.meet(tracee);
        let watcher = self
            .caller
            .standing
            .watcher
            .filter(|_| !matches!(call, Call::Handle(..)));
        let recorded = match call {
            Call::Message(text) => self.hear(listener, notice.id, tracee, text),
            _ if self.is_inner_business(tracee, &call) => return listener.resume(notice.id),
            call => self
                .record(tracee, call)
                .map(|error| error.map(|error| -i64::from(error))),
        };
        match recorded {
            Ok(Some(result)) => return listener.reply(notice.id, result),
            Ok(None) => {}
            // The kernel will fail the call for the same reason, or its thread has gone.
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EFAULT | libc::ENAMETOOLONG | libc::ESRCH)
                ) => {}
            Err(_) => self.cannot_account("ran a program whose memory cannot be read"),
        }
        if !self.processes.nesting.pass_on(watcher, notice) {
            listener.resume(notice.id);
        }
    }

    fn cannot_account(&mut self, what: impl std::fmt::Display) {
        self.refuse(Cause::Untraceable.about(what));
    }

    /// Refuses a step that behaves differently because it is traced, and tells the user at once.
    fn warn(&mut self, reason: Reason) {
        self.warning.get_or_insert_with(|| reason.clone());
        self.refuse(reason);
    }

    /// Returns the error number with which to answer in the kernel's place, if the call is not to be carried out.
    fn record(&mut self, tracee: Tracee, call: Call) -> io::Result<Option<c_int>> {
        match call {
            Call::AskIfWatched => return Ok(Some(0)),
            Call::Notice((address, length)) => {
                let mut notice = vec![0; length.min(LONGEST_NOTICE)];
                tracee.read(address, &mut notice)?;
                self.recording.hear(self.caller.command, &notice);
            }
            Call::Ask(question) => self.recording.ask(self.caller.command, question),
            Call::Resolve(operand) => {
                let argument = self.read(tracee, operand)?;
                self.recording.resolve(self.files, argument.request());
            }
            Call::MakeRing if self.caller.handling.does_without_ring => {
                return Ok(Some(libc::ENOSYS));
            }
            Call::MakeRing => self.cannot_account("used io_uring"),
            Call::Socket(call) => return self.use_socket(tracee, call),
            Call::Access(operand, Act::Run) => {
                let recorded = self
                    .read(tracee, operand)
                    .and_then(|program| self.run(program));
                self.processes.expect_start(tracee, self.caller.command);
                recorded?;
            }
            Call::Access(operand, act) => self.access(tracee, operand, act)?,
            Call::Rename(from, to, how) => {
                let (from, to) = (self.read(tracee, from)?, self.read(tracee, to)?);
                self.recording
                    .rename(self.files, from.request(), to.request(), how);
            }
            // A restore makes do with two renames.
            Call::Swap if self.caller.standing.cache.is_some() => return Ok(Some(libc::EINVAL)),
            Call::Swap => self.cannot_account("exchanged two files"),
            Call::Link(from, to) => {
                let (from, to) = (self.read(tracee, from)?, self.read(tracee, to)?);
                self.recording
                    .link(self.files, from.request(), to.request());
            }
            Call::OpenHow(operand, address) => {
                let [flags, mode, resolve] = tracee.read_words(address)?;
                // Its other choices only make a lookup fail sooner.
                if resolve & libc::RESOLVE_IN_ROOT != 0 {
                    self.cannot_account("looked a path up in another root");
                }
                self.record(tracee, calls::open(operand, flags as i32, mode))?;
            }
            Call::ChangeOwner(operand, user, group) => {
                if !is_ours(Ids::User, user) || !is_ours(Ids::Group, group) {
                    self.cannot_account("gave a file to another owner");
                }
                self.access(tracee, operand, Act::Alter)?;
            }
            Call::ChangeAttribute(operand, name) => {
                // Copying tools set a file's mode this way.
                if !tracee.read_text(name)?.starts_with(b"system.posix_acl_") {
                    self.cannot_account("set an extended attribute");
                }
                self.access(tracee, operand, Act::Alter)?;
            }
            Call::ReadAttribute(operand, name) => {
                // `ls -l` and copying tools ask every file for its access control list and its security label.
                let name = tracee.read_text(name)?;
                if !name.starts_with(b"system.") && !name.starts_with(b"security.") {
                    self.cannot_account("read an extended attribute");
                }
                self.access(tracee, operand, Act::Probe)?;
            }
            Call::Clone(address) => {
                let [flags] = tracee.read_words(address)?;
                if flags as c_int & (NEW_NAMESPACES | libc::CLONE_NEWTIME) != 0 {
                    self.cannot_account(calls::CHANGED_NAMESPACES);
                }
            }
            Call::Handle(_, 0) | Call::Harmless | Call::Message(_) => {}
            Call::Handle(signal, address) => {
                let is_shell = || {
                    self.processes
                        .thread(tracee, &mut self.recording)
                        .0
                        .handling
                        .is_shell
                };
                if let Some(signals) = &mut self.signals {
                    signals.handle(tracee, is_shell, signal, address)?;
                }
            }
            Call::Signal(target, signal) => self.signal(tracee, target, signal),
            Call::SignalDescriptor(number, signal) => {
                let target = tracee.field(&format!("fdinfo/{number}"), "Pid");
                // The descriptor of a process that has ended shows -1.
                if let Some(target @ 1..) = target.and_then(|target| target.parse().ok()) {
                    self.signal(tracee, target, signal);
                }
            }
            Call::SetIds(which, ids) => {
                if !ids.into_iter().all(|id| is_ours(which, id)) {
                    self.cannot_account(calls::CHANGED_USER);
                }
            }
            Call::SetUmask => self.has_changed_umask = true,
            Call::UseDescriptors(numbers) => {
                for number in numbers {
                    self.use_descriptor(tracee, number)?;
                }
            }
            Call::Ptrace => {
                self.signals.iter_mut().for_each(SignalGuard::release);
                self.cannot_account("traced another process");
            }
            Call::Listen => self.warn(Cause::OwnListener.reason()),
            Call::Unaccountable(what) => self.cannot_account(what),
            Call::Unknown(number) => self.cannot_account(format_args!(
                "made a system call that AutoCache does not know (number {number})"
            )),
        }
        Ok(None)
    }

    fn access(&mut self, tracee: Tracee, operand: Operand, mut act: Act) -> io::Result<()> {
        let name = name(tracee, operand)?;
        let is_reading = matches!(act, Act::Stat | Act::Probe | Act::Read);
        if self.ours.contains(&name) {
            return Ok(());
        }
        // `fstat` tells nothing that opening the file did not.
        if name.is_empty() && is_reading && operand.folder != libc::AT_FDCWD {
            return self.use_descriptor(tracee, operand.folder);
        }
        if let Act::Overwrite {
            creates: Some(mode),
        } = &mut act
        {
            let own = self.has_changed_umask.then(|| umask_of(tracee));
            *mode &= !own.flatten().unwrap_or(self.umask);
        }
        let argument = self.locate(tracee, operand, name);
        self.recording.access(self.files, argument.request(), act);
        self.has_changed_folder |= act == Act::Enter;
        Ok(())
    }

    /// Finds out which program is making a call.
    fn meet(&mut self, tracee: Tracee) {
        if self.programs == Programs::Known {
            return;
        }
        let is_new;
        (self.caller, is_new) = self.processes.thread(tracee, &mut self.recording);
        // In `gzip <file` the shell opens the file, and gzip takes its time from the descriptor.
        if is_new
            && self.caller.handling.copies_times
            && fs::metadata(tracee.descriptor_link(0)).is_ok_and(|stdin| stdin.is_file())
        {
            let stdin = Request::known(b"/proc/self/fd/0", Follow::Yes);
            self.recording.access(
                self.files,
                Request {
                    process: tracee.0,
                    command: self.caller.command,
                    ..stdin
                },
                Act::Stat,
            );
        }
    }

    fn use_descriptor(&mut self, tracee: Tracee, number: c_int) -> io::Result<()> {
        if self.inherited.holds(tracee, number) {
            self.refuse(
                Cause::InheritedFile
                    .about(fs::read_link(tracee.descriptor_link(number))?.display()),
            );
        }
        Ok(())
    }

    fn use_socket(&mut self, tracee: Tracee, call: SocketCall) -> io::Result<Option<c_int>> {
        self.use_descriptor(tracee, call.descriptor)?;
        let outcome = sockets::record(&mut self.recording, tracee, self.caller, call)?;
        for (name, act) in outcome.files {
            let follow = if act == Act::Make {
                Follow::No
            } else {
                Follow::Yes
            };
            let file = self.locate(tracee, Operand::in_current_folder(follow), name);
            self.recording.access(self.files, file.request(), act);
        }
        Ok(outcome.error)
    }

    /// A hit could not send a signal to a process outside the step, or tell whether that process still runs.
    fn signal(&mut self, tracee: Tracee, target: libc::pid_t, signal: c_int) {
        // For a group, its leader counts. `timeout` leads a group of its own, and signals that.
        let process = match target {
            0 => tracee
                .field("status", "NSpgid")
                .and_then(|group| group.parse().ok())
                .unwrap_or(1),
            _ => target.unsigned_abs(),
        };
        let is_outside = is_in_step(process) == Some(false);
        if is_outside && signal == 0 {
            self.recording
                .ask(self.caller.command, Question::OtherProcess);
        } else if is_outside {
            self.cannot_account("signalled a process that it did not start");
        } else if let Some(signals) = &mut self.signals {
            signals.send(signal, (target > 0).then_some(Tracee(process)));
        }
    }

    fn read(&mut self, tracee: Tracee, operand: Operand) -> io::Result<Argument> {
        Ok(self.locate(tracee, operand, name(tracee, operand)?))
    }

    /// Makes `name` relative to the folder that the step started in, or else to `/proc/self`.
    fn locate(
        &mut self,
        tracee: Tracee,
        Operand { folder, follow, .. }: Operand,
        name: Vec<u8>,
    ) -> Argument {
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
            process: process_named(&path).unwrap_or(tracee.0),
            command: self.caller.command,
            path,
            follow,
            tracee,
        }
    }

    /// Records a program, and the interpreters and the loader that the kernel opens for it.
    fn run(&mut self, mut program: Argument) -> io::Result<()> {
        if self.ours.contains(&program.path) {
            return Ok(());
        }
        self.warn_of_lost_privileges(&program);
        for _ in 0..MOST_LOADERS {
            let Some(path) = self
                .recording
                .access(self.files, program.request(), Act::Run)
            else {
                break;
            };
            match loader(&File::open(OsStr::from_bytes(path.as_bytes()))?) {
                Ok(Loader::Named(name)) => {
                    program = self.locate(
                        program.tracee,
                        Operand::in_current_folder(Follow::Yes),
                        name,
                    );
                }
                // The kernel refuses a program that is cut short, too.
                Ok(Loader::None) | Err(_) => break,
                Ok(Loader::Foreign) => {
                    self.cannot_account("ran a program of another ABI");
                    break;
                }
            }
        }
        Ok(())
    }

    /// Under a seccomp filter the kernel ignores a program's set-user-ID and set-group-ID bits, and its capabilities.
    fn warn_of_lost_privileges(&mut self, Argument { path, tracee, .. }: &Argument) {
        let path = std::path::Path::new(OsStr::from_bytes(path));
        let theirs = path
            .strip_prefix("/proc/self")
            .map(|rest| std::path::Path::new(&format!("/proc/{}", tracee.0)).join(rest));
        let path = theirs.as_deref().unwrap_or(path);
        let gains = path.metadata().is_ok_and(|file| {
            let has_capabilities = || {
                !geteuid().is_root()
                    && rustix::fs::getxattr(path, "security.capability", &mut [0_u8; 0]).is_ok()
            };
            file.is_file()
                && (file.mode() & libc::S_ISUID != 0 && !is_ours(Ids::User, file.uid())
                    || file.mode() & libc::S_ISGID != 0 && !is_ours(Ids::Group, file.gid())
                    || has_capabilities())
        });
        if gains {
            self.warn(
                Cause::Privileged.about(path.canonicalize().as_deref().unwrap_or(path).display()),
            );
        }
    }
}

/// The text of a path argument. It is empty for a call on the descriptor itself.
fn name(tracee: Tracee, operand: Operand) -> io::Result<Vec<u8>> {
    match operand.address {
        0 => Ok(Vec::new()),
        address => tracee.read_text(address),
    }
}

/// `None` if there is no such process.
fn is_in_step(process: u32) -> Option<bool> {
    let mut parents = ancestors(process).peekable();
    parents.peek()?;
    Some(parents.any(|parent| parent == std::process::id()))
}

/// The process of the step whose folder in `/proc` a path names by its number.
fn process_named(path: &[u8]) -> Option<u32> {
    let number = path
        .strip_prefix(b"/proc/")?
        .split(|&byte| byte == b'/')
        .next()?;
    let process = str::from_utf8(number).ok()?.parse().ok()?;
    is_in_step(process)?.then_some(process)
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

fn umask_of(tracee: Tracee) -> Option<u32> {
    u32::from_str_radix(&tracee.field("status", "Umask")?, 8).ok()
}
