//! Takes each call, from the filter or from the log, to the steps that its process is in.

mod inner;

use std::ffi::c_int;
use std::{fs, io};

use autocache_core::base::{Files, Reason};
use autocache_core::trace::Act;

use super::caller::Caller;
use super::calls::{self, Call};
use super::listener::Listener;
use super::log::{Entry, Log};
use super::processes::{Processes, Thread};
use super::signals::SignalGuard;
use super::step::{Recorded, Step};
use super::steps::Steps;
use super::tracee::Tracee;
use crate::clock;
use crate::platform::child::{OnInput, Programs};
use crate::platform::shared::IDENTIFY;

pub(super) struct Watcher<'a> {
    files: &'a dyn Files,
    steps: Steps,
    processes: Processes,
    signals: SignalGuard,
    /// It is made when the first process asks for it.
    log: Option<Log>,
    /// The devices whose stat data can be trusted.
    devices: Vec<u64>,
    on_input: OnInput,
    /// How many of the outermost step's paths those two have heard of.
    paths_seen: usize,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(files: &'a dyn Files, step: Step, on_input: OnInput) -> Self {
        Self {
            files,
            steps: Steps::new(step),
            processes: Processes::new(),
            signals: SignalGuard::default(),
            log: None,
            devices: Vec::new(),
            on_input,
            paths_seen: 0,
        }
    }

    pub(super) fn refuse(&mut self, reason: Reason) {
        self.steps.outermost.recording.refuse(reason);
    }

    pub(super) fn into_recorded(mut self) -> Recorded {
        self.read_log();
        if self.signals.may_have_failed_a_call() {
            self.steps.outermost.cannot_account(calls::INTERRUPTED);
        }
        self.steps.outermost.into_recorded()
    }

    pub(super) fn answer(&mut self, listener: &Listener, notice: &libc::seccomp_notif) {
        self.signals.saw_call(notice.id);
        // The calls in the log came first, and this one may change what they found.
        self.read_log();
        let (tracee, call) = (Tracee(notice.pid), calls::decode(&notice.data));
        let thread = self.meet(tracee);
        let result = match call {
            Call::Message(text) => self.hear(listener, notice.id, (tracee, thread), text),
            _ if self.is_inner_business(tracee, thread, &call) => Ok(None),
            Call::AskIfWatched => Ok(Some(0)),
            // In another namespace, its ids would mean other threads.
            Call::Join(id) => Ok(self.invite(thread).filter(|_| id == tracee.0).or(Some(0))),
            call => (self.record(tracee, thread, call)).map(|it| it.map(|error| -i64::from(error))),
        };
        if result.as_ref().is_err_and(|error| !is_harmless(error)) {
            self.steps.for_each(thread.standing.step, |step| {
                step.cannot_account("ran a program whose memory cannot be read")
            });
        }
        self.pass_on_files();
        match result {
            Ok(Some(result)) => listener.reply(notice.id, result),
            _ => listener.resume(notice.id),
        }
    }

    /// Returns the error number with which to answer in the kernel's place, if the call is not to be carried out.
    fn record(&mut self, tracee: Tracee, thread: Thread, call: Call) -> io::Result<Option<c_int>> {
        let call = self.guard_signals(tracee, call)?;
        if matches!(call, Call::Access(_, Act::Run)) {
            self.processes.expect_start(tracee, thread);
        }
        let caller = self.processes.caller(self.files, tracee, thread);
        let record = |step: &mut Step| step.record(&caller, &call).transpose();
        self.steps
            .find_map(thread.standing.step, record)
            .transpose()
    }

    /// Shows the guard a call that may lead to an interruption, and returns the call that is left to record.
    fn guard_signals(&mut self, tracee: Tracee, call: Call) -> io::Result<Call> {
        match call {
            Call::Handle(signal, address) if address != 0 => {
                let is_shell = || self.processes.is_shell(tracee);
                self.signals.handle(tracee, is_shell, signal, address)?;
            }
            Call::SignalDescriptor(number, signal) => {
                let target = tracee.field(&format!("fdinfo/{number}"), "Pid");
                // The descriptor of a process that has ended shows -1.
                if let Some(target @ 1..) = target.and_then(|target| target.parse().ok()) {
                    return self.guard_signals(tracee, Call::Signal(target, signal));
                }
            }
            Call::Signal(target, signal) => {
                let process = tracee.addressee(target);
                if self.steps.outermost.holds(process) != Some(false) {
                    self.signals
                        .send(signal, (target > 0).then_some(Tracee(process)));
                }
            }
            Call::Ptrace => self.signals.release(),
            _ => {}
        }
        Ok(call)
    }

    /// Finds out which program is making a call, and in which step. A known tool's threads are all alike.
    fn meet(&mut self, tracee: Tracee) -> Thread {
        if self.steps.outermost.terms.programs == Programs::Known {
            return Thread::default();
        }
        if let Some(thread) = self.processes.known(tracee) {
            return thread;
        }
        let (thread, start) = self.processes.look_into(tracee);
        let caller = self.processes.caller(self.files, tracee, thread);
        let takes_time_from_stdin = caller.handling().copies_times
            && fs::metadata(tracee.descriptor_link(0)).is_ok_and(|stdin| stdin.is_file());
        self.steps.for_each(thread.standing.step, |step| {
            if let Some(start) = &start {
                step.start(&caller, start, self.processes.program_of(start.by));
            }
            if takes_time_from_stdin {
                step.stat_stdin(&caller);
            }
        });
        thread
    }

    /// The answer to a process that asks for the log.
    fn invite(&mut self, thread: Thread) -> Option<i64> {
        // A test compares the records that are made with the log and without it.
        let is_off = cfg!(debug_assertions) && std::env::var_os("AUTO_CACHE_TEST_NO_LOG").is_some();
        if self.log.is_none() && !is_off {
            self.log = Log::new().ok();
        }
        self.log.as_ref()?.invitation(self.processes.number(thread))
    }

    /// Tells the log and `on_input` of the files that the step has come to since the last time.
    fn pass_on_files(&mut self) {
        let recording = &self.steps.outermost.recording;
        for (path, stat, is_input) in recording.files_from(self.paths_seen) {
            self.devices.extend(
                stat.device
                    .filter(|it| stat.is_reliable && !self.devices.contains(it)),
            );
            if is_input {
                (self.on_input)(path, stat);
            }
        }
        self.paths_seen = recording.path_count();
        if let Some(log) = &self.log {
            log.allow(&self.devices, clock::now());
        }
    }

    fn read_log(&mut self) {
        let Some(mut log) = self.log.take() else {
            return;
        };
        log.drain(|entry| {
            if self.record_logged(entry).is_none() {
                // It may have been any step's.
                self.steps
                    .refuse_all("wrote over the memory in which its calls are logged");
            }
        });
        self.log = Some(log);
    }

    /// `None` if the library cannot have written the entry.
    fn record_logged(&mut self, entry: &Entry) -> Option<()> {
        let thread = self.processes.numbered(entry.caller as usize)?;
        if entry.number == IDENTIFY {
            self.processes
                .identify(Tracee(entry.arguments[0] as u32), thread);
            return Some(());
        }
        let call = Some(calls::decode(&entry.as_system_call())).filter(Call::only_reads)?;
        let caller = Caller {
            logged: Some(entry.contents()?),
            ..self.processes.caller(self.files, Tracee(0), thread)
        };
        let fails = |step: &mut Step| step.record(&caller, &call).err();
        self.steps
            .find_map(thread.standing.step, fails)
            .is_none()
            .then_some(())
    }
}

/// Whether the kernel will fail the call for the same reason, or its thread has gone.
fn is_harmless(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EFAULT | libc::ENAMETOOLONG | libc::ESRCH)
    )
}
