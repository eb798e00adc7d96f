//! `run`.

use autocache::internal::{self, Finish, Flags, Report, Reuse, RunRequest, Settings, tell};
use autocache_core::front::EnvironmentRules;
use autocache_core::front::run::Sharing;
use autocache_core::record::Exit;

use super::Result;
use crate::{arguments, output};

pub fn run(arguments: arguments::Run) -> Result<Exit> {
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
        sharing: if arguments.relocatable {
            Sharing::Relocatable
        } else {
            Sharing::Bound
        },
        reuse: match (arguments.force, arguments.check) {
            (true, _) => Reuse::Force,
            (_, true) => Reuse::Check,
            _ => Reuse::Allowed,
        },
        name: arguments.name,
    };
    let verbose = arguments.verbose || settings.debug;
    finish(internal::run(&request, &settings), verbose)
}

/// Prints the step's messages, and runs the command if the engine left it to be run without the cache.
pub fn finish(report: Report<Finish>, verbose: bool) -> Result<Exit> {
    if !matches!(report.output, Finish::WrongCall(_)) {
        tell(&report, verbose);
    }
    match report.output {
        Finish::WrongCall(error) => Err(error),
        Finish::Exit(exit) => Ok(exit),
        Finish::Exec(command) => Ok(command.exec().unwrap_or_else(|(exit, message)| {
            output::error(message);
            exit
        })),
    }
}
