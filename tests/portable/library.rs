//! The library, in this process and in a tool.

use std::process::Command;

use autocache::VerificationCache;

use crate::machine::{Machine, built, settle};

pub fn generate(machine: &Machine) -> Command {
    let mut command = machine.command(&built("portable-tool"));
    command.arg("generate|src/word");
    command
}

#[test]
fn a_generated_module_follows_what_it_read() {
    let mut machine = Machine::new();
    machine.write("src/word", "one");
    machine.miss(generate(&machine));
    machine.enter("second");
    machine.write("src/word", "one");
    assert_eq!(machine.hit(generate(&machine)), "ONE");
    machine.write("src/word", "two");
    assert_eq!(machine.miss(generate(&machine)), "TWO");
}

#[test]
fn a_check_stands_until_a_file_changes_even_if_it_keeps_its_size_and_time() {
    let machine = Machine::new();
    // What the file holds, and whether it had to be read.
    let check = || {
        let mut was_read = false;
        let cache = VerificationCache::<String>::new(".checked");
        let texts = cache.verify(&machine.checkout, "1", ["data"], |name, sources| {
            was_read = true;
            std::fs::read_to_string(sources.path(name))
        });
        (texts.unwrap().concat(), was_read)
    };
    machine.write("data", "one");
    settle();
    assert_eq!(
        [check(), check()],
        [("one".into(), true), ("one".into(), false)]
    );
    machine.write_in_secret("data", "two");
    assert_eq!(check(), ("two".into(), true));
}
