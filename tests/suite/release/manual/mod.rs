//! Runs the commands that the README and `docs/` show. Each page is one shell in one new checkout.

mod cases;
mod examples;
mod links;

use std::fs;

use xtask::guests::{self, workspace};
use xtask::servers::Nginx;

use self::cases::{EXCUSED, IN_A_WORKSPACE, PRESUMED, STAND_INS};
use self::examples::Example;
use super::built;
use crate::harness::World;

/// A command that holds one of these could install something or reach another machine.
const NEVER_RUN: [&str; 8] = [
    "://", "cargo ", "npm i", "npm ci", "npm exec", "npx ", "rustup ", "sudo ",
];

/// Each page's path in the repository, and its text.
fn texts() -> Vec<(String, String)> {
    let pages_in = |folder: &'static str| {
        let entries = fs::read_dir(workspace().join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let pages = ["docs", "docs/reference"].into_iter().flat_map(pages_in);
    let pages = pages
        .filter(|page| page.ends_with(".md"))
        .chain(["README.md".into()]);
    let read = |page: &str| fs::read_to_string(workspace().join(page)).unwrap();
    pages.map(|page| (page.clone(), read(&page))).collect()
}

/// Each page's path, and its examples.
fn pages() -> Vec<(String, Vec<Example>)> {
    let texts = texts().into_iter();
    texts
        .map(|(page, text)| (page, examples::find(&text)))
        .collect()
}

#[test]
fn every_command_works_and_prints_what_is_shown() {
    let nginx = Nginx::start(None).unwrap();
    for (page, mut examples) in pages() {
        examples.retain(|one| {
            !EXCUSED
                .iter()
                .any(|(start, _)| one.command.starts_with(start))
        });
        run_page(&page, &examples, &nginx);
    }
}

fn run_page(page: &str, examples: &[Example], nginx: &Nginx) {
    let presumed = PRESUMED.iter().find(|(name, _)| *name == page);
    let mut script = format!("{}\n", presumed.map_or("", |(_, script)| script));
    for (index, example) in examples.iter().enumerate() {
        let replace = |command: String, (text, other): &(&str, &str)| command.replace(text, other);
        let command = STAND_INS.iter().fold(example.command.clone(), replace);
        assert!(
            !NEVER_RUN.iter().any(|text| command.contains(text)),
            "{page}: `{command}` needs a stand-in or an excuse in cases.rs"
        );
        // `-e` ends the shell at a failure, but not at one before an `&&`. The second file shows both.
        script += &format!("{{ {command}\n}} >~/{index}.printed 2>&1; echo $? >~/{index}.status\n");
    }

    let world = World::new();
    if page == IN_A_WORKSPACE {
        xtask::typescript::checkout(&world.path("app")).unwrap();
    }
    let shell = world
        .checkout("app")
        .call("bash")
        .words("-e -o pipefail -c")
        .arg(script);
    let finished = shell
        .env("REPOSITORY", workspace())
        .env("BUILT", built(""))
        .env(
            "TOOLCHAIN",
            std::path::Path::new(env!("CARGO")).with_file_name(""),
        )
        .env("EXAMPLE_PLUGIN", guests::markdown().unwrap())
        .env("SERVER", format!("http://127.0.0.1:{}", nginx.port))
        .env("AUTO_CACHE_REMOTE_TOKEN", Nginx::WRITE_TOKEN)
        .run();
    for (index, Example { command, shown }) in examples.iter().enumerate() {
        let read = |end| fs::read_to_string(world.path(format!("home/{index}.{end}")));
        let printed = read("printed").unwrap_or_else(|_| finished.err());
        let succeeded = read("status").is_ok_and(|status| status == "0\n");
        assert!(
            succeeded && !printed.contains("autocache: warning"),
            "{page}: `{command}` failed:\n{printed}"
        );
        if let Some(shown) = shown {
            assert!(
                examples::matches(shown, &printed),
                "{page}: `{command}` is shown to print:\n{shown}but it printed:\n{printed}"
            );
        }
    }
}

#[test]
fn every_case_is_still_needed() {
    let pages = pages();
    let commands = || {
        pages
            .iter()
            .flat_map(|(_, examples)| examples)
            .map(|one| &one.command)
    };
    for (start, _) in EXCUSED {
        assert!(
            commands().any(|command| command.starts_with(start)),
            "{start}"
        );
    }
    for (text, _) in STAND_INS {
        assert!(commands().any(|command| command.contains(text)), "{text}");
    }
    for (name, _) in PRESUMED {
        let is_used = |(page, examples): &(String, Vec<_>)| page == name && !examples.is_empty();
        assert!(pages.iter().any(is_used), "{name}");
    }
}
