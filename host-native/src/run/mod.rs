//! `autocache run`: caches any command by its inputs and outputs, declared or traced.

mod ambient;
mod cc;
mod declared;
mod launch;
mod look_up;
mod stdin;
mod traced;
mod watched;

use std::ffi::OsString;
use std::path::PathBuf;

use autocache_core::command::Sharing;
use autocache_core::environment::EnvironmentRules;
use autocache_core::inputs::Declared;
use autocache_core::place::Place;
use autocache_core::reason::{Cause, Reason};
use autocache_core::survey;

pub use cc::{cc, is_compiler_name};
pub(crate) use launch::feed;
pub use launch::{Bare, Ended, Input, Launch};

use self::ambient::AmbientFiles;
use crate::disk::{Disk, core_path};
use crate::error::Result;
use crate::platform;
use crate::settings::Settings;
use crate::step::{
    Capture, Choices, Exit, Identity, Report, Reporter, Reuse, detach_outputs, find_place,
};
use crate::store::{LinkMode, Store, Suspect};

/// The type of the entries that `run` stores.
const KIND: &str = "command";

/// What the user asked for.
#[derive(Debug, Clone)]
pub struct RunRequest {
    /// The tool's name, then its arguments. Not empty.
    pub command: Vec<OsString>,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    /// Trace the command even though it has inputs.
    pub trace: bool,
    pub extra_key: Vec<OsString>,
    pub environment: EnvironmentRules,
    /// Read standard input whole, and key on it.
    pub key_stdin: bool,
    pub sharing: Sharing,
    pub reuse: Reuse,
    pub name: Option<String>,
}

/// How `run` returns.
#[derive(Debug)]
pub enum Finish {
    Done(Report),
    /// The step cannot be cached and has not run yet. The caller prints the report, and then becomes the command.
    Uncached(Report, Box<Bare>),
}

/// An error is a wrong call, and then the command has not run.
pub fn run(request: &RunRequest, settings: &Settings) -> Result<Finish> {
    let launch = |rules: &EnvironmentRules| Launch::new(&request.command, rules);
    start(request, settings, KIND, launch, |step| step.look_up())
}

/// Calls `look_up` with the step, unless the cache is off or cannot be opened.
fn start(
    request: &RunRequest,
    settings: &Settings,
    kind: &str,
    launch: impl FnOnce(&EnvironmentRules) -> Launch,
    look_up: impl FnOnce(&CommandStep) -> Result<Finish>,
) -> Result<Finish> {
    let place = find_place(&settings.root, &settings.folder);
    let locate = |paths: &[PathBuf]| {
        paths
            .iter()
            .map(|path| place.locate(core_path(path).as_bytes()))
            .collect()
    };
    let mut declared = Declared {
        inputs: locate(&request.inputs),
        outputs: locate(&request.outputs),
        folder: place.current(),
        store: None,
    };
    let words: Vec<Vec<u8>> = request
        .command
        .iter()
        .map(|word| word.as_encoded_bytes().to_vec())
        .collect();
    let reporter = Reporter::new(Identity::new(
        &place,
        kind,
        &settings.project,
        request.name.as_deref(),
        // A compile that gains a dependency file is still the step that makes this object.
        match &declared.outputs[..] {
            [object, ..] if kind == cc::KIND => std::slice::from_ref(object),
            outputs => outputs,
        },
        &words,
    ));
    let mut rules = request.environment.clone();
    rules.keyed.extend_from_slice(&settings.env);
    rules.ignored.extend_from_slice(&settings.ignore_env);
    let launch = launch(&rules);

    let without_store = |reason| {
        Ok(Finish::Uncached(
            reporter.bypassed(None, Exit::SUCCESS, vec![reason]),
            launch.bare(),
        ))
    };
    // A hit inside a traced step would hide from the outer record what the command reads.
    if platform::tracer::is_watched() {
        return without_store(Cause::Nested.reason());
    }
    // A cache that is turned off is never created. One that exists may still have links among the outputs.
    if !settings.enabled
        && !settings
            .dir
            .as_ref()
            .is_some_and(|dir| dir.join("blobs").exists())
    {
        return without_store(Cause::Disabled.reason());
    }
    let opened = settings.open_store().and_then(|store| {
        Ok((
            store,
            Disk::new(settings.root.clone(), settings.folder.clone())?,
        ))
    });
    let (store, disk) = match opened {
        Ok(opened) => opened,
        Err(error) => return without_store(reporter.trouble(error)),
    };
    declared.store = Some(place.locate(core_path(store.folder()).as_bytes()));
    let choices = Choices {
        reuse: request.reuse,
        link: settings.link,
        lock_wait: settings.lock_wait,
        fences: settings.fences,
    };
    let step = CommandStep {
        request,
        store,
        disk,
        place,
        declared,
        words,
        rules,
        launch,
        reporter,
        choices,
        umask: platform::umask(),
    };
    if settings.enabled {
        look_up(&step)
    } else {
        Ok(step.uncached(Cause::Disabled.reason(), Input::Ignored))
    }
}

struct CommandStep<'a> {
    request: &'a RunRequest,
    store: Store,
    disk: Disk,
    place: Place,
    declared: Declared,
    words: Vec<Vec<u8>>,
    rules: EnvironmentRules,
    launch: Launch,
    reporter: Reporter,
    choices: Choices,
    umask: u32,
}

impl CommandStep<'_> {
    fn is_shared(&self) -> bool {
        self.request.sharing == Sharing::Relocatable
    }

    fn ambient_files(&self) -> AmbientFiles<'_> {
        AmbientFiles {
            disk: &self.disk,
            place: &self.place,
        }
    }

    fn capture(&self) -> Capture<'_> {
        let place = self.is_shared().then_some(&self.place);
        Capture::new(&self.store, &self.reporter, place)
    }

    /// Runs the command with no key.
    fn uncached(&self, reason: Reason, input: Input) -> Finish {
        let suspect = if self.choices.link == LinkMode::Hard {
            Suspect::AllReadOnly
        } else {
            Suspect::Blobs
        };
        let outputs = survey::survey(&self.disk, &self.declared).unwrap_or_default();
        detach_outputs(
            &self.store,
            &self.reporter,
            &outputs,
            &|path| self.disk.resolve(path),
            suspect,
            self.umask,
        );
        let store = (!reason.is(Cause::Disabled)).then_some(&self.store);
        if self.declared.outputs.is_empty() && !matches!(input, Input::Fed(_)) || store.is_none() {
            return Finish::Uncached(
                self.reporter.bypassed(store, Exit::SUCCESS, vec![reason]),
                self.launch.bare(),
            );
        }
        // Steps that run beside this one have to hear that it writes to their outputs.
        let _claim = self.reporter.unless_trouble(
            self.store.claim(
                self.declared
                    .outputs
                    .iter()
                    .map(|path| self.disk.resolve(path)),
            ),
        );
        let (exit, _) =
            self.launch
                .supervise(&self.reporter, platform::streams(), input, &mut |_, _| {});
        Finish::Done(self.reporter.bypassed(store, exit, vec![reason]))
    }
}
