//! `push`, `pull`, `prune --remote` and `keygen`. `autocache-remote` does their work.

use std::path::PathBuf;

use autocache::CacheError;
use autocache::internal::{
    Environment, Flags, Helper, Job, Remote, Reply, Requester, Settings, Task, core_path,
};
use autocache_core::base::Cause;
use autocache_core::remote::Expiry;
use clap::Args;
use serde_json::json;

use super::{Result, Status};
use crate::arguments::{Format, Prune};
use crate::output::{self, count, size};
use crate::progress::with_progress;

/// The text output lists at most this many skipped entries, beside those that hold a credential. The JSON lists all of them.
const MAX_SHOWN: usize = 5;

#[derive(Debug, Args)]
pub struct Transfer {
    /// The project whose build it is [default: the root's name]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, Args)]
pub struct Keygen {
    /// Where to write the secret key; it must not exist
    file: PathBuf,
    /// Make a key that encrypts the remote instead, and print its id
    #[arg(long)]
    encryption: bool,
    #[command(flatten)]
    format: Format,
}

fn settings(project: Option<String>) -> Result<(Settings, Remote)> {
    let settings = Settings::load(Flags {
        project,
        ..Flags::default()
    })?;
    let remote = settings.remote.clone().ok_or_else(|| {
        let unset =
            "no remote is set; name one in AUTO_CACHE_REMOTE, or as `remote` in your settings";
        CacheError::Invalid(settings.mistake().unwrap_or(unset.into()))
    })?;
    Ok((settings, remote))
}

/// The helper's last reply, or else a sentence that says why there is none.
pub(super) fn ask(
    job: &Job,
    remote: &Remote,
    doing: &'static str,
) -> std::result::Result<Reply, String> {
    let last = with_progress(|progress| {
        let mut helper = Helper::start(job)?;
        loop {
            match helper.answer()? {
                Reply::Progress { done, total } => progress(doing, done, total),
                last => return Ok::<_, String>(last),
            }
        }
    });
    last.map_err(|why| format!("cannot use the remote {}: {why}", remote.url))
}

impl Transfer {
    fn perform(
        &self,
        job: &Job,
        remote: &Remote,
        project: &str,
        [doing, place, moved]: [&'static str; 3],
    ) -> Status {
        let (found, entries, present, skipped, unsigned, bytes) = match ask(job, remote, doing) {
            Ok(Reply::Moved {
                entries,
                present,
                skipped,
                unsigned,
                bytes,
            }) => (true, entries, present, skipped, unsigned, bytes),
            Ok(_) => (false, 0, 0, Vec::new(), 0, 0),
            Err(why) => {
                output::error(why);
                return Status::Negative;
            }
        };
        let json = || json!({ "project": project, "entries": entries, "present": present, "skipped": skipped, "unsigned": unsigned, "bytes": bytes });
        let text = || {
            if !found {
                return format!(
                    "No build of `{}` has been pushed from this kind of machine.\n",
                    output::plain(project)
                );
            }
            let mut text = format!(
                "{} {place} ({} {moved})",
                count(entries + present, "entry is", "entries are"),
                size(bytes)
            );
            if !skipped.is_empty() {
                text += &format!("; {} skipped", skipped.len());
            }
            let (leaks, others): (Vec<_>, Vec<_>) = skipped
                .iter()
                .partition(|reason| reason.is(Cause::HoldsCredential));
            let reasons = leaks.into_iter().chain(others.into_iter().take(MAX_SHOWN));
            let mut text = reasons.fold(text + ".\n", |text, reason| {
                format!("{text}  {}\n", output::plain(&reason.message))
            });
            if unsigned > 0 {
                text += &format!(
                    "Other machines will refuse {unsigned} of them for want of a signature, which a step needs if it writes files that its \
                     command does not name. Make a key with `autocache keygen`, give it to `push` in AUTO_CACHE_SIGNING_KEY, and put \
                     its public half in AUTO_CACHE_TRUSTED_KEYS.\n"
                );
            }
            text
        };
        self.format.print(json, text);
        // A first CI job has nothing to pull, and must not fail for that.
        Status::Success
    }
}

pub fn push(arguments: &Transfer) -> Result {
    let (settings, remote) = settings(arguments.project.clone())?;
    if remote.read_only {
        let text = || "The remote is read-only here, so nothing was sent.\n".into();
        let json = || json!({ "project": settings.project, "entries": 0, "present": 0, "skipped": [], "unsigned": 0, "bytes": 0 });
        arguments.format.print(json, text);
        return Ok(Status::Success);
    }
    let project = settings.project.clone();
    let job = Job::new(&settings.open_store()?, &remote, Task::Push { project });
    Ok(arguments.perform(
        &job,
        &remote,
        &settings.project,
        ["pushing", "on the remote", "sent"],
    ))
}

pub fn pull(arguments: &Transfer) -> Result {
    let (settings, remote) = settings(arguments.project.clone())?;
    let store = settings.open_store()?;
    let location = Environment::of_this_process().location(&settings.root, &settings.folder);
    let requester = Requester {
        project: Some(settings.project.clone()),
        outputs: Vec::new(),
        store: Some(location.locate(core_path(store.folder()).as_bytes())),
    };
    let task = Task::Pull {
        requester,
        own_project: Settings::load(Flags::default())?.project,
    };
    let job = Job::new(&store, &remote, task);
    Ok(arguments.perform(
        &job,
        &remote,
        &settings.project,
        ["pulling", "in the cache", "fetched"],
    ))
}

pub fn prune(arguments: &Prune) -> Result {
    let (settings, remote) = settings(None)?;
    let (expiry, is_dry_run) = (
        Expiry {
            max_age: arguments.older_than,
            max_size: arguments.max_size,
        },
        arguments.dry_run,
    );
    if expiry.max_age.is_none() && expiry.max_size.is_none() {
        let missing =
            "say what to remove from the remote, as in `--older-than 14d` or `--max-size 5GB`";
        return Err(CacheError::Invalid(missing.into()));
    } else if remote.read_only && !is_dry_run {
        let refusal = "the remote is read-only here, so nothing was removed";
        return Err(CacheError::Invalid(refusal.into()));
    }
    let task = Task::Prune { expiry, is_dry_run };
    let job = Job::new(&settings.open_store()?, &remote, task);
    let Ok(Reply::Pruned {
        objects,
        freed,
        left,
    }) = ask(&job, &remote, "removing").map_err(output::error)
    else {
        return Ok(Status::Negative);
    };
    let json = || json!({ "removed_objects": objects, "freed_bytes": freed, "size_bytes": left, "dry_run": is_dry_run });
    let text = || {
        let [remove, hold] = match is_dry_run {
            true => ["Would remove", "would hold"],
            false => ["Removed", "holds"],
        };
        let objects = count(objects, "object", "objects");
        format!(
            "{remove} {objects} ({}). The remote {hold} {}.\n",
            size(freed),
            size(left)
        )
    };
    arguments.format.print(json, text);
    Ok(Status::Success)
}

pub fn keygen(arguments: &Keygen) -> Result {
    let file = core_path(&arguments.file).into_bytes();
    let (job, field) = match arguments.encryption {
        true => (Job::MakeEncryptionKey(file), "key_id"),
        false => (Job::MakeSigningKey(file), "public_key"),
    };
    let answer = Helper::start(&job).and_then(|mut helper| helper.answer());
    let Reply::KeyMade(key) = answer.map_err(CacheError::Invalid)? else {
        return Err(CacheError::Invalid("autocache-remote made no key".into()));
    };
    arguments
        .format
        .print(|| json!({ field: key }), || format!("{key}\n"));
    Ok(Status::Success)
}
