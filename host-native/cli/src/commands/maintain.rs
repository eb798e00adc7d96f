//! `verify`, `prune` and `clear`.

use std::io::{self, IsTerminal, Write};

use autocache::CacheError;
use autocache::internal::{Collected, Collection, Depth, Flags, Index, Repair, Settings, Store};
use serde_json::{Value, json};

use super::{Result, Status, answered, open_store};
use crate::arguments::{Clear, Prune, Verify};
use crate::output::{self, count, plain, size};
use crate::progress::with_progress;

/// `verify` lists at most this many damaged entries, and as many stray files.
const NAMED: usize = 20;

fn entries(number: u64) -> String {
    count(number, "entry", "entries")
}

pub fn verify(arguments: &Verify) -> Result {
    let store = open_store()?;
    let depth = if arguments.quick {
        Depth::Quick
    } else {
        Depth::Full
    };
    let repair = if arguments.repair {
        Repair::Remove
    } else {
        Repair::Report
    };
    let found = with_progress(|progress| Index(&store).verify(depth, repair, progress))?;
    let is_valid = found.is_valid();
    let json = || {
        json!({
            "metadata_entries": found.entries,
            "blob_files": found.blob_files,
            "corrupted_entries": found.corrupted.len(),
            "orphaned_files": found.orphans.len(),
            "is_valid": is_valid,
            "repaired": arguments.repair && !is_valid,
        })
    };
    let text = || {
        let (damaged, strays) = (found.corrupted.iter(), found.orphans.iter());
        let damaged = damaged.take(NAMED).map(|key| format!("damaged  {key}"));
        let strays = strays.map(|path| format!("stray    {}", path.display()));
        let mut lines: Vec<String> = damaged.chain(strays.take(NAMED)).collect();
        let damage = format!(
            "{} damaged, {}",
            entries(found.corrupted.len() as u64),
            count(found.orphans.len() as u64, "stray file", "stray files")
        );
        let verdict = match (is_valid, repair) {
            (true, _) => "all intact.".into(),
            (false, Repair::Remove) => format!("{damage}. They are removed."),
            (false, Repair::Report) => {
                format!("{damage}. `autocache verify --repair` removes them.")
            }
        };
        let (entries, blobs) = (
            entries(found.entries),
            count(found.blob_files, "blob", "blobs"),
        );
        lines.push(format!("Checked {entries} and {blobs}: {verdict}"));
        lines.iter().map(|line| plain(line) + "\n").collect()
    };
    arguments.format.print(json, text);
    Ok(Status::success_if(is_valid || arguments.repair))
}

fn to_json(collected: Collected) -> Value {
    json!({ "removed_entries": collected.entries, "freed_bytes": collected.freed, "size_bytes": collected.size })
}

pub fn prune(arguments: &Prune) -> Result {
    let flags = Flags {
        max_size: arguments.max_size,
        ..Flags::default()
    };
    let store = Settings::load(flags)?.open_store()?;
    let collection = if arguments.dry_run {
        Collection::DryRun
    } else {
        Collection::Evict
    };
    let collected = with_progress(|progress| Index(&store).prune(collection, progress))?;
    let json = || {
        let mut json = to_json(collected);
        (json["max_size_bytes"], json["dry_run"]) =
            (store.max_size().into(), arguments.dry_run.into());
        json
    };
    let text = || {
        let (evict, free, hold) = if arguments.dry_run {
            ("Would evict", "free", "would hold")
        } else {
            ("Evicted", "freed", "holds")
        };
        let [freed, left, limit] = [collected.freed, collected.size, store.max_size()].map(size);
        let evicted = entries(collected.entries);
        format!("{evict} {evicted} and {free} {freed}. The cache {hold} {left} of {limit}.\n")
    };
    arguments.format.print(json, text);
    Ok(Status::Success)
}

pub fn clear(arguments: &Clear) -> Result {
    let store = open_store()?;
    if !arguments.yes && !is_confirmed(&store)? {
        output::note("nothing was removed");
        return Ok(Status::Negative);
    }
    let cleared = with_progress(|progress| Index(&store).clear(progress))?;
    let (removed, freed) = (entries(cleared.entries), size(cleared.freed));
    let text = || format!("Removed {removed} and freed {freed}.\n");
    arguments.format.print(|| to_json(cleared), text);
    Ok(Status::Success)
}

fn is_confirmed(store: &Store) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(CacheError::Invalid(
            "`clear` asks first, and there is no terminal to ask on; pass --yes".into(),
        ));
    }
    let total = answered(Index(store).statistics(None, None)?).total;
    let (entries, size) = (entries(total.entries), size(total.size));
    let folder = store.folder().display();
    let question = format!("Remove {entries} ({size}) from {folder}? [y/N] ");
    let mut answer = String::new();
    let asked = io::stderr()
        .write_all(plain(&question).as_bytes())
        .and_then(|()| io::stdin().read_line(&mut answer));
    Ok(asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
