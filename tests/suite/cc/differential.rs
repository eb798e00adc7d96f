//! Random edits, each compile compared with the bare compiler's.

use crate::harness::{CLOCK, Folder, Outcome, World};
use crate::trace::Watched;

const FOLDERS: [&str; 4] = ["src", "one", "two", "two/sub"];
const HEADERS: [&str; 3] = ["a.h", "b.h", "sub/a.h"];
const SOURCES: [&str; 3] = [
    "#include \"a.h\"\nint v = V;\n",
    "#include <b.h>\n#if __has_include(<sub/a.h>)\n#include <sub/a.h>\n#endif\nint v = V + 1;\n",
    "#include <a.h>\n#ifdef X\nint x = sizeof __FILE__;\n#endif\nint f(void) { int unused; return V; }\n",
];
const OPTIONS: [&[&str]; 5] = [
    &[
        "",
        "-Ione",
        "-I%/one -Itwo",
        "-iquote two -Itwo/sub",
        "-Ilink",
    ],
    &["", "-DX", "-DX -UX"],
    &["", "-O2", "-Wall"],
    &["", "-MD", "-MMD -MP"],
    &["", "-g", "-g -ffile-prefix-map=%=."],
];

fn define(value: u8) -> String {
    format!("#undef V\n#define V {value}\n")
}

fn edit(app: &Folder, random: &mut fastrand::Rng) {
    let folder = random.choice(FOLDERS).unwrap();
    let header = format!("{folder}/{}", random.choice(HEADERS).unwrap());
    match random.u8(..6) {
        0 | 1 => app.write(header, define(random.u8(..3))),
        2 => drop(app.sh(&format!("rm -f {header}"))),
        3 => app.write("src/main.c", random.choice(SOURCES).unwrap()),
        4 => drop(app.sh(&format!("ln -sfn {folder} link"))),
        _ => drop(app.sh("rm -rf one main.o")),
    }
}

fn compare(compiler: &str, seed: u64) {
    let world = World::new();
    let apps =
        ["app", "a-much-longer-name-for-the-second-checkout"].map(|name| world.checkout(name));
    for app in &apps {
        app.write("src/main.c", SOURCES[0]);
        HEADERS[..2]
            .iter()
            .for_each(|header| app.write(format!("last/{header}"), define(9)));
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut options, mut source, mut variable) = ([""; 5], "src/main.c", "last");
    let (mut hits, mut misses) = (0, 0);
    for _ in 0..30 {
        match random.u8(..8) {
            0..3 => {
                let slot = random.usize(..options.len());
                options[slot] = random.choice(OPTIONS[slot]).unwrap();
            }
            3 => {
                (source, variable) = (
                    random.choice(["src/main.c", "%/src/main.c"]).unwrap(),
                    random.choice(["last", "two:last"]).unwrap(),
                )
            }
            4 => edit(&apps[random.usize(..2)], &mut random),
            _ => {
                let same = random.fork();
                apps.iter().for_each(|app| edit(app, &mut same.clone()));
            }
        }
        let clock = if random.u8(..4) == 0 { "1" } else { "0" };
        let line = format!("{compiler} {} -c {source}", options.join(" "));
        println!("seed {seed}: CPATH={variable} {line}");
        for app in &apps {
            let step = Watched::cc(app, &line).env("CPATH", variable);
            match step.env(CLOCK, clock).outcome() {
                Outcome::Hit => hits += 1,
                Outcome::Miss => misses += 1,
                Outcome::Bypass => panic!("not cached: {}", app.reasons()),
            }
        }
    }
    assert!(hits >= 10 && misses >= 5, "{hits} hits and {misses} misses");
}

#[test]
fn gcc_under_random_edits() {
    (0..3).for_each(|seed| compare("gcc", seed));
}

#[test]
fn clang_under_random_edits() {
    (3..5).for_each(|seed| compare("clang", seed));
}
