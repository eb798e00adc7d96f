//! Starts a step and supervises it until it exits. A step always writes to pipes here, even under a console.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use autocache_core::base::{Cause, Reason};
use autocache_core::record::{Ending, Exit, Sink, Stdin, Stream, Streams};
use windows_sys::Win32::Foundation::{CompareObjectHandles, STATUS_CONTROL_C_EXIT};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

use crate::platform::child::{Input, feed};

pub(crate) const BROKEN_PIPE: Exit = Exit::Code(1);
pub(crate) fn dies_of_broken_pipe() -> bool {
    true
}

pub(crate) const DEFAULT_PATH: &str = "";
/// How long output may pause after the step has ended, before a process that it left behind is taken to hold the pipe.
const GRACE: Duration = Duration::from_millis(100);

pub fn umask() -> u32 {
    0o022
}

/// Windows has no `ulimit -f`.
pub fn survive_file_limit() {}

/// The program that the system would run for `path`, which may lack its extension.
pub(crate) fn as_program(path: PathBuf) -> Option<PathBuf> {
    let extended =
        ["com", "exe", "bat", "cmd"].map(|extension| path.with_added_extension(extension));
    path.extension()
        .is_some()
        .then_some(path)
        .into_iter()
        .chain(extended)
        .find(|path| path.is_file())
}

pub(crate) fn may_write_in(folder: &Path) -> bool {
    folder.is_dir()
}

/// A program's name is its path here.
pub(crate) fn command(program: &Path, _name: &OsStr) -> Command {
    Command::new(program)
}

/// Waits for `command`, since a process cannot be replaced here.
pub fn become_command(mut command: Command) -> io::Result<Exit> {
    let _signals = Signals::catch();
    Ok(Exit::Code(command.status()?.code().unwrap_or(1)))
}

pub(crate) use become_command as run_in_our_place;

pub(crate) fn die_by(_signal: i32) -> ! {
    std::process::exit(STATUS_CONTROL_C_EXIT)
}

static CAUGHT: AtomicBool = AtomicBool::new(false);

extern "system" fn on_control(_event: u32) -> i32 {
    CAUGHT.store(true, SeqCst);
    1
}

/// Catches Ctrl-C until it is dropped. The console sends it to the step as well.
pub(crate) struct Signals;

impl Signals {
    pub(crate) fn catch() -> Self {
        CAUGHT.store(false, SeqCst);
        // SAFETY: the handler only sets an atomic.
        unsafe { SetConsoleCtrlHandler(Some(on_control), 1) };
        Self
    }

    pub(crate) fn caught(&self) -> Option<i32> {
        CAUGHT.load(SeqCst).then_some(2)
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // SAFETY: this removes the handler that `catch` added.
        unsafe { SetConsoleCtrlHandler(Some(on_control), 0) };
    }
}

pub fn streams() -> Streams {
    // SAFETY: the call only compares two handles, and accepts invalid ones.
    let merged =
        unsafe { CompareObjectHandles(io::stdout().as_raw_handle(), io::stderr().as_raw_handle()) }
            != 0;
    if merged {
        Streams::Merged(Sink::Pipe)
    } else {
        Streams::PIPES
    }
}

fn as_file(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// Writes the bytes as they are. The standard library's streams would refuse any that are not UTF-8 on a console.
pub fn write_stream(stream: Stream, bytes: &[u8]) -> io::Result<()> {
    if stream == Stream::Stdout {
        as_file(io::stdout())
    } else {
        as_file(io::stderr())
    }?
    .write_all(bytes)
}

/// The offset of standard input, if it is a file.
fn stdin_offset() -> Option<u64> {
    // SAFETY: the call accepts any handle.
    let is_file = unsafe { GetFileType(io::stdin().as_raw_handle()) } == FILE_TYPE_DISK;
    is_file.then(|| as_file(io::stdin()).ok()?.stream_position().ok())?
}

pub fn stdin_state(_patience: Duration) -> Stdin {
    let (handle, none, mut waiting) = (io::stdin().as_raw_handle(), std::ptr::null_mut(), 0);
    // SAFETY: both calls accept any handle, and the only pointer that is not null is to `waiting`.
    match unsafe {
        (
            GetFileType(handle),
            PeekNamedPipe(handle, none, 0, none.cast(), &mut waiting, none.cast()),
        )
    } {
        _ if io::stdin().is_terminal() => Stdin::Empty,
        (FILE_TYPE_DISK, _)
            if as_file(io::stdin())
                .and_then(|file| file.metadata())
                .is_ok_and(|file| file.len() == 0) =>
        {
            Stdin::Empty
        }
        (FILE_TYPE_DISK, _) => Stdin::Unread,
        // The null device, or a pipe whose writers have gone.
        (FILE_TYPE_CHAR, _) | (_, 0) => Stdin::Empty,
        _ if waiting == 0 => Stdin::Idle,
        _ => Stdin::Unread,
    }
}

/// The state of standard input that a run's result is valid for, given its state and offset before the run.
fn stdin_verdict((state, offset): (Stdin, Option<u64>)) -> Result<Stdin, Reason> {
    match offset {
        Some(_) if stdin_offset() != offset => Err(Cause::StdinConsumed.reason()),
        _ if state != Stdin::Empty => Err(Cause::StdinUnwatched.reason()),
        _ => Ok(state),
    }
}

/// A pipe for the step to write to, whose pieces a thread sends on.
fn channel(stream: Stream, pieces: SyncSender<(Stream, Vec<u8>)>) -> io::Result<io::PipeWriter> {
    let (mut reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = reader.read(&mut buffer)
            && pieces.send((stream, buffer[..length].to_vec())).is_ok()
        {}
    })?;
    Ok(writer)
}

/// Runs `command`, passing its output on and to `capture`. An error means that it never started.
pub(crate) fn supervise(
    mut command: Command,
    streams: Streams,
    input: Input,
    capture: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<Ending> {
    let (sender, pieces) = mpsc::sync_channel(16);
    let stdout = channel(Stream::Stdout, sender.clone())?;
    let stderr = if matches!(streams, Streams::Merged(_)) {
        stdout.try_clone()?
    } else {
        channel(Stream::Stderr, sender.clone())?
    };
    command.stdout(stdout).stderr(stderr);
    let before = match input {
        Input::Watched => Some((stdin_state(Duration::ZERO), stdin_offset())),
        Input::Ignored => None,
        Input::Fed(bytes) => feed(&mut command, bytes).map(|()| None)?,
    };
    let signals = Signals::catch();
    let mut step = command.spawn()?;
    drop((command, sender));
    let (mut lost, mut has_ended, mut outlived) = (None, false, false);
    while lost.is_none() && !outlived {
        match pieces.recv_timeout(GRACE) {
            Ok((stream, piece)) => {
                lost = write_stream(stream, &piece).err();
                capture(stream, &piece);
            }
            Err(RecvTimeoutError::Timeout) => {
                (outlived, has_ended) = (has_ended, matches!(step.try_wait(), Ok(Some(_))))
            }
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    drop(pieces);
    let exit = Exit::Code(
        step.wait()
            .ok()
            .and_then(|status| status.code())
            .unwrap_or(1),
    );
    Ok(Ending {
        exit,
        was_interrupted: signals.caught().is_some(),
        has_orphans: outlived,
        lost_output: lost,
        stdin: before.map_or(Ok(Stdin::Unread), stdin_verdict),
    })
}
