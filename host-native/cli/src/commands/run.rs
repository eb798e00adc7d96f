//! `run`.

use autocache::internal::{self, Finish, Flags, Member, Report, Reuse, RunRequest, Settings, tell};
use autocache_core::front::EnvironmentRules;
use autocache_core::record::Exit;
use autocache_core::report::Noun;

use super::Result;
use crate::{arguments, output};

pub fn run(arguments: arguments::Run, member: &Member) -> Result<Exit> {
    let flags = Flags {
        root: arguments.root,
        project: arguments.project,
        link: arguments.link.map(Into::into),
        max_size: None,
    };
    let settings = Settings::load(flags)?;
    let request = RunRequest {
        command: arguments.command,
        inputs: arguments.inputs,
        outputs: arguments.outputs,
        ignored: arguments.ignore,
        trace: arguments.trace,
        extra_key: arguments.key,
        environment: EnvironmentRules {
            strict: arguments.strict_env,
            keyed: arguments.env,
            ignored: arguments.ignore_env,
        },
        key_stdin: arguments.stdin,
        relocatable: arguments.relocatable,
        reuse: match (arguments.force, arguments.check) {
            (true, _) => Reuse::Force,
            (_, true) => Reuse::Check,
            _ => Reuse::Allowed,
        },
        name: arguments.name,
    };
    let verbose = arguments.verbose || settings.debug;
    let report = internal::run(&request, &settings);
    finish(report, Noun::Step, &settings, verbose, member)
}

/// Prints the step's messages, runs the command if the engine left it to be run without the cache, and logs the step.
pub fn finish(
    mut report: Report<Finish>,
    noun: Noun,
    settings: &Settings,
    verbose: bool,
    member: &Member,
) -> Result<Exit> {
    let step = member.take_messages(&mut report, noun);
    // The outer step would store our messages, and repeat them on each of its hits.
    let is_quiet = member.is_inside_step();
    if is_quiet || (member.is_in_build() && !verbose) {
        report.reasons.clear();
        report.warning = None;
    }
    if !matches!(report.output, Finish::WrongCall(_)) {
        tell(&report, verbose && !is_quiet);
    }
    let exit = match report.output {
        Finish::WrongCall(error) => return Err(error),
        Finish::Exit(exit) => exit,
        // We stay for the report to learn how long the command took.
        Finish::Exec(command) if member.logs_steps(settings) => exit_of(command.run_in_our_place()),
        Finish::Exec(command) => exit_of(command.exec()),
    };
    member.log_step(step, settings, exit == Exit::SUCCESS);
    Ok(exit)
}

/// How a command ended, after saying why if it could not be started.
pub fn exit_of(ran: std::result::Result<Exit, (Exit, String)>) -> Exit {
    ran.unwrap_or_else(|(exit, message)| {
        output::error(message);
        exit
    })
}
