//! The `autocache` command: arguments and printing.

mod arguments;
mod commands;
mod output;
mod progress;
mod table;

use autocache::CacheError;
use autocache::internal::end_process;
use autocache_core::record::Exit;

use arguments::{Arguments, Command};
use commands::{
    Status, cc, config, digest, entries, explain, maintain, named, plugin, remote, run, stats,
};

fn main() {
    autocache::internal::survive_file_limit();
    let command = cc::called_as_compiler().map_or_else(
        || Arguments::read().command,
        |command| Command::Cc(arguments::Cc { command }),
    );
    let status = match command {
        Command::Cc(arguments) => cc::cc(arguments.command).map(|exit| end_process(exit)),
        Command::Run(arguments) => run::run(arguments).map(|exit| end_process(exit)),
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
        Command::Prune(arguments) => maintain::prune(&arguments),
        Command::Clear(arguments) => maintain::clear(&arguments),
        Command::Push(arguments) => remote::push(&arguments),
        Command::Pull(arguments) => remote::pull(&arguments),
        Command::Keygen(arguments) => remote::keygen(&arguments),
        Command::Config(arguments) => config::config(&arguments),
        Command::Completions(arguments) => config::completions(&arguments),
    };
    let status = status.unwrap_or_else(|error: CacheError| {
        output::error(error);
        Status::WrongCall
    });
    end_process(Exit::Code(status as i32))
}
