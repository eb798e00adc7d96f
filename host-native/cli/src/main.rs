//! The `autocache` command: arguments and printing.

mod arguments;
mod call;
mod commands;
mod output;
mod progress;
mod table;

use autocache::CacheError;
use autocache::internal::{Member, end_process, secrets};
use autocache_core::record::Exit;
use clap::Parser;

use arguments::{Arguments, Command};
use call::Call;
use commands::{
    Status, build, cc, config, digest, doctor, entries, explain, init, maintain, named, plugin,
    remote, report, run, stats,
};

fn main() {
    if let Some(exit) = autocache::internal::serve_relay() {
        end_process(exit);
    }
    if let Some(ended) = autocache::internal::serve_privileged_program() {
        end_process(ended.unwrap_or_else(|error| {
            output::error(format_args!("cannot run a privileged program: {error}"));
            Exit::Code(126)
        }));
    }
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "--found")
    {
        autocache::internal::start_in_front_of_step();
    }
    autocache::internal::survive_file_limit();
    // `plugin` becomes another of our programs, which needs the build and the secrets, and gives a plugin no variables.
    let is_plugin = std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "plugin");
    let mut member = match is_plugin {
        true => Member::of_none(),
        false => Member::of_this_process(|wait| output::note(wait)),
    };
    if !is_plugin {
        secrets::withhold();
    }
    let status = match Call::of_this_process(member.is_in_build()) {
        Call::Compile(command) => cc::cc(command, &member).map(|exit| end_process(exit)),
        Call::Prefix(command, found_at) => {
            build::prefix(command, found_at, &mut member).map(|exit| end_process(exit))
        }
        Call::Command => perform(Arguments::parse(), &member),
    };
    let status = status.unwrap_or_else(|error: CacheError| {
        output::error(error);
        Status::WrongCall
    });
    end_process(Exit::Code(status as i32))
}

fn perform(Arguments { check, command }: Arguments, member: &Member) -> commands::Result {
    if check {
        if !matches!(
            command,
            Command::Cc(_) | Command::Run(_) | Command::Plugin { .. }
        ) {
            return Err(CacheError::Invalid(
                "--check goes before a program, as in `autocache --check make`".into(),
            ));
        }
        autocache::internal::check_every_step();
    }
    match command {
        Command::Cc(arguments) => cc::cc(arguments.command, member).map(|exit| end_process(exit)),
        Command::Run(arguments) => run::run(arguments, member).map(|exit| end_process(exit)),
        Command::Report(arguments) => report::report(&arguments),
        Command::Plugin { .. } => plugin::hand_over().map(|exit| end_process(exit)),
        Command::Explain(arguments) => explain::explain(&arguments),
        Command::Stats(arguments) => stats::stats(&arguments),
        Command::List(arguments) => entries::list(&arguments),
        Command::Inspect(arguments) => entries::inspect(&arguments),
        Command::Put(arguments) => named::put(arguments),
        Command::Get(arguments) => named::get(arguments),
        Command::Remove(arguments) => named::remove(&arguments),
        Command::Digest(arguments) => digest::digest(&arguments),
        Command::Verify(arguments) => maintain::verify(&arguments),
        Command::Prune(arguments) if arguments.remote => remote::prune(&arguments),
        Command::Prune(arguments) => maintain::prune(&arguments),
        Command::Clear(arguments) => maintain::clear(&arguments),
        Command::Push(arguments) => remote::push(&arguments),
        Command::Pull(arguments) => remote::pull(&arguments),
        Command::Keygen(arguments) => remote::keygen(&arguments),
        Command::Init(arguments) => init::init(&arguments),
        Command::Doctor(arguments) => doctor::doctor(&arguments),
        Command::Config(arguments) => config::config(&arguments),
        Command::Completions(arguments) => config::completions(&arguments),
    }
}
