//! One call of a plugin as a step: its key, and on a miss its run and its record.

mod files;
mod observed;
mod parts;
mod source;
mod written;

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use autocache::internal::{
    Attempt, Capture, Choices, Draft, Exit, Identity, Ran, Report, Reporter, Reuse, Store,
    core_path, find_place, find_root, stdin_state,
};
use autocache_core::digest::{Digest, Key};
use autocache_core::fingerprint::Step;
use autocache_core::inputs::Declared;
use autocache_core::path::Path;
use autocache_core::plugin::{Invocation, Mount};
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Record, Situation, Stdin};

use self::files::GuestFiles;
use self::parts::Parts;
use self::source::Source;
use self::written::Written;
use crate::compiled::Shelf;
use crate::sandbox::{self, Access, Failure, FindPart, Finished, Grants, Program, Setup, StdinUse};
use crate::{Performed, Plugin, PluginError, PluginHost};

const KIND: &str = "plugin";

pub(crate) fn key(store: &Store, step: &Step) -> Key {
    let core = &store.core;
    core.key(&core.fingerprint(step.content, &step.context, &step.dependencies))
}

struct PluginStep<'a> {
    host: &'a PluginHost,
    plugin: &'a Plugin,
    source: Source,
    grants: Arc<Grants>,
    reporter: Reporter,
    error: OnceCell<PluginError>,
    /// How many were reused, and how many made.
    parts: Cell<(usize, usize)>,
}

/// A run that succeeded, and whose writes are on the disk.
struct Success {
    finished: Finished,
    written: Written,
    duration: Duration,
}

pub(crate) fn perform(host: &PluginHost, plugin: &Plugin) -> Result<Performed, PluginError> {
    let folder = dunce::canonicalize(&plugin.folder).map_err(|error| PluginError::Grant {
        path: plugin.folder.clone(),
        why: error.to_string(),
    })?;
    let source = Source::open(&folder, &plugin.file)?;
    let reporter = Reporter::new(identity(host, plugin, &folder));
    // First, since the grants have to hide a store that is only now being made.
    let store = host.open_store(&reporter);
    let grants = Grants::open(&folder, &plugin.grants, host.settings.dir.as_deref())?;
    let step = PluginStep {
        host,
        plugin,
        source,
        grants: Arc::new(grants),
        reporter,
        error: OnceCell::new(),
        parts: Cell::default(),
    };
    let report = match store {
        Ok(store) => step.look_up(&store),
        Err(reason) => step.uncached(None, reason),
    };
    let (parts_reused, parts_made) = step.parts.get();
    let error = step.error.into_inner();
    Ok(Performed {
        report,
        error,
        parts_reused,
        parts_made,
    })
}

fn identity(host: &PluginHost, plugin: &Plugin, folder: &std::path::Path) -> Identity {
    let root = if folder == host.settings.folder {
        Some(host.settings.root.clone())
    } else {
        find_root(folder)
    };
    let place = find_place(root.as_deref().unwrap_or(folder), folder);
    let outputs = plugin
        .grants
        .iter()
        .filter(|grant| grant.access == Access::Write);
    let outputs: Vec<Path> = outputs
        .map(|grant| place.locate(core_path(&grant.folder).as_bytes()))
        .collect();
    let arguments = plugin
        .arguments
        .iter()
        .map(|argument| argument.clone().into_bytes());
    let words: Vec<_> = [core_path(&plugin.file).into_bytes()]
        .into_iter()
        .chain(arguments)
        .collect();
    Identity::new(
        &place,
        KIND,
        &host.settings.project,
        plugin.name.as_deref(),
        &outputs,
        &words,
    )
}

impl PluginStep<'_> {
    fn look_up(&self, store: &Store) -> Report {
        let choices = Choices {
            reuse: self.plugin.reuse,
            ..self.host.choices()
        };
        // A plugin is sure of its own writes. This is for a `run` step that writes to the same place.
        let outputs: Vec<_> = self
            .grants
            .outputs()
            .map(|(_, mount)| mount.real.clone())
            .collect();
        let _claim =
            (!outputs.is_empty()).then(|| self.reporter.unless_trouble(store.claim(outputs)));
        let digest = match self.source.digest(store, &choices, &self.reporter) {
            Ok(digest) => digest,
            Err(reason) => return self.uncached(Some(store), reason),
        };
        let step = self.step(digest);
        let attempt = Attempt {
            store,
            reporter: &self.reporter,
            files: &GuestFiles::new(&self.grants),
            resolve: &|path| self.output_folder(path),
            declared: &Declared::default(),
            key: key(store, &step),
            step,
            situation: Situation {
                stdin: stdin_state(Duration::ZERO),
                ..Situation::NONE
            },
            choices,
            umask: self.host.umask,
        };
        attempt.perform(|_| self.run_and_record(&attempt, digest))
    }

    fn step(&self, digest: Digest) -> Step {
        let mount = |(path, mount): (&Vec<u8>, &sandbox::Mount)| Mount {
            path: Path::new(path.clone()),
            is_writable: mount.access == Access::Write,
            is_in_place: mount.is_in_place,
        };
        let invocation = Invocation {
            plugin: digest,
            name: &self.source.name(),
            arguments: &self.plugin.arguments,
            variables: &self.plugin.variables,
            stdin: self.plugin.stdin.as_ref().map(Digest::of),
            mounts: &self.grants.mounts().iter().map(mount).collect::<Vec<_>>(),
            umask: self.host.umask,
        };
        invocation.step()
    }

    /// For any path but an output's it is empty, and nothing can be restored there.
    fn output_folder(&self, path: &Path) -> PathBuf {
        let found = self.grants.outputs().find(|(at, _)| *at == path.as_bytes());
        found
            .map(|(_, mount)| mount.real.clone())
            .unwrap_or_default()
    }

    fn uncached(&self, store: Option<&Store>, reason: Reason) -> Report {
        let program = self
            .host
            .engine()
            .and_then(|engine| Ok(self.source.compile(engine)?.0));
        let (exit, _) = self.run(program, Box::new(|_| None));
        self.reporter.bypassed(store, exit, vec![reason])
    }

    fn run_and_record(&self, attempt: &Attempt, digest: Digest) -> Ran {
        let shelf = Shelf::new(attempt.store, &self.reporter, attempt.choices);
        let loaded = self
            .host
            .engine()
            .map_err(Unloaded::Failed)
            .and_then(|engine| {
                shelf.load_or(engine, digest, &self.source.name(), || {
                    match self.source.compile(engine) {
                        Ok((program, found)) if found == digest => Ok(program),
                        Ok((program, _)) => Err(Unloaded::Replaced(program)),
                        Err(error) => Err(Unloaded::Failed(error)),
                    }
                })
            });
        let program = match loaded {
            Ok(program) => Ok(program),
            Err(Unloaded::Failed(error)) => Err(error),
            Err(Unloaded::Replaced(program)) => {
                let (exit, _) = self.run(Ok(program), Box::new(|_| None));
                let result = Err(Cause::InputDisturbed.about(self.source.name()));
                return Ran { exit, result };
            }
        };
        let parts = Parts::new(attempt.store, digest);
        let find_part = match self.plugin.reuse {
            Reuse::Allowed => parts.finder(),
            Reuse::Force | Reuse::Check => Box::new(|_: &[u8]| None),
        };
        let (exit, success) = self.run(program, find_part);
        let result = success.and_then(|success| {
            let made = &success.finished.parts;
            self.parts
                .set((parts.keep(made, &self.reporter), made.len()));
            self.record(attempt, &success)
        });
        Ran { exit, result }
    }

    /// Runs the plugin and makes its changes. The reason is why that cannot be stored.
    fn run(
        &self,
        program: Result<Program, PluginError>,
        find_part: FindPart,
    ) -> (Exit, Result<Success, Reason>) {
        let started = Instant::now();
        let mut finished =
            match program.and_then(|program| self.run_in_sandbox(&program, find_part)) {
                Ok(finished) => finished,
                Err(error) => return self.stop(error),
            };
        let duration = started.elapsed();
        let stood_still = observed::stood_still(&self.grants, &finished.log);
        let changes = std::mem::take(&mut finished.changes);
        let written = Written::new(&self.grants, changes, &finished.log, self.host.umask);
        match written.commit(&|path| self.output_folder(path)) {
            (_, Some(signal)) => return (Exit::Signal(signal), Err(Cause::Interrupted.reason())),
            (Err(error), _) => return self.stop(PluginError::Commit(error)),
            (Ok(()), None) => {}
        }
        let exit = Exit::Code(finished.status.into());
        let storable = match finished.stdin {
            _ if exit != Exit::SUCCESS => Err(Cause::Failed.about(exit)),
            _ if finished.printed.was_lost => Err(Cause::StreamLost.reason()),
            StdinUse::Consumed => Err(Cause::StdinConsumed.reason()),
            StdinUse::Untouched | StdinUse::FoundEmpty => stood_still,
        };
        (
            exit,
            storable.map(|()| Success {
                finished,
                written,
                duration,
            }),
        )
    }

    fn run_in_sandbox(
        &self,
        program: &Program,
        find_part: FindPart,
    ) -> Result<Finished, PluginError> {
        let setup = Setup {
            arguments: [self.source.name()]
                .into_iter()
                .chain(self.plugin.arguments.clone())
                .collect(),
            variables: self.plugin.variables.clone(),
            stdin: self.plugin.stdin.clone(),
            grants: self.grants.clone(),
            limits: self.plugin.limits,
            find_part,
        };
        sandbox::run(program, setup).map_err(|failure| match failure {
            Failure::Start(error) => self.source.invalid(format_args!("{error:#}")),
            Failure::Stopped(error) => error,
        })
    }

    fn stop(&self, error: PluginError) -> (Exit, Result<Success, Reason>) {
        let error = self.error.get_or_init(|| error);
        let is_wrong_call = matches!(
            error,
            PluginError::Invalid { .. } | PluginError::Unreadable { .. }
        );
        (
            Exit::Code(if is_wrong_call { 2 } else { 1 }),
            Err(Cause::PluginStopped.about(error)),
        )
    }

    fn record(&self, attempt: &Attempt, success: &Success) -> Result<Draft, Reason> {
        let Success {
            finished,
            written,
            duration,
        } = success;
        let mut capture = Capture::new(attempt.store, &self.reporter, None);
        finished
            .printed
            .turns()
            .for_each(|(stream, bytes)| capture.print(stream, bytes));
        let mut captured = capture.finish(&[], attempt.resolve)?;
        captured
            .blobs
            .extend(written.stage(attempt.store, &self.reporter)?);
        let mut record = Record {
            observations: observed::observations(&finished.log),
            trees: written.trees.clone(),
            transcript: captured.transcript,
            ..attempt.record(*duration)
        };
        if finished.stdin == StdinUse::FoundEmpty {
            record.conditions.stdin = Stdin::Empty;
        }
        Ok(Draft {
            record,
            blobs: captured.blobs,
        })
    }
}

/// Why there is no code for the digest in the key.
enum Unloaded {
    Failed(PluginError),
    /// The file has changed since. This is what it holds now.
    Replaced(Program),
}
