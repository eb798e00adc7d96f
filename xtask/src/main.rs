//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod browser;
mod cargo;
mod demo;
mod package;
mod playground;
mod process;
mod scratch;
mod setup;
mod store;
mod test;

use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  setup           install what the tests need and this machine lacks
  test [FILTER]   check formatting, lints and the WebAssembly build, then run the tests
  demo            build Lua cold, then from the cache in a second checkout
  bench [FILTER]  measure beside the peers; FILTER is part of a group's name
  playground [--port N] [--no-serve]
                  build the browser playground, and serve it on 127.0.0.1
  component       build the core component, and print its path
  example-plugin  build the example plugin, and print its path
  package         make the crates' archives";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let result = match arguments[..] {
        ["help" | "--help" | "-h"] | [_, "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["setup"] => setup::run().map(drop),
        ["test"] => test::run(None),
        ["test", filter] => test::run(Some(filter)),
        ["playground", ref options @ ..] => playground::run(options),
        ["component"] => browser::component().map(|path| println!("{}", path.display())),
        ["example-plugin"] => setup::wasm::provide()
            .and_then(|_| xtask::guests::markdown())
            .map(|path| println!("{}", path.display())),
        ["package"] => package::run(),
        ["demo"] => demo::run(),
        ["bench"] => bench::run(""),
        ["bench", filter] => bench::run(filter),
        [bench::peak::TASK, report, program, ref arguments @ ..] => {
            bench::peak::launch(report, program, arguments)
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("xtask: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
