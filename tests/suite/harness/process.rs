//! A running command, and what it left when it ended.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::{Input, Streams, terminal, wait_until};

const WAITING: &str = "autocache: waiting for ";

/// Dropping it before it has been waited for kills its process group.
pub struct Process {
    label: String,
    child: Child,
    waited: bool,
    stdout: Capture,
    stderr: Option<Capture>,
    /// The far end of an idle pipe or a terminal on standard input.
    keyboard: Option<File>,
}

impl Process {
    pub(super) fn start(
        mut command: Command,
        input: &Input,
        streams: Streams,
        label: String,
    ) -> Process {
        let (keyboard, stdin) = open_input(input);
        let (stdout, stdout_end) = match streams {
            Streams::Terminal => terminal::open(),
            _ => pipe(),
        };
        let (stderr, stderr_end) = match streams {
            Streams::TwoPipes => Some(pipe()),
            Streams::StderrOnTerminal => Some(terminal::open()),
            Streams::OnePipe | Streams::Terminal => None,
        }
        .unzip();
        let stderr_end = stderr_end.unwrap_or_else(|| stdout_end.try_clone().unwrap());
        command.stdin(stdin).stdout(stdout_end).stderr(stderr_end);
        Process {
            child: command.spawn().expect(&label),
            label,
            waited: false,
            stdout: Capture::start(stdout),
            stderr: stderr.map(Capture::start),
            keyboard,
        }
    }

    /// Signals this process alone, as `kill` does.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Signals the process and its children, as a terminal does.
    pub fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends text to a standard input that is an idle pipe or a terminal.
    pub fn type_in(&self, text: &str) {
        let mut keyboard = self.keyboard.as_ref().expect("an open standard input");
        keyboard.write_all(text.as_bytes()).unwrap();
    }

    /// Waits until stdout holds `text`.
    #[track_caller]
    pub fn await_output(&self, text: &str) {
        wait_until(&format!("{text:?} from {}", self.label), || {
            String::from_utf8_lossy(&self.stdout.bytes()).contains(text)
        });
    }

    #[track_caller]
    pub fn await_announced_wait(&self) {
        wait_until(&format!("{} to say that it waits", self.label), || {
            String::from_utf8_lossy(&self.stderr.as_ref().unwrap().bytes()).contains(WAITING)
        });
    }

    /// Waits until the process holds a file in `folder` open.
    #[track_caller]
    pub fn await_open_file_in(&self, folder: &Path) {
        let descriptors = format!("/proc/{}/fd", self.child.id());
        wait_until(&format!("{} to open {folder:?}", self.label), || {
            let entries = fs::read_dir(&descriptors).unwrap().flatten();
            let mut files = entries.filter_map(|entry| entry.path().read_link().ok());
            files.any(|file| file.starts_with(folder) && file != folder)
        });
    }

    /// Waits until the process has ended and its streams are closed.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        wait_until(&format!("the end of {}", self.label), || {
            let mut captures = self.stderr.iter().chain([&self.stdout]);
            captures.all(|capture| capture.reader.is_finished())
                && self.child.try_wait().unwrap().is_some()
        });
        self.waited = true;
        let stderr = self.stderr.as_ref().map(Capture::bytes).unwrap_or_default();
        let lines = stderr.split_inclusive(|&byte| byte == b'\n');
        let (waits, stderr): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with(WAITING.as_bytes()));
        Finished {
            label: self.label.clone(),
            status: self.child.wait().unwrap(),
            stdout: self.stdout.bytes(),
            stderr: stderr.concat(),
            waits: String::from_utf8_lossy(&waits.concat()).into(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.waited {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

/// The end to read and the end to write.
fn pipe() -> (File, File) {
    let (reader, writer) = io::pipe().unwrap();
    (OwnedFd::from(reader).into(), OwnedFd::from(writer).into())
}

fn open_input(input: &Input) -> (Option<File>, Stdio) {
    match input {
        Input::Null => (None, Stdio::null()),
        Input::File(path) => (None, File::open(path).unwrap().into()),
        Input::Pipe(bytes) => {
            let (reader, mut writer) = pipe();
            writer.write_all(bytes).unwrap();
            drop(writer);
            // Another test's fork holds a copy of the writer until it calls exec.
            wait_until("the writer of a pipe to close", || has_no_writer(&reader));
            (None, reader.into())
        }
        Input::IdlePipe => {
            let (reader, writer) = pipe();
            (Some(writer), reader.into())
        }
        Input::Terminal => {
            let (keyboard, terminal) = terminal::open();
            (Some(keyboard), terminal.into())
        }
    }
}

fn has_no_writer(reader: &File) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let mut watched = [PollFd::new(reader, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).unwrap();
    watched[0].revents().contains(PollFlags::HUP)
}

/// A stream that a thread reads to its end.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut stream: File) -> Capture {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            // A pseudo-terminal ends with an error, a pipe with zero.
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                sink.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Capture { bytes, reader }
    }

    fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().unwrap().clone()
    }
}

pub struct Finished {
    label: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The lines that announce a long wait. They are kept apart from stderr, since a busy machine can make any wait long.
    pub waits: String,
}

impl Finished {
    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Finished {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    /// The lines of stderr that are AutoCache's warnings.
    pub fn warnings(&self) -> Vec<String> {
        let stderr = self.err();
        let lines = stderr.lines().map(String::from);
        lines
            .filter(|line| line.starts_with("autocache: warning: "))
            .collect()
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}\n{}", self.label, self.status)?;
        write!(
            f,
            "stdout: {:.2000}\nstderr: {:.2000}",
            self.out(),
            self.err()
        )
    }
}
