//! `autocache plugin`.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::machine::Machine;

/// An emulated system has no cargo, so it is handed the file.
static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    let given = env::var_os("AUTOCACHE_TEST_PROBE");
    given.map_or_else(|| xtask::guests::probe().unwrap(), PathBuf::from)
});

/// No guest can start within this limit, so a call that succeeds under it ran none.
pub const NO_ROOM_TO_RUN: &str = "--out out --max-memory 1";

pub fn probe(machine: &Machine, options: &str, orders: &[&str]) -> Command {
    let mut command = machine.call(&format!("plugin {options}"));
    command.arg(&*PROBE).arg("--").args(orders);
    command
}

#[test]
fn a_plugin_hits_in_any_checkout_until_what_it_read_changes() {
    let mut machine = Machine::new();
    let orders = [
        "ls src",
        "mkdir out/deep",
        "copy src/a out/deep/a",
        "write tmp/a x",
    ];
    machine.write("src/a", "one");
    machine.miss(probe(&machine, "--out out", &orders));
    machine.enter("second");
    machine.write("src/a", "one");
    assert_eq!(machine.hit(probe(&machine, NO_ROOM_TO_RUN, &orders)), "a\n");
    assert_eq!(machine.read("out/deep/a"), "one");
    machine.remove("out");
    machine.write("src/a", "two");
    machine.miss_because("`src/a` changed", probe(&machine, "--out out", &orders));
}
