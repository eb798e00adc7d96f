//! `doctor`.

use autocache::internal::{FILE_NAME, Flags, Job, Settings, Store, Task, checkup};
use serde::Serialize;
use serde_json::json;

use super::{Result, Status, remote};
use crate::arguments::Format;
use crate::output::plain;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Builds are cached all the same, but could be faster or share more.
    Note,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    detail: String,
    /// What to do, unless all is well.
    advice: Option<&'static str>,
}

/// `trial` says what works or what is wrong. A failure has the verdict and the advice in `otherwise`.
fn finding(
    check: &'static str,
    trial: std::result::Result<String, String>,
    otherwise: (Verdict, &'static str),
) -> Finding {
    let (verdict, advice, detail) = match trial {
        Ok(detail) => (Verdict::Ok, None, detail),
        Err(detail) => (otherwise.0, Some(otherwise.1), detail),
    };
    Finding {
        check,
        verdict,
        detail,
        advice,
    }
}

fn of_cache(settings: &Settings, store: &Store) -> Finding {
    let folder = store.folder().display();
    let (trial, otherwise) = match checkup::try_writing(store) {
        Err(why) => (Err(why), (Verdict::Failed, ANOTHER_FOLDER)),
        Ok(()) if !settings.enabled => (
            Err("it is turned off".into()),
            (
                Verdict::Failed,
                "Unset AUTO_CACHE_ENABLED, and take `enabled` out of your settings.",
            ),
        ),
        Ok(()) if checkup::is_on_network(store) => (
            Err(format!(
                "{folder} is on a network file system, so each machine has a store of its own there"
            )),
            (
                Verdict::Note,
                "Set AUTO_CACHE_DIR to a local folder, and share results through a file:// remote.",
            ),
        ),
        Ok(()) => (Ok(folder.to_string()), (Verdict::Ok, "")),
    };
    finding("cache", trial, otherwise)
}

const ANOTHER_FOLDER: &str =
    "Set AUTO_CACHE_DIR to a folder that you can write to, on a disk with room.";

fn of_remote(settings: &Settings, store: &Store) -> Finding {
    let trial = match (&settings.remote, settings.mistake()) {
        (_, Some(mistake)) => Err(mistake),
        (None, _) => Ok("none is set".into()),
        (Some(remote), _) => {
            let access = if remote.read_only {
                "read"
            } else {
                "read and written"
            };
            let asked = remote::ask(&Job::new(store, remote, Task::Check), remote, "checking");
            asked.map(|_| format!("{} can be {access}", remote.url))
        }
    };
    let advice = "Builds use only the local cache until this is mended. `autocache config` shows where each setting comes from.";
    finding("remote", trial, (Verdict::Failed, advice))
}

fn findings(settings: &Settings) -> Vec<Finding> {
    let tracing = finding(
        "tracing",
        checkup::try_tracing().map(|()| "any command can be a step".into()),
        (
            Verdict::Failed,
            "Only compiles, and commands whose inputs you list with --in, are cached. Tracing needs Linux 5.8 or later, \
             and a container that allows seccomp filters and process_vm_readv.",
        ),
    );
    let has_file = settings.root.join(FILE_NAME).is_file();
    let sharing = finding(
        "sharing",
        match has_file && settings.relocatable && settings.remap_paths {
            true => Ok(format!(
                "the checkouts of `{}` share results",
                settings.project
            )),
            false => Err("many steps hit only in the checkout where they ran".into()),
        },
        match has_file {
            true => (
                Verdict::Note,
                "Set `relocatable` and `remap_paths` in autocache.toml.",
            ),
            false => (
                Verdict::Note,
                "Run `autocache init` at the top of the project.",
            ),
        },
    );
    let store = match settings.open_store() {
        Ok(store) => store,
        Err(error) => {
            let cache = finding(
                "cache",
                Err(error.to_string()),
                (Verdict::Failed, ANOTHER_FOLDER),
            );
            return vec![cache, tracing, sharing];
        }
    };
    let preloading = finding(
        "preloading",
        checkup::try_preloading(&store).map(|()| "the steps inside a build are found".into()),
        (
            Verdict::Failed,
            "Keep the cache on a file system that is not mounted noexec, and use a build of AutoCache for this system's C library. \
             Meanwhile, set the build's compiler to `autocache gcc`.",
        ),
    );
    let reflinks = finding(
        "reflinks",
        checkup::try_reflinks(&store, &settings.folder).map(|()| "a hit copies no data".into()),
        (
            Verdict::Note,
            "A hit copies its files. For large ones, keep both on one Btrfs, XFS or APFS volume, or set `link = \"hard\"`.",
        ),
    );
    let (cache, remote) = (of_cache(settings, &store), of_remote(settings, &store));
    vec![cache, tracing, preloading, reflinks, sharing, remote]
}

pub fn doctor(format: &Format) -> Result {
    let findings = findings(&Settings::load(Flags::default())?);
    let lines = |finding: &Finding| {
        let verdict = match finding.verdict {
            Verdict::Ok => "ok",
            Verdict::Note => "note",
            Verdict::Failed => "FAILED",
        };
        let advice = finding.advice.map(|advice| format!("{:20}{advice}\n", ""));
        let (check, detail) = (finding.check, plain(&finding.detail));
        format!(
            "{check:12}{verdict:8}{detail}\n{}",
            advice.unwrap_or_default()
        )
    };
    format.print(
        || json!({ "checks": findings }),
        || findings.iter().map(lines).collect(),
    );
    let has_failed = findings.iter().any(|it| it.verdict == Verdict::Failed);
    Ok(Status::success_if(!has_failed))
}
