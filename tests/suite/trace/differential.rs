//! Random programs of system calls on random trees, each step compared with the bare command in a second tree.
//!
//! `AUTOCACHE_TORTURE_STEPS=200000 cargo xtask test trace::differential` is the long run. `AUTOCACHE_TORTURE_SEED` varies it.

use fastrand::Rng;

use crate::harness::{CLOCK, Call, Folder, World, built_from_c, torture_setting};

const STEPS_OF_A_PROGRAM: u64 = 25;
const PATHS: [&str; 12] = [
    "a", "b", "c", "d", "d/a", "d/b", "d/e", "d/e/a", "d/../a", "l", "l/a", "d/",
];
/// Links lead only to these, so that no call leaves the tree.
const TARGETS: [&str; 5] = ["a", "b", "d", "d/a", "l"];
const MODES: [&str; 8] = ["0", "200", "300", "444", "555", "600", "644", "755"];
const ONE_PATH: [&str; 17] = [
    "read", "read", "stat", "lstat", "readlink", "list", "write", "write", "replace", "create",
    "append", "edit", "mkdir", "rmdir", "unlink", "unlink", "touch",
];
const TREE: [&str; 6] = [
    "write a 1",
    "write b 22",
    "mkdir d",
    "write d/a 3",
    "mkdir d/e",
    "symlink l d",
];

fn random_call(random: &mut Rng) -> String {
    let [path, other] = [(); 2].map(|()| random.choice(PATHS).unwrap());
    match random.u8(..28) {
        0..3 => format!("chmod {path} {}", random.choice(MODES).unwrap()),
        3..5 => format!("rename {path} {other}"),
        5 => format!(
            "{} {path} {other}",
            random.choice(["link", "move"]).unwrap()
        ),
        6 => format!("symlink {path} {}", random.choice(TARGETS).unwrap()),
        7 => format!("access {path} {}", random.u8(..8)),
        8 => format!("truncate {path} {}", random.u8(..2)),
        9 => format!("write {path} {}", random.u8(..20)),
        _ => format!("{} {path}", random.choice(ONE_PATH).unwrap()),
    }
}

/// An edit between runs: a call, which may take the place of all that is at its path.
fn random_edit(random: &mut Rng) -> Vec<String> {
    let path = random.choice(PATHS).unwrap();
    let replacement = match random.u8(..12) {
        0 => format!("write {path} 4"),
        1 => format!("mkdir {path}"),
        2 => format!("symlink {path} {}", random.choice(TARGETS).unwrap()),
        _ => return vec![random_call(random)],
    };
    vec![format!("discard {path}"), replacement]
}

fn random_program(random: &mut Rng) -> Vec<String> {
    let mut calls = Vec::from_iter((0..random.usize(1..7)).map(|_| random_call(random)));
    match random.u8(..12) {
        0 => calls.insert(0, "umask 077".into()),
        // After this the tracer has to ask each call for its current folder.
        1 => calls.insert(0, "chdir .".into()),
        _ => {}
    }
    calls
}

fn calls(folder: &Folder, list: &[String]) -> Call {
    list.iter().fold(folder.call("calls"), Call::arg)
}

/// Runs one program on many trees, and returns how many steps hit.
fn compare(bare: &Folder, cached: &Folder, seed: u64) -> u64 {
    let mut random = Rng::with_seed(seed);
    let program = random_program(&mut random);
    let edits = Vec::from_iter((0..5).map(|_| random_edit(&mut random)));
    // Fences are trusted, and reads are logged, only for files that are some seconds old.
    let has_old_files = random.u8(..5) == 0;
    let step = calls(cached, &program)
        .behind(&["autocache", "run", "--verbose", "--"])
        .env(CLOCK, if has_old_files { "10" } else { "0" });
    let (mut history, mut hits) = (format!("seed {seed}: {program:?}\n"), 0);
    let prepare = |list: &[String], history: &str| {
        let [expected, found] = [bare, cached].map(|folder| calls(folder, list).succeeds().out());
        assert_eq!(found, expected, "the trees differ\n{history}");
    };
    for index in 0..STEPS_OF_A_PROGRAM {
        let mut list = Vec::new();
        if index == 0 || random.u8(..5) > 0 {
            list.extend(["clear"].iter().chain(&TREE).map(|call| call.to_string()));
        }
        list.extend((0..random.u8(..3)).flat_map(|_| random.choice(&edits).unwrap().clone()));
        list.extend(has_old_files.then(|| "pause".into()));
        prepare(&list, &history);
        let (expected, found) = (calls(bare, &program).succeeds(), step.succeeds());
        history += &format!("{list:?}\n  {}", found.err());
        assert_eq!(found.out(), expected.out(), "{history}");
        hits += u64::from(found.err().starts_with("autocache: hit"));
    }
    prepare(&["clear".into()], &history);
    hits
}

#[test]
fn random_programs_match_the_bare_command() {
    let (steps, first) = (torture_setting("STEPS", 1000), torture_setting("SEED", 0));
    let program = built_from_c("calls");
    let seeds = Vec::from_iter(first..first + steps / STEPS_OF_A_PROGRAM);
    let mut hits = 0;
    for seeds in seeds.chunks(100) {
        let world = World::of_ordinary_user();
        let copied = std::process::Command::new("cp")
            .arg(&program)
            .arg(world.path("bin/calls"))
            .status();
        assert!(copied.unwrap().success());
        let (bare, cached) = (world.checkout("bare"), world.checkout("cached"));
        hits += seeds
            .iter()
            .map(|&seed| compare(&bare, &cached, seed))
            .sum::<u64>();
    }
    println!("{hits} of {steps} steps hit");
    assert!(hits > steps / 3, "only {hits} of {steps} steps hit");
}
