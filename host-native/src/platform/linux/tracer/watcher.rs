//! Reads one call's arguments out of the step and tells the ledger.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use autocache_core::base::{Cause, Files, Path, Reason};
use autocache_core::trace::{AccessLog, Act, Follow, Request};
use rustix::process::{getegid, geteuid};

use super::Trace;
use super::calls::{self, Call, Operand};
use super::inherited::Inherited;
use super::listener::Listener;
use super::loader::{Loader, loader};
use super::tracee::Tracee;

/// A script may name a script as its interpreter four times over, and the last names a loader.
const MOST_LOADERS: usize = 6;

pub(super) struct Watcher<'a> {
    files: &'a dyn Files,
    log: AccessLog,
    inherited: Inherited,
    /// Until some process changes its folder, none need be asked for it.
    has_moved: bool,
    warning: Option<Reason>,
}

/// An operand, read.
struct Spelled {
    path: Vec<u8>,
    follow: Follow,
    tracee: Tracee,
}

impl Spelled {
    fn request(&self) -> Request<'_> {
        Request {
            path: &self.path,
            follow: self.follow,
            process: self.tracee.0,
        }
    }
}

impl<'a> Watcher<'a> {
    pub(super) fn new(files: &'a dyn Files, log: AccessLog, inherited: Inherited) -> Self {
        Self {
            files,
            log,
            inherited,
            has_moved: false,
            warning: None,
        }
    }

    pub(super) fn refuse(&mut self, reason: Reason) {
        self.log.refuse(reason);
    }

    pub(super) fn into_trace(self) -> Trace {
        Trace {
            log: self.log,
            warning: self.warning,
        }
    }

    pub(super) fn answer(&mut self, listener: &Listener, notice: &libc::seccomp_notif) {
        let call = calls::decode(&notice.data);
        if matches!(call, Call::AskIfWatched) {
            return listener.succeed(notice.id);
        }
        if let Err(error) = self.note(Tracee(notice.pid), call)
            // The kernel will fail the call for the same reason, or its thread has gone.
            && !matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ENAMETOOLONG | libc::ESRCH))
        {
            self.cannot_account("ran a program that cannot be looked into");
        }
        listener.resume(notice.id);
    }

    fn cannot_account(&mut self, what: &str) {
        self.refuse(Cause::Untraceable.about(what));
    }

    fn note(&mut self, tracee: Tracee, call: Call) -> io::Result<()> {
        match call {
            Call::Access(operand, Act::Run) => self.run(self.spell(tracee, operand)?)?,
            Call::Access(operand, act) => {
                // `fstat` tells nothing that opening the file did not.
                if let Some(spelled) = self.spell_if(
                    tracee,
                    operand,
                    !matches!(act, Act::Stat | Act::Probe | Act::Read),
                )? {
                    self.log.access(self.files, spelled.request(), act);
                }
                self.has_moved |= act == Act::Enter;
            }
            Call::Rename(from, to, how) => {
                let (from, to) = (self.spell(tracee, from)?, self.spell(tracee, to)?);
                self.log
                    .rename(self.files, from.request(), to.request(), how);
            }
            Call::Link(from, to) => {
                let (from, to) = (self.spell(tracee, from)?, self.spell(tracee, to)?);
                self.log.link(self.files, from.request(), to.request());
            }
            Call::OpenHow(operand, address) => {
                let mut how = [[0; 8]; 3];
                tracee.read(address, how.as_flattened_mut())?;
                let [flags, mode, resolve] = how.map(u64::from_ne_bytes);
                // Its other choices only make a look-up fail sooner.
                if resolve & libc::RESOLVE_IN_ROOT != 0 {
                    self.cannot_account("looked a path up in another root");
                }
                self.note(tracee, calls::open(operand, flags as i32, mode))?;
            }
            Call::ChangeOwner(operand, user, group) => {
                if ![u32::MAX, geteuid().as_raw()].contains(&user)
                    || ![u32::MAX, getegid().as_raw()].contains(&group)
                {
                    self.cannot_account("gave a file to another owner");
                }
                self.note(tracee, Call::Access(operand, Act::Alter))?;
            }
            Call::ChangeAttribute(operand, name) => {
                // Copying tools set a file's mode this way.
                if !tracee.read_text(name)?.starts_with(b"system.posix_acl_") {
                    self.cannot_account("set an extended attribute");
                }
                self.note(tracee, Call::Access(operand, Act::Alter))?;
            }
            Call::Connect(address, length) => {
                // glibc tries a name service's socket that is seldom there. A socket that is there is refused as special.
                let mut socket = [0; size_of::<libc::sockaddr_un>()];
                tracee.read(
                    address,
                    &mut socket[..length.min(size_of::<libc::sockaddr_un>())],
                )?;
                let (family, name) = socket.split_at(2);
                let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
                if family != (libc::AF_UNIX as u16).to_ne_bytes() || !name.starts_with(b"/") {
                    self.cannot_account("connected to a socket");
                }
                self.log.access(
                    self.files,
                    Request {
                        process: tracee.0,
                        ..Request::known(name, Follow::Yes)
                    },
                    Act::Probe,
                );
            }
            Call::HandleChildren(0) | Call::Harmless | Call::AskIfWatched => {}
            Call::HandleChildren(address) => tracee.restart_calls_after_signal(address)?,
            Call::UseDescriptor(number) if self.inherited.holds(tracee, number) => {
                self.refuse(
                    Cause::InheritedFile
                        .about(fs::read_link(tracee.descriptor_link(number))?.display()),
                );
            }
            Call::UseDescriptor(_) => {}
            Call::Unaccountable(what) => self.cannot_account(what),
        }
        Ok(())
    }

    fn spell(&self, tracee: Tracee, operand: Operand) -> io::Result<Spelled> {
        let name = self.name(tracee, operand)?;
        Ok(self.anchor(tracee, operand, name))
    }

    /// `None` for a call on the descriptor itself, unless `wants_descriptor`.
    fn spell_if(
        &self,
        tracee: Tracee,
        operand: Operand,
        wants_descriptor: bool,
    ) -> io::Result<Option<Spelled>> {
        let name = self.name(tracee, operand)?;
        Ok((wants_descriptor || !name.is_empty()).then(|| self.anchor(tracee, operand, name)))
    }

    fn name(&self, tracee: Tracee, operand: Operand) -> io::Result<Vec<u8>> {
        match operand.address {
            0 => Ok(Vec::new()),
            address => tracee.read_text(address),
        }
    }

    fn anchor(
        &self,
        tracee: Tracee,
        Operand { folder, follow, .. }: Operand,
        name: Vec<u8>,
    ) -> Spelled {
        let follow = if name.is_empty() { Follow::Yes } else { follow };
        let path = match folder {
            _ if name.starts_with(b"/") => name,
            libc::AT_FDCWD if !self.has_moved => name,
            libc::AT_FDCWD => Path::new("/proc/self/cwd").join(name).into_bytes(),
            _ => Path::new(format!("/proc/self/fd/{folder}"))
                .join(name)
                .into_bytes(),
        };
        Spelled {
            path,
            follow,
            tracee,
        }
    }

    /// Notes a program, and the interpreters and loader that the kernel opens for it.
    fn run(&mut self, mut program: Spelled) -> io::Result<()> {
        self.warn_of_lost_privileges(&program.path);
        for _ in 0..MOST_LOADERS {
            let Some(path) = self.log.access(self.files, program.request(), Act::Run) else {
                break;
            };
            match loader(&File::open(OsStr::from_bytes(path.as_bytes()))?) {
                Ok(Loader::Named(name)) => {
                    program = self.anchor(
                        program.tracee,
                        Operand {
                            folder: libc::AT_FDCWD,
                            address: 0,
                            follow: Follow::Yes,
                        },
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

    /// Under a seccomp filter the kernel ignores the set-user-ID and set-group-ID bits.
    fn warn_of_lost_privileges(&mut self, program: &[u8]) {
        let program = OsStr::from_bytes(program);
        let gains = fs::metadata(program).is_ok_and(|file| {
            file.is_file()
                && ((file.mode() & libc::S_ISUID != 0 && file.uid() != geteuid().as_raw())
                    || (file.mode() & libc::S_ISGID != 0 && file.gid() != getegid().as_raw()))
        });
        if gains {
            let reason = Cause::Privileged.about(program.display());
            self.warning.get_or_insert_with(|| reason.clone());
            self.refuse(reason);
        }
    }
}
