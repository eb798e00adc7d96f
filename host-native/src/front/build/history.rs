//! Which builds have run in a checkout, and the steps that ran there outside any build.

use std::fs::OpenOptions;
use std::io::Write;

use autocache_core::base::{Digest, Fields};
use autocache_core::report::{JOB_VARIABLES, Line, Start, Summary, join};

use super::log_file;
use crate::disk::core_path;
use crate::error::Result;
use crate::platform;
use crate::remote::known_credentials;
use crate::settings::Settings;
use crate::store::{Hint, Index, Store};

/// How many builds of one CI job or terminal keep their logs.
const MAX_BUILDS: usize = 32;
/// Once the file of a checkout's lone steps is this long, it starts again with its newer half.
const MAX_LONE_STEPS: u64 = 4 << 20;
/// A terminal's id is used again after a restart, so older work is not taken for its own. In microseconds.
const LONGEST_SESSION: i64 = 24 * 3600 * 1_000_000;
/// A script is searched for what would keep it from hitting only up to this size.
const MAX_SCRIPT: u64 = 1 << 20;

/// Which commands a report is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// The last build, or the lone steps that have run since.
    Last,
    /// All that this CI job or terminal has run in the checkout. If it has run nothing, all that the last one did.
    Session,
}

/// Stands for the CI job that this process is in, or else for its terminal.
pub(super) fn session() -> String {
    let mut rows = JOB_VARIABLES.into_iter();
    match rows.find(|names| std::env::var_os(names[0]).is_some()) {
        Some(names) => {
            let values = Vec::from_iter(names.iter().map(std::env::var_os));
            format!("{:.16}", Digest::of(format!("{values:?}")))
        }
        None => platform::session().to_string(),
    }
}

/// The names under which the latest build in a root, and the latest of all, are kept.
fn names_of_last(root: &str) -> [Digest; 2] {
    [root, ""].map(Digest::of)
}

fn name_of_session(root: &str, session: &str) -> Digest {
    let mut fields = Fields::default();
    fields
        .push(root)
        .push(session)
        .digest("autocache 1 session")
}

fn ids_under(store: &Store, name: Digest) -> Vec<Digest> {
    let bytes = store.hints().get(name, Hint::LastBuild).unwrap_or_default();
    Vec::from_iter(bytes.as_chunks().0.iter().map(|id| Digest::from_bytes(*id)))
}

pub(super) fn add_build(store: &Store, start: &Start, id: Digest) -> Result<()> {
    let (hints, name) = (store.hints(), name_of_session(&start.root, &start.session));
    let mut ids = ids_under(store, name);
    ids.push(id);
    for old in ids.drain(..ids.len().saturating_sub(MAX_BUILDS)) {
        hints.remove(old, Hint::BuildLog)?;
    }
    let bytes = Vec::from_iter(ids.iter().flat_map(|id| *id.as_bytes()));
    hints.set(name, Hint::LastBuild, &bytes)?;
    let mut names = names_of_last(&start.root).into_iter();
    names.try_for_each(|name| hints.set(name, Hint::LastBuild, id.as_bytes()))
}

/// `log` is the step's own, from its start to its end. Losing it costs only a row of the report.
pub(super) fn add_lone_step(store: &Store, root: &str, log: &[Line]) -> Option<()> {
    let (hints, name) = (store.hints(), Digest::of(root));
    let text = Vec::from_iter(log.iter().flat_map(log_file::text_of));
    let path = hints.path(name, Hint::LoneSteps);
    let Ok(mut file) = OpenOptions::new().append(true).open(path) else {
        return hints.set(name, Hint::LoneSteps, &text).ok();
    };
    let length = file.metadata().ok()?.len();
    if length > MAX_LONE_STEPS.min(store.budget().build_log()) {
        let old = hints.get(name, Hint::LoneSteps)?;
        let newer = [&old[old.len() / 2..], &text].concat();
        return hints.set(name, Hint::LoneSteps, &newer).ok();
    }
    // One write, so that the lines of parallel steps do not mix.
    file.write_all(&text).ok()?;
    let due = store.grew(length..length + text.len() as u64);
    Index(store).maintain(due).ok().map(drop)
}

struct Log {
    start: Start,
    lines: Vec<Line>,
}

/// Splits `text` at each start.
fn logs_in(text: &[u8]) -> Vec<Log> {
    let mut logs = Vec::<Log>::new();
    for line in log_file::lines(text) {
        if let Line::Start(start) = &line {
            let (start, lines) = (start.clone(), Vec::new());
            logs.push(Log { start, lines });
        }
        if let Some(log) = logs.last_mut() {
            log.lines.push(line);
        }
    }
    logs
}

/// What a report is made from.
pub struct Logged {
    pub summary: Summary,
    /// How many other commands its CI job or terminal has run in the checkout.
    pub others: usize,
}

/// Adds up what has run in this root. If nothing has, it takes the last build anywhere.
pub fn logged(settings: &Settings, coverage: Coverage) -> Result<Option<Logged>> {
    let (store, root) = (
        settings.open_store()?,
        core_path(&settings.root).to_string(),
    );
    // A report is shown to more people than the job's secrets are.
    let credentials = known_credentials(&settings.secret_files);
    let read = |name, hint| {
        let text = store.hints().get(name, hint).unwrap_or_default();
        logs_in(&credentials.hide_in(text))
    };
    let builds =
        |name| (ids_under(&store, name).into_iter()).flat_map(|id| read(id, Hint::BuildLog));
    let mut lone = read(Digest::of(&root), Hint::LoneSteps);
    let [here, anywhere] = names_of_last(&root);
    let last_build = builds(here).next();
    let last_build = last_build.or_else(|| builds(anywhere).next().filter(|_| lone.is_empty()));
    let starts = lone.iter().chain(&last_build).map(|log| &log.start);
    let Some(last) = starts.max_by_key(|start| start.time).cloned() else {
        return Ok(None);
    };
    let is_recent = |log: &Log| last.time.saturating_sub(log.start.time) < LONGEST_SESSION;
    lone.retain(is_recent);
    let ours = session();
    let has_run = lone.iter().any(|log| log.start.session == ours)
        || builds(name_of_session(&last.root, &ours)).any(|log| is_recent(&log));
    let session = match coverage {
        Coverage::Session if has_run => ours,
        _ => last.session.clone(),
    };
    lone.retain(|log| log.start.session == session);
    let name = name_of_session(&last.root, &session);
    let all = lone.len() + ids_under(&store, name).len();
    let logs = match (coverage, last_build) {
        (Coverage::Session, _) => Vec::from_iter(builds(name).filter(is_recent).chain(lone)),
        (Coverage::Last, Some(build)) if build.start.time == last.time => vec![build],
        (Coverage::Last, build) => {
            let since = build.map(|build| build.start.time);
            Vec::from_iter(lone.into_iter().filter(|log| Some(log.start.time) > since))
        }
    };
    let others = all.saturating_sub(logs.len());
    let mut summary =
        Summary::of(join(logs.into_iter().map(|log| log.lines).collect()).into_iter());
    summary.advise_on_scripts(|script| {
        let path = std::path::Path::new(&last.root).join(script);
        let is_small = path.metadata().ok()?.len() <= MAX_SCRIPT;
        platform::read_regular(&path).filter(|_| is_small)
    });
    Ok(Some(Logged { summary, others }))
}
