//! `autocache cc`: caches one compile by gcc or clang.

mod compiler;
mod miss;
mod searches;
mod surroundings;
mod untraced;

use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;

use autocache_core::command::Sharing;
use autocache_core::compiler::{Compile, Invocation, MAX_RESPONSE_BYTES, expand_response_files};
use autocache_core::environment::EnvironmentRules;
use autocache_core::fingerprint::Step;
use autocache_core::inputs::{self, Declared};
use autocache_core::path::show;
use autocache_core::place::Place;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Situation, Stdin};

pub use self::compiler::is_compiler_name;
use self::surroundings::Surroundings;
use super::{CommandStep, Finish, Input, Launch, RunRequest, launch};
use crate::disk::{core_path, native_path};
use crate::error::Result;
use crate::settings::{Flags, Settings};
use crate::step::{Attempt, Report, Reuse};
use crate::{clock, platform};

/// The type of the entries that `cc` stores.
pub(super) const KIND: &str = "object";

/// A compiler's command line, read.
struct Request {
    compile: Compile,
    /// Absolute, with no link in them. The key has what they hold, in place of their names.
    response_files: Vec<autocache_core::path::Path>,
}

impl Request {
    fn read(arguments: &[Vec<u8>]) -> Result<Self, Reason> {
        let mut response_files = Vec::new();
        let expanded = expand_response_files(arguments, |name| {
            let path = dunce::canonicalize(native_path(name)).ok()?;
            let (file, _) = platform::open_regular(&path).ok()?;
            response_files.push(core_path(&path));
            let mut text = Vec::new();
            let mut file = file.take(MAX_RESPONSE_BYTES as u64 + 1);
            file.read_to_end(&mut text).ok().map(|_| text)
        })?;
        Ok(Self {
            compile: Compile::parse(&expanded)?,
            response_files,
        })
    }
}

/// `command` is the compiler's name, then its arguments. An error is a wrong setting, and then nothing has run.
pub fn cc(command: Vec<OsString>) -> Result<(Finish, Settings)> {
    let arguments: Vec<Vec<u8>> = command[1..]
        .iter()
        .map(|word| word.as_encoded_bytes().to_vec())
        .collect();
    let read = Request::read(&arguments);
    let compile = read.as_ref().ok().map(|request| &request.compile);
    let source = compile.map(|compile| native_path(&compile.source));
    let source_folder = source
        .as_ref()
        .and_then(|source| dunce::canonicalize(source.with_file_name(".")).ok());
    let settings = Settings::load_from(Flags::default(), source_folder.as_deref())?;
    let request = RunRequest {
        command,
        inputs: Vec::from_iter(source),
        outputs: compile
            .iter()
            .flat_map(|compile| compile.outputs())
            .map(native_path)
            .collect(),
        trace: true,
        extra_key: Vec::new(),
        environment: EnvironmentRules::default(),
        key_stdin: false,
        sharing: Sharing::Relocatable,
        reuse: Reuse::Allowed,
        name: None,
    };
    let found = compiler::find(request.command[0].as_ref());
    let launch = |_: &EnvironmentRules| {
        Launch::of(
            &request.command,
            found.called.clone(),
            found.program.clone(),
        )
    };
    let finish = super::start(&request, &settings, KIND, launch, |step| {
        let looked_up = read
            .as_ref()
            .map_err(Reason::clone)
            .and_then(|read| step.look_up_compile(read, &found));
        Ok(looked_up.map_or_else(|reason| step.uncached(reason, Input::Ignored), Finish::Done))
    })?;
    Ok((finish, settings))
}

impl CommandStep<'_> {
    /// After an error nothing has run.
    fn look_up_compile(
        &self,
        request: &Request,
        found: &compiler::Found,
    ) -> Result<Report, Reason> {
        let compile = &request.compile;
        let compiler = self.describe(found, compile)?;
        // The tracer observes the source and the compiler too, and sees to it that they stand still.
        let source = Declared {
            outputs: Vec::new(),
            ..self.declared.clone()
        };
        let source = inputs::scan(&self.disk, &source, &[], clock::now()).map_err(|error| {
            Cause::Unreadable
                .about(show(&compile.source))
                .because(error)
        })?;
        let place = Place {
            root_aliases: Vec::new(),
            folder_aliases: Vec::new(),
            ..self.place.clone()
        };
        let invocation = Invocation {
            compiler: &compiler,
            compile,
            environment: &launch::environment(),
            rules: &self.rules,
            place: &place,
            logical_folder: self
                .place
                .folder_aliases
                .first()
                .map(|alias| alias.as_bytes()),
            platform: &format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
            umask: self.umask,
            processor: compile
                .targets_this_processor()
                .then(|| self.ask_about_processor(compile))
                .transpose()?,
        };
        let mut context = invocation.context()?;
        context.extend(searches::unusable_scratch());
        let step = Step {
            content: source.content,
            inputs: source.observations,
            context,
            dependencies: Vec::new(),
        };
        self.reporter
            .role_names
            .get_or_init(|| invocation.role_names());
        let core = &self.store.core;
        let surroundings = Surroundings {
            disk: &self.disk,
            invocation,
        };
        let attempt = Attempt {
            store: &self.store,
            reporter: &self.reporter,
            files: &surroundings,
            resolve: &|path| surroundings.resolve(path),
            declared: &self.declared,
            key: core.key(&core.fingerprint(step.content, &step.context, &step.dependencies)),
            step,
            situation: Situation {
                streams: platform::streams(),
                stdin: Stdin::Empty,
                place: place.id(),
            },
            choices: self.choices,
            umask: self.umask,
        };
        Ok(attempt.perform_rewriting(
            || true,
            &|stored| surroundings.dependency_file(stored),
            |_| self.compile(&attempt, &surroundings, request),
        ))
    }
}

/// A path from the compiler's own text, as `core` spells it.
fn respell(path: &[u8]) -> Vec<u8> {
    let native: PathBuf = native_path(path);
    core_path(&native).into_bytes()
}
