//! `autocache run` with declared inputs.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use crate::machine::{Machine, built, settle};

const COPY: &str = "--in in --out out";

#[test]
fn a_hit_restores_files_and_output_and_an_edit_is_named() {
    let machine = Machine::new();
    let step = || machine.step(COPY, &["copy|in/a|out/deep/a", "say|done"]);
    machine.write("in/a", "one");
    machine.miss(step());
    machine.remove("out");
    assert_eq!(machine.hit(step()), "done\n");
    assert_eq!(machine.read("out/deep/a"), "one");
    machine.write("in/a", "two");
    machine.miss_because("`in/a` changed", step());
    machine.write("in/a", "one");
    machine.hit(step());
    assert_eq!(machine.read("out/deep/a"), "one");
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_a_miss() {
    let machine = Machine::new();
    let step = || machine.step(COPY, &["copy|in|out"]);
    machine.write("in", "one");
    settle();
    machine.miss(step());
    machine.hit(step());
    machine.write_in_secret("in", "two");
    machine.miss_because("`in` changed", step());
}

#[test]
fn checkouts_share_a_result_whose_arguments_hold_the_root() {
    let mut machine = Machine::new();
    let step = |machine: &Machine| {
        machine.write("in", "one");
        let (from, to) = (machine.path("in"), machine.path("out"));
        let mut step = machine.call("run --relocatable --in");
        step.arg(&from)
            .arg("--out")
            .arg(&to)
            .args(["--", "portable-tool"]);
        step.arg(format!("copy|{}|{}", from.display(), to.display()));
        step
    };
    machine.miss(step(&machine));
    machine.enter("second");
    machine.hit(step(&machine));
    assert_eq!(machine.read("out"), "one");
}

#[test]
fn a_result_that_holds_the_root_is_not_shared() {
    let orders: &[_] = match cfg!(windows) {
        true => &["folder|out", "wide-folder|out"],
        false => &["folder|out"],
    };
    for order in orders {
        let mut machine = Machine::new();
        for checkout in ["app", "second"] {
            machine.enter(checkout);
            machine.write("in", "");
            machine.miss(machine.step("--relocatable --in in --out out", &[order]));
        }
    }
}

fn long(folder: &str) -> String {
    format!(
        "{folder}/{}a",
        "a-folder-with-a-rather-long-name/".repeat(12)
    )
}

#[test]
fn an_input_may_have_a_long_path() {
    let machine = Machine::new();
    let step = || machine.step(COPY, &[&format!("copy|{}|out", long("in"))]);
    machine.write(&long("in"), "one");
    machine.miss(step());
    machine.hit(step());
    machine.write(&long("in"), "two");
    machine.miss_because("changed", step());
}

#[test]
fn an_output_may_have_a_long_path() {
    let machine = Machine::new();
    let step = || machine.step(COPY, &[&format!("copy|in|{}", long("out"))]);
    machine.write("in", "one");
    machine.miss(step());
    machine.remove("out");
    machine.hit(step());
    assert_eq!(machine.read(&long("out")), "one");
}

#[test]
fn a_name_that_changes_only_in_case_is_a_miss() {
    let machine = Machine::new();
    let step = || machine.step("--in in", &["say|done"]);
    machine.write("in/name", "");
    machine.miss(step());
    machine.remove("in/name");
    machine.write("in/NAME", "");
    machine.miss_because("NAME", step());
}

#[test]
fn a_hit_replaces_a_file_that_is_open_and_a_program_that_is_running() {
    let machine = Machine::new();
    let program = format!("out/tool{}", std::env::consts::EXE_SUFFIX);
    let step = || machine.step(COPY, &["copy|in|out/text", &format!("copy|in|{program}")]);
    let put_program = || fs::copy(built("portable-tool"), machine.path(&program)).unwrap();
    machine.write("in", "new");
    machine.write("out/text", "old");
    put_program();
    machine.miss(step());

    machine.write("out/text", "old");
    let mut open = File::open(machine.path("out/text")).unwrap();
    put_program();
    let mut running = machine.command(&machine.path(&program));
    let mut running = running.arg("wait").stdin(Stdio::piped()).spawn().unwrap();
    machine.hit(step());
    running.wait().unwrap();

    let mut old = String::new();
    open.read_to_string(&mut old).unwrap();
    assert_eq!(
        [old, machine.read("out/text"), machine.read(&program)],
        ["old", "new", "new"]
    );
}

#[test]
fn steps_that_miss_at_once_run_once() {
    let machine = Machine::new();
    machine.write("in", "one");
    let start = |_| {
        machine
            .step("--in in", &["pause", "say|done"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for step in [(); 3].map(start) {
        assert_eq!(step.wait_with_output().unwrap().stdout, b"done\n");
    }
    assert_eq!(machine.runs(), 1);
}

#[test]
fn a_failure_keeps_its_status_and_is_not_stored() {
    let machine = Machine::new();
    machine.write("in", "one");
    let failed = machine.step("--in in", &["nonsense"]).output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert_eq!(machine.json("stats")["entries"], 0);
}
