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
    let mut report = internal::run(&request, &settings);
    member.log_step(
        &mut report,
        &internal::program_name(&request.command[0]),
        Noun::Step,
    );
    finish(report, verbose, member)
}

/// Prints the step's messages, and runs the command if the engine left it to be run without the cache.
pub fn finish(mut report: Report<Finish>, verbose: bool, member: &Member) -> Result<Exit> {
    // The outer step would store our messages, and repeat them on each of its hits.
    let is_quiet = member.is_inside_step();
    if is_quiet || (member.is_in_build() && !verbose) {
        report.reasons.clear();
        report.warning = None;
    }
    if !matches!(report.output, Finish::WrongCall(_)) {
        tell(&report, verbose && !is_quiet);
    }
    match report.output {
        Finish::WrongCall(error) => Err(error),
        Finish::Exit(exit) => Ok(exit),
        Finish::Exec(command) => Ok(exit_of(command.exec())),
    }
}

/// How a command ended, after saying why if it could not be started.
pub fn exit_of(ran: std::result::Result<Exit, (Exit, String)>) -> Exit {
    ran.unwrap_or_else(|(exit, message)| {
        output::error(message);
        exit
    })
}
