//! A build's log: starting one, adding this process's step to it, and reading it back.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::time::SystemTime;

use autocache_core::base::Digest;
use autocache_core::front::build::{Context, VARIABLE};
use autocache_core::report::{Line, Noun, Span, Start, Step, Summary};

use super::library;
use crate::disk::{core_path, native_path};
use crate::engine::Report;
use crate::error::{CacheError, Result};
use crate::platform::{finder, tracer};
use crate::settings::{self, Settings};
use crate::store::{Hint, Store};

/// Microseconds since the Unix epoch, as the preloaded library counts them.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_micros() as i64)
}

fn text_of(line: &Line) -> Vec<u8> {
    let mut text = serde_json::to_vec(line).expect("a line is plain data");
    text.push(b'\n');
    text
}

/// The names under which the latest build in a root, and the latest of all, are kept.
fn names_of_last(root: &std::path::Path) -> [Digest; 2] {
    [core_path(root).into_bytes(), Vec::new()].map(Digest::of)
}

fn last_id(store: &Store, name: Digest) -> Option<Digest> {
    Some(Digest::from_bytes(
        store.hints().get(name, Hint::LastBuild)?.try_into().ok()?,
    ))
}

fn summarise(log: &[u8]) -> Summary {
    // A line may have been cut short by a full disk.
    Summary::of(
        String::from_utf8_lossy(log)
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok()),
    )
}

/// The latest build that was started in this root, or else anywhere.
pub fn last_build(settings: &Settings) -> Result<Option<Summary>> {
    let store = settings.open_store()?;
    let mut ids = names_of_last(&settings.root)
        .into_iter()
        .filter_map(|name| last_id(&store, name));
    Ok(ids
        .find_map(|id| store.hints().get(id, Hint::BuildLog))
        .map(|log| summarise(&log)))
}

/// This process, as a part of a build or of none.
pub struct Member {
    pub(super) build: Option<Context>,
    /// This process started the build.
    is_first: bool,
    started: i64,
}

impl Member {
    /// Call it before any thread starts. It takes the build's variable out of the environment, where no step should see it.
    #[allow(unsafe_code)]
    pub fn of_this_process() -> Self {
        let build = settings::build().cloned();
        // SAFETY: there is no other thread.
        unsafe { std::env::remove_var(VARIABLE) };
        Self {
            build,
            is_first: false,
            started: now(),
        }
    }

    pub fn is_in_build(&self) -> bool {
        self.build.is_some()
    }

    /// Whether what this process prints would become part of another step's output.
    pub fn is_inside_step(&self) -> bool {
        tracer::outer::is_entered()
            || self
                .build
                .as_ref()
                .is_some_and(|build| !build.step.is_empty())
    }

    /// Starts a build of `command`, unless this process is in one already or the cache is off.
    pub(super) fn start_build(&mut self, settings: &Settings, command: String) -> Result<()> {
        if self.build.is_some() || !settings.enabled {
            return Ok(());
        } else if finder::LIBRARY.is_empty() {
            return Err(CacheError::Invalid(
                "caching a whole build needs Linux; set the build's compiler to `autocache gcc` instead".into(),
            ));
        }
        let store = settings.open_store()?;
        // The log is no output of a traced step that this build is inside.
        if tracer::is_watched() && tracer::outer::enter(store.folder()) {
            tracer::outer::look_away();
        }
        let (hints, [library, program]) = (
            store.hints(),
            library::install(&store, library::Place::Store)?,
        );
        let id = Digest::of(format!("{} {}", self.started, std::process::id()));
        let start = Start {
            command,
            folder: core_path(&settings.folder).to_string(),
            root: core_path(&settings.root).to_string(),
            time: self.started,
            remaps_paths: settings.remap_paths,
        };
        hints.set(id, Hint::BuildLog, &text_of(&Line::Start(start)))?;
        let names = names_of_last(&settings.root);
        if let Some(earlier) = last_id(&store, names[0]) {
            hints.remove(earlier, Hint::BuildLog)?;
        }
        for name in names {
            hints.set(name, Hint::LastBuild, id.as_bytes())?;
        }
        let paths = [
            &library,
            &program,
            &hints.path(id, Hint::BuildLog),
            &settings.root,
        ]
        .map(|path| core_path(path));
        (self.build, self.is_first) = (Some(Context::new(paths, &settings.rules)), true);
        Ok(())
    }

    /// One write, so that the lines of parallel steps do not mix. A lost line costs only a row of the report.
    pub(super) fn add(&self, line: &Line) {
        let append = |build: &Context| -> io::Result<()> {
            OpenOptions::new()
                .append(true)
                .open(native_path(build.log.as_bytes()))?
                .write_all(&text_of(line))
        };
        let _ = self.build.as_ref().map(append);
    }

    /// Adds the step that this process has performed. `program` and `noun` are as in [`Step`].
    pub fn log_step<T>(&self, report: &mut Report<T>, program: &str, noun: Noun) {
        let Some(build) = &self.build else { return };
        // A warning among a probe's output could change what the build makes of it, so the first process gives them all at its end.
        if let Some(warning) = report.warning.take() {
            self.add(&Line::Warning(warning));
        }
        self.add(&Line::Step(Step {
            span: Span {
                process: std::process::id(),
                parent: build.parent,
                start: self.started,
                end: now(),
            },
            name: report.name.clone(),
            command: report.command.clone(),
            folder: std::env::current_dir()
                .map(|folder| core_path(&folder).to_string())
                .unwrap_or_default(),
            program: program.into(),
            noun,
            outcome: report.outcome,
            saved: (report.saved / 1000) as i64,
            reasons: report.reasons.clone(),
        }));
    }

    /// Ends the build and adds it up, if this process started it.
    pub fn end_build(&self, has_succeeded: bool) -> Option<Summary> {
        let build = self.build.as_ref().filter(|_| self.is_first)?;
        self.add(&Line::End {
            time: now(),
            has_succeeded,
        });
        Some(summarise(
            &std::fs::read(native_path(build.log.as_bytes())).ok()?,
        ))
    }

    pub(super) fn is_first(&self) -> bool {
        self.is_first
    }
}
