//! Finds out what a program is, and hands it to the front end that takes it.

use std::ffi::OsString;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use autocache_core::base::Digest;
use autocache_core::front::build::{Noun, Role, StdinUse, Tool};
use autocache_core::front::rust::is_rustc;
use autocache_core::front::{EnvironmentRules, StepSettings};
use autocache_core::record::Exit;
use autocache_core::report::Line;
use autocache_core::tools::starts_unseen;

use super::log::Member;
use crate::disk::{core_path, native_path};
use crate::engine::{Report, Reuse};
use crate::error::Result;
use crate::front::command::{CommandStep, Finish, as_bytes};
use crate::front::run::{self, Found, RunRequest};
use crate::front::{cc, rust};
use crate::platform::{self, finder};
use crate::process::{Caller, Environment, Launch};
use crate::settings::{Flags, Settings, find_root};

/// How much of a script is searched for the name of the tool that wrote it.
const SCRIPT_START: u64 = 1024;

pub enum Done {
    /// A step, with what to call several like it.
    Step(Box<Report<Finish>>, Box<Settings>, Noun),
    /// The program was not a step. An error comes with a message for the user.
    Ran(std::result::Result<Exit, (Exit, String)>),
}

pub struct Prefixed {
    pub done: Done,
    pub is_verbose: bool,
}

/// `command` is not empty. `found_at` is the file that a build was about to run for it. `warn` is told if no step can be found.
pub fn prefix(
    member: &mut Member,
    mut command: Vec<OsString>,
    found_at: Option<PathBuf>,
    warn: impl Fn(String),
) -> Result<Prefixed> {
    let environment = Environment::of_this_process();
    let find = |name: &OsString| environment.find_programs(name.as_ref()).next();
    if let Some(path) = found_at.filter(|path| Some(path) != find(&command[0]).as_ref()) {
        // A program may act on the name that it is called by, so one that is called by another is left alone.
        if path.file_name() != std::path::Path::new(&command[0]).file_name() {
            let done = Done::Ran(
                Launch::of_program(command, path)
                    .finding_steps(member.build.clone())
                    .exec(),
            );
            return Ok(Prefixed {
                done,
                is_verbose: false,
            });
        }
        command[0] = path.into();
    }
    let is_in_script = member.build.as_ref().is_some_and(|build| build.is_watched);
    let folder = platform::current_folder().unwrap_or_default();
    let role_of = |command: &[OsString], settings: &StepSettings| {
        let role = role_of(command, settings, &folder, &environment);
        match is_in_script {
            true => role.in_build_script(environment.get("CARGO_CRATE_NAME").is_some()),
            false => role,
        }
    };
    let mut without_caches = command.clone();
    // A cache that has to stay is no step, and the compiler that it starts is found.
    let _ = cc::skip_launchers(&mut without_caches);
    let bare = cc::without_farm(without_caches.clone());
    let mut role = role_of(&bare, &StepSettings::default());
    if role == Role::Compile {
        command = without_caches;
    } else if role.is_of_compiler() || is_rustc(bare[0].as_encoded_bytes()) {
        command = bare.clone();
    } else if bare != command {
        role = role_of(&command, &StepSettings::default());
    }
    let by_own_front_end = match role {
        Role::Compile => Some((cc::cc(command.clone())?, Noun::Compile)),
        Role::Crate => Some((rust::compile(command.clone())?, Noun::Crate)),
        Role::BuildScript => rust::run_script(&command)?.map(|ran| (ran, Noun::BuildScript)),
        _ => None,
    };
    if let Some(((report, settings), noun)) = by_own_front_end {
        return Ok(Prefixed {
            is_verbose: settings.debug,
            done: Done::Step(report.into(), settings.into(), noun),
        });
    }

    let settings = settings_for(&role, &command, &folder)?;
    let caller = Caller::of_this_process(&settings);
    let own = CommandStep::settings(
        &settings,
        &caller,
        &as_bytes(&command),
        StepSettings::default(),
    );
    let file_of = |tool: &Tool| {
        core_path(&dunce::canonicalize(locate(&tool.word, &environment)).unwrap_or_default())
    };
    let role = match role_of(&command, &own) {
        // A script that starts itself again, under another shell or through `env`, is still one step.
        Role::Step(tool)
            if member
                .build
                .as_ref()
                .is_some_and(|build| build.step == file_of(&tool)) =>
        {
            Role::Other
        }
        role => role,
    };
    let looks_inside = match &role {
        Role::Step(tool) => tool.has_steps_inside(),
        role => matches!(role, Role::Other | Role::BuildScript),
    };
    // A lone link is one of many that some other build starts, so it gets no report.
    let is_a_build = looks_inside || matches!(&role, Role::Step(tool) if !tool.is_of_toolchain());
    if is_a_build && find(&command[0]).is_some() {
        let shown = command.join(" ".as_ref()).to_string_lossy().into_owned();
        if let Err(error) = member.start_build(&settings, shown) {
            warn(format!("this build runs without the cache: {error}"));
        }
    }
    let build = member.build.clone().and_then(|build| match looks_inside {
        true => Some(build),
        // With the library, an idle tool tells the report how long it took.
        false => (is_in_script || role == Role::IdleTool).then(|| build.without_steps()),
    });
    let is_verbose = settings.debug;
    let done = match role {
        Role::Step(tool) => {
            let file = file_of(&tool);
            let noun = tool.noun();
            let found = Found {
                program: tool
                    .is_driver()
                    .then(|| cc::prepare_link(&mut command, &settings)),
                build: build.map(|build| build.inside(std::process::id(), file)),
                tool,
            };
            Done::Step(
                run::perform(
                    &request(command, &found.tool, &caller),
                    &settings,
                    Some(&found),
                )
                .into(),
                settings.into(),
                noun,
            )
        }
        _ => {
            let launch = Launch::new(command, &environment, &EnvironmentRules::default())
                .finding_steps(build);
            if !member.is_first() {
                Done::Ran(launch.exec())
            } else {
                let closed = launch.program().filter(|program| {
                    !finder::can_preload_into(program)
                        || starts_unseen(core_path(program).as_bytes())
                });
                closed
                    .into_iter()
                    .for_each(|program| member.add(&Line::Closed(core_path(program).to_string())));
                Done::Ran(launch.run_in_our_place())
            }
        }
    };
    Ok(Prefixed { done, is_verbose })
}

/// A test of the compiler has its scratch folder for a checkout. CMake belongs to the checkout of its project, wherever it runs.
fn settings_for(role: &Role, command: &[OsString], folder: &std::path::Path) -> Result<Settings> {
    let Role::Step(tool) = role else {
        return Settings::load(Flags::default());
    };
    let words = as_bytes(&command[1..]);
    let tops = tool.top_files(&Vec::from_iter(words.iter().map(Vec::as_slice)));
    let project =
        (tops.iter()).find_map(|top| dunce::canonicalize(native_path(top.as_bytes())).ok());
    let project = project.filter(|project| find_root(project).is_some());
    let mut settings = Settings::load_from(Flags::default(), project.as_deref())?;
    if tool.is_probe {
        settings.root = folder.into();
    }
    Ok(settings)
}

/// The file of a program, or of a script that an interpreter is given.
fn locate(word: &[u8], environment: &Environment) -> PathBuf {
    let path = native_path(word);
    match path.is_file() {
        true => path,
        false => environment.find_programs(&path).next().unwrap_or_default(),
    }
}

fn role_of(
    command: &[OsString],
    settings: &StepSettings,
    folder: &std::path::Path,
    environment: &Environment,
) -> Role {
    let words = as_bytes(command);
    let read_start = |word: &[u8]| {
        let mut start = Vec::new();
        let opened = platform::open_regular(&locate(word, environment));
        // A script that cannot be read is not recognised, and the shell will say why.
        let _ = opened.and_then(|(file, _)| file.take(SCRIPT_START).read_to_end(&mut start));
        start
    };
    Role::of(
        &Vec::from_iter(words.iter().map(Vec::as_slice)),
        settings,
        &core_path(folder),
        || cc::form_of(&words[1..]),
        read_start,
    )
}

fn request(command: Vec<OsString>, tool: &Tool, caller: &Caller) -> RunRequest {
    let source = tool.source.iter().map(|source| native_path(source));
    let outputs = tool.output.iter().map(|output| native_path(output));
    // Any step may write in the checkout.
    let is_named = |output: &PathBuf| {
        let located = caller.locate(output);
        !tool.is_cmake() || !(located.is_empty() || located.is_plain())
    };
    // Many tests have the same arguments, and a key has room for only a few records.
    let own_files = command[1..]
        .iter()
        .filter(|word| tool.is_probe && caller.locate(word.as_ref()).is_plain());
    let digests =
        own_files.filter_map(|file| Some(Digest::of(platform::read_regular(file.as_ref())?)));
    let cache_files = tool.cache_files(&as_bytes(&command[1..]));
    RunRequest {
        inputs: Vec::from_iter(source.filter(|source| !tool.is_probe && source.is_file())),
        outputs: outputs.filter(is_named).collect(),
        ignored: Vec::from_iter(cache_files.iter().map(|it| native_path(it.as_bytes()))),
        extra_key: digests.map(|digest| digest.to_string().into()).collect(),
        key_stdin: tool.stdin == StdinUse::Source && !std::io::stdin().is_terminal(),
        command,
        trace: true,
        environment: EnvironmentRules::default(),
        relocatable: false,
        reuse: Reuse::Allowed,
        name: None,
    }
}
