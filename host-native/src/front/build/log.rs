//! A build's log: starting one, adding this process's step to it, and reading it back.

use std::time::SystemTime;

use autocache_core::base::Digest;
use autocache_core::front::build::Context;
use autocache_core::report::{Line, Noun, Span, Start, Step, Summary};

use super::keeper::Keeper;
use super::{history, library, log_file};
use crate::disk::{core_path, native_path};
use crate::engine::Report;
use crate::error::{CacheError, Doing, Result};
use crate::platform::finder::{self, Mailbox};
use crate::platform::shared::BUILD_VARIABLE;
use crate::platform::tracer;
use crate::settings::{self, Settings};
use crate::store::Hint;
use crate::waiting;

/// Microseconds since the Unix epoch, as the preloaded library counts them.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_micros() as i64)
}

fn start_of(command: String, settings: &Settings, time: i64) -> Start {
    Start {
        command,
        folder: core_path(&settings.folder).to_string(),
        root: core_path(&settings.root).to_string(),
        time,
        remaps_paths: settings.remap_paths || settings.origins.contains_key("remap_paths"),
        session: history::session(),
    }
}

/// This process, as a part of a build or of none.
pub struct Member {
    pub(super) build: Option<Context>,
    /// Only the process that started the build has one.
    keeper: Option<Keeper>,
    started: i64,
}

impl Member {
    /// Call it before any thread starts. It takes the build's variable out of the environment, where no step should see it.
    /// `say` tells the user of a long wait.
    #[allow(unsafe_code)]
    pub fn of_this_process(say: fn(&str)) -> Self {
        let build = settings::build().cloned();
        // SAFETY: there is no other thread.
        unsafe { std::env::remove_var(BUILD_VARIABLE) };
        waiting::announce_waits_with(move |message| tell_of_wait(message, say));
        Self {
            build,
            keeper: None,
            started: now(),
        }
    }

    /// For a process that hands its work to another of our programs, and so leaves the environment as it is.
    pub fn of_none() -> Self {
        Self {
            build: None,
            keeper: None,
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
        if let Some(build) = &mut self.build {
            build.is_checked = settings::is_every_step_checked();
        }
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
        let start = start_of(command, settings, self.started);
        hints.set(
            id,
            Hint::BuildLog,
            &log_file::text_of(&Line::Start(start.clone())),
        )?;
        history::add_build(&store, &start, id)?;
        let paths = [
            &library,
            &program,
            &hints.path(id, Hint::BuildLog),
            &settings.root,
        ]
        .map(|path| core_path(path));
        // Without the mailbox, the report only lacks the commands that are no steps.
        let (mailbox, path) = Mailbox::create(&id.to_string()).ok().unzip();
        let mut build = Context::new(paths, &settings.rules);
        build.id = id.to_string();
        build.is_checked = settings::is_every_step_checked();
        build.log_room = store.budget().build_log();
        build.mailbox = core_path(&path.unwrap_or_default());
        let keeper = Keeper::start(store, build.clone(), mailbox).doing("start", "a thread")?;
        (self.build, self.keeper) = (Some(build), Some(keeper));
        Ok(())
    }

    pub(super) fn add(&self, line: &Line) {
        self.build
            .iter()
            .for_each(|build| log_file::add(build, line));
    }

    /// Moves the step's warning and what `--check` found into the build's log. A warning among a probe's output could change what
    /// the build makes of it, so the first process gives them all at its end.
    pub fn take_messages<T>(&self, report: &mut Report<T>, noun: Noun) -> Step {
        let step = Step {
            span: Span {
                process: std::process::id(),
                parent: self.build.as_ref().map_or(0, |build| build.parent),
                start: self.started,
                end: self.started,
            },
            name: report.name.clone(),
            command: report.command.clone(),
            folder: std::env::current_dir()
                .map(|folder| core_path(&folder).to_string())
                .unwrap_or_default(),
            noun,
            outcome: report.outcome,
            saved: (report.saved / 1000) as i64,
            reasons: report.reasons.clone(),
            differences: report.differences.clone(),
        };
        if let Some(build) = &self.build {
            if let Some(warning) = report.warning.take() {
                self.add(&Line::Warning(warning));
            }
            report.differences.take_if(|_| build.is_checked);
        }
        step
    }

    /// Whether [`Self::log_step`] would keep a step.
    pub fn logs_steps(&self, settings: &Settings) -> bool {
        match &self.build {
            Some(build) => !build.log.is_empty(),
            None => settings.enabled && !tracer::is_watched(),
        }
    }

    /// Logs the step that this process has just performed, with its build or else with its checkout.
    pub fn log_step(&self, mut step: Step, settings: &Settings, has_succeeded: bool) {
        let time = now();
        step.span.end = time;
        if self.build.is_some() {
            self.add(&Line::Step(step));
        } else if let Some(Ok(store)) = self.logs_steps(settings).then(|| settings.open_store()) {
            let start = start_of(step.command.clone(), settings, self.started);
            let (root, end) = (
                start.root.clone(),
                Line::End {
                    time,
                    has_succeeded,
                },
            );
            history::add_lone_step(&store, &root, &[Line::Start(start), Line::Step(step), end]);
        }
    }

    /// Ends the build and adds it up, if this process started it.
    pub fn end_build(&mut self, has_succeeded: bool) -> Option<Summary> {
        let keeper = self.keeper.take()?;
        self.add(&Line::End {
            time: now(),
            has_succeeded,
        });
        keeper.finish();
        let log = log_file::read(self.build.as_ref()?).ok()?;
        Some(Summary::of(log_file::lines(&log)))
    }

    pub(super) fn is_first(&self) -> bool {
        self.keeper.is_some()
    }
}

/// What a step prints may be stored, or may change what the build makes of a probe. So the build's first process says it.
fn tell_of_wait(message: &str, say: fn(&str)) {
    let mailbox = settings::build()
        .and_then(|build| Mailbox::open(&native_path(build.mailbox.as_bytes()), &build.id));
    match mailbox {
        Some(mailbox) => mailbox.send(&log_file::text_of(&Line::Waiting(message.into()))),
        None if !tracer::outer::is_entered() => say(message),
        None => {}
    }
}
