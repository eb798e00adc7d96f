//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod browser;
mod demo;
mod playground;
mod release;
mod setup;
mod store;
mod systems;
mod test;

use std::process::ExitCode;

use xtask::{cargo, process, scratch};

const USAGE: &str = "\
Usage: cargo xtask TASK

  setup           install what the tests need and this machine lacks
  test [FILTER]   check formatting, licences, lints and the other systems, then run the tests
  systems [macos|windows|aarch64] [FILTER]
                  type-check for macOS, and test for Windows under Wine and AArch64 under QEMU
  demo            build libffi cold, then a fresh copy from the cache
  bench [FILTER]  measure beside the peers; FILTER is part of a group's name
  playground [--port N] [--no-serve]
                  build the browser playground, and serve it on 127.0.0.1
  component       build the core component, and print its path
  reasons         print the miss reasons that the browser package reports itself, as JSON
  example-plugin  build the example plugin, and print its path
  dist            make the archive of the programs in target/dist, and try it
  try-install     install the last commit with `cargo install --git`, and try the programs
  package         make the crates' archives in target/package, and try publishing them without uploading
  snapshots       rewrite the snapshots of the public interface
  fixture         keep this version's store, remotes, browser storage and interface, which later releases are tested against";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let result = match arguments[..] {
        ["help" | "--help" | "-h"] | [_, "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        ["setup"] => setup::run(),
        ["test"] => test::run(None),
        ["test", filter] => test::run(Some(filter)),
        ["systems", ref words @ ..] => systems::run(words),
        ["playground", ref options @ ..] => playground::run(options),
        ["component"] => browser::component().map(|path| println!("{}", path.display())),
        ["reasons"] => {
            println!("{}", browser::reasons());
            Ok(())
        }
        ["example-plugin"] => setup::targets::WASM
            .provide()
            .and_then(|_| xtask::guests::markdown())
            .map(|path| println!("{}", path.display())),
        ["dist"] => release::dist(),
        ["try-install"] => release::try_install(),
        ["package"] => release::package(&["publish", "--dry-run"]),
        ["snapshots"] => release::snapshots(),
        ["fixture"] => release::fixture(),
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
