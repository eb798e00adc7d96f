//! `autocache-remote`: all of AutoCache's network code. The command and the library start it when they need a remote.

mod batch;
mod client;
mod deadline;
mod fetch;
mod keys;
mod objects;
mod parallel;
mod records;
mod s3;
mod upload;

use std::io::{self, BufRead};
use std::process::ExitCode;

use autocache::internal::{
    Job, RemoteState, Reply, Store, Task, native_path, receive, send, survive_file_limit,
};

use client::Client;
use deadline::Deadline;
use objects::Session;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Why the remote cannot be used, for the user. It never holds a credential.
#[derive(Debug, Clone)]
struct Fault(String);

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

type Result<T, E = Fault> = std::result::Result<T, E>;

fn reply(reply: &Reply) {
    // Writing fails only if the requester has exited, and then nobody needs the reply.
    let _ = send(&mut io::stdout().lock(), reply);
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match &arguments[..] {
        [serve, version] if serve == "--serve" && version == VERSION => {
            serve_one(&mut io::stdin().lock())
        }
        [serve, _] if serve == "--serve" => Err(Fault(format!(
            "autocache-remote {VERSION} is from another release; install the two together"
        ))),
        [version] if version == "--version" => {
            println!("autocache-remote {VERSION}");
            Ok(())
        }
        _ => {
            eprintln!(
                "autocache starts this program when it needs a remote; see `autocache push --help`"
            );
            return ExitCode::from(2);
        }
    };
    if let Err(Fault(why)) = result {
        reply(&Reply::Failed(why));
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn serve_one(requests: &mut impl BufRead) -> Result<()> {
    survive_file_limit();
    let job: Job = receive(requests)?;
    let (folder, options, remote, task) = match &job {
        Job::OnStore {
            folder,
            options,
            remote,
            task,
        } => (folder, options, remote, &**task),
        Job::MakeKey(file) => {
            return keys::make(&native_path(file)).map(|key| reply(&Reply::PublicKey(key)));
        }
    };
    #[cfg(unix)]
    if matches!(task, Task::Upload) {
        upload::move_to_background();
    }
    let store = Store::open(&native_path(folder), *options)?;
    let state = RemoteState::new(&store, remote);
    let session = |deadline| {
        let client = Client::new(remote)?;
        Ok(Session {
            state: state.clone(),
            client,
            deadline,
            sets: Default::default(),
        })
    };
    let last = match task {
        Task::Fetch {
            key,
            requester,
            spent,
        } => {
            let deadline = Deadline::watch(remote.timeout, *spent, store.blobs().clone())?;
            return session(Some(deadline))?.fetch(*key, requester, requests);
        }
        Task::Upload => return upload::in_background(&state, session(None)),
        Task::Push { project } => session(None)?.push(project)?,
        Task::Pull(requester) => session(None)?.pull(requester)?,
    };
    state.resume();
    reply(&last);
    Ok(())
}
