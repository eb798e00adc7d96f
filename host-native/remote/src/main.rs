//! `autocache-remote`: all of AutoCache's network code. The command and the library start it when they need a remote.

mod aws;
mod backend;
#[cfg(unix)]
mod background;
mod batch;
mod bazel;
mod certificate;
mod client;
mod connection;
mod deadline;
mod encryption;
mod fetch;
mod folder;
mod keys;
mod lease;
mod notice;
mod objects;
mod parallel;
mod proxy;
mod records;
mod refusal;
mod s3;
mod upkeep;
mod upload;

use std::io;
use std::process::ExitCode;

use autocache::internal::{
    Job, RemoteState, Reply, Store, Task, native_path, receive, secrets, send, survive_file_limit,
};

use deadline::Deadline;
use objects::Session;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How many timeouts a request may spend on a server that asks it to slow down, when no step is waiting.
const TIMEOUTS_OF_THROTTLING: u32 = 12;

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
        [serve, version] if serve == "--serve" && version == VERSION => serve_one(),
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

fn serve_one() -> Result<()> {
    survive_file_limit();
    let job: Job = receive(&mut io::stdin().lock())?;
    secrets::receive(receive(&mut io::stdin().lock())?);
    let (folder, options, remote, task) = match &job {
        Job::OnStore {
            folder,
            options,
            remote,
            task,
        } => (folder, options, remote, &**task),
        Job::MakeSigningKey(file) => {
            let public = keys::make_signing_key(&native_path(file));
            return public.map(|key| reply(&Reply::KeyMade(key)));
        }
        Job::MakeEncryptionKey(file) => {
            let id = keys::make_encryption_key(&native_path(file));
            return id.map(|id| reply(&Reply::KeyMade(id)));
        }
    };
    #[cfg(unix)]
    match task {
        Task::Upload => {
            background::close_inherited();
            background::lower_priority();
        }
        Task::Lease { .. } => {
            background::leave_parent()?;
            background::close_inherited();
        }
        _ => {}
    }
    let store = Store::open(&native_path(folder), *options)?;
    let state = RemoteState::new(&store, remote);
    let for_step = || Session::open(&state, remote.timeout / 2);
    let for_transfer = || Session::open(&state, remote.timeout * TIMEOUTS_OF_THROTTLING);
    let last = match task {
        Task::Fetch {
            key,
            requester,
            spent,
        } => {
            let deadline = Deadline::watch(remote.timeout, *spent, store.blobs().clone())?;
            let session = Session {
                deadline: Some(deadline),
                ..for_step()?
            };
            return session.fetch(*key, requester, &mut io::stdin().lock());
        }
        Task::Lease { key, patience } => return lease::serve(&for_step()?, *key, *patience),
        Task::Upload => return upload::in_background(&state, for_transfer()),
        Task::Check => for_step()?.check()?,
        Task::Prune { expiry, is_dry_run } => for_transfer()?.prune(*expiry, *is_dry_run)?,
        Task::Push { project } => for_transfer()?.push(project)?,
        Task::Pull {
            requester,
            own_project,
        } => for_transfer()?.pull(requester, own_project)?,
    };
    state.resume();
    reply(&last);
    Ok(())
}
