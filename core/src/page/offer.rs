//! Chooses among a remote's records for a plugin's step, and turns the chosen one into a record that needs no disk.

use crate::base::{Cause, Files, Reason};
use crate::lookup::{Lookup, with_remote};
use crate::record::{
    Artifact, Conditions, CurrentConditions, Made, Record, Step, Transcript, candidates,
};
use crate::remote::{self, RemoteRecord, RemoteRecords, Scope};

/// The names of the artifacts that hold what a plugin printed. An output's path never starts with `/`.
const STREAMS: [&str; 2] = ["/dev/stdout", "/dev/stderr"];

/// How one host reads a remote.
pub struct Reading<'a> {
    /// With any key here, only records that one of them signed are used.
    pub trusted: &'a [[u8; 32]],
    /// Takes a public key, a message and its signature.
    pub verify: fn(&[u8], &[u8], &[u8]) -> bool,
    /// The most bytes that a result may have.
    pub max_size: u64,
    pub now: i64,
}

/// A remote's result that applies to a step.
pub struct Offer {
    /// Each file that the plugin wrote is an artifact, named by its path.
    pub record: Record,
    /// The bytes of each artifact, if they came with the record.
    pub contents: Vec<Option<Vec<u8>>>,
}

/// The newest of `records` that may be used and that applies to `files`, or why there is none.
pub fn choose(
    files: &dyn Files,
    step: &Step,
    records: &RemoteRecords,
    reading: &Reading,
) -> Result<Offer, Vec<Reason>> {
    let (key, mut refusal, mut differences) = (step.key(), None, Vec::new());
    for remote_record in &records.0 {
        let record = match review(remote_record, step, reading) {
            Ok(record) => record,
            Err(reason) => {
                refusal.get_or_insert(reason);
                continue;
            }
        };
        let lookup = Lookup {
            key,
            document: &candidates::admit(&[], &record).document,
            current: CurrentConditions::NONE,
            outputs: &[],
            fences: &[],
            now: reading.now,
        };
        match super::select(files, step, &lookup).remote_choice() {
            Ok(_) => return Ok(offer(record, remote_record)),
            Err(reasons) if differences.is_empty() || reasons.len() < differences.len() => {
                differences = reasons
            }
            Err(_) => {}
        }
    }
    differences.extend(refusal);
    Err(differences)
}

fn review(remote_record: &RemoteRecord, step: &Step, reading: &Reading) -> Result<Record, Reason> {
    let refused = |why: &str| Cause::RemoteRefused.reason().because(why);
    let signer = remote::signer(remote_record, reading.verify);
    let scope = Scope {
        trust: remote::trust(remote_record, signer, reading.trusted)?,
        compiled: &[],
        store: None,
    };
    let record = remote_record.record(step.key());
    let mut record = record.ok_or_else(|| refused("it is not a record of this key"))?;
    remote::review(&record, &scope)?;
    remote::adopt(&mut record, &scope, signer, reading.now);
    let artifacts = artifacts(&record);
    record.artifacts = artifacts.ok_or_else(|| refused("it does more than write files"))?;
    let sizes = record.artifacts.iter().map(|artifact| artifact.blob.size);
    if sizes.fold(0, u64::saturating_add) > reading.max_size {
        return Err(refused(&Cause::TooLarge.reason().message));
    }
    // The key does not cover all of a step, and a page has no streams or location to meet conditions on.
    Ok(Record {
        step: step.clone(),
        conditions: Conditions::default(),
        trees: Vec::new(),
        transcript: Transcript::default(),
        ..record
    })
}

/// What a run wrote and printed. `None` if it deleted something, made a link, or used a name that is not text.
fn artifacts(record: &Record) -> Option<Vec<Artifact>> {
    let mut artifacts = Vec::new();
    for tree in &record.trees {
        tree.deletions.is_empty().then_some(())?;
        for (path, made) in tree.paths() {
            match *made {
                Made::File { blob, mode } => {
                    let name = String::from_utf8(path.into_bytes()).ok()?;
                    artifacts.push(Artifact { name, blob, mode });
                }
                Made::Folder { .. } => {}
                Made::Link(_) => return None,
            }
        }
    }
    let printed = [record.transcript.stdout, record.transcript.stderr];
    for (name, blob) in STREAMS.into_iter().zip(printed) {
        artifacts.extend(blob.map(|blob| Artifact {
            name: name.into(),
            blob,
            mode: 0o644,
        }));
    }
    Some(artifacts)
}

fn offer(record: Record, remote_record: &RemoteRecord) -> Offer {
    let inline = Vec::from_iter(remote_record.inline());
    let content = |artifact: &Artifact| {
        let found = inline.iter().find(|(blob, _)| *blob == artifact.blob);
        found.map(|(_, bytes)| bytes.to_vec())
    };
    Offer {
        contents: record.artifacts.iter().map(content).collect(),
        record,
    }
}

/// The reasons for a page's miss, given those from its store and those from the remote.
///
/// A site's remote holds the results for its original files. How the files differ from those matters only for a step that has no
/// last run to be compared with.
pub fn explain(local: Vec<Reason>, mut remote: Vec<Reason>) -> Vec<Reason> {
    if !local.iter().all(|reason| reason.is(Cause::FirstRun)) {
        remote.retain(|reason| reason.kind.starts_with("remote-"));
    }
    with_remote(local, &remote)
}
