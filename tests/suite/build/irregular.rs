//! Calls of the compiler that are more than one source to one file.

use super::builds_nothing;
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn streams_devices_and_several_sources_hit_and_follow_their_headers() {
    let world = World::new();
    let [app, other] = ["app", "other"].map(|name| world.checkout(name));
    for (number, call) in [
        "-E a.c",
        "-MM a.c b.c",
        "-M a.c",
        "-c a.c b.c",
        "-S -o - a.c",
        "-c -o /dev/null a.c",
    ]
    .iter()
    .enumerate()
    {
        for folder in [&app, &other] {
            folder.write("a.h", format!("int h{number};\n"));
            folder.write("a.c", "#include \"a.h\"\n");
            folder.write("b.c", "int b;\n");
        }
        let step = Watched::prefixed(&app, &format!("gcc {call}"));
        step.miss();
        app.sh("rm -f *.o");
        step.hit();
        Watched::prefixed(&other, &format!("gcc {call}")).hit();
        app.write("a.h", "#include <stddef.h>\n");
        step.miss();
    }
    let probe = Watched::prefixed(&app, "gcc -Wall -S -o /dev/null -xc /dev/null");
    probe.miss();
    probe.hit();
}

#[test]
fn a_source_on_standard_input_is_part_of_the_key() {
    let world = World::new();
    let app = world.checkout("app");
    let script = |word: &str| format!("echo {word} | autocache gcc -DA=1 -DB=2 -E -P - >text");
    app.sh(&script("A"));
    builds_nothing(&app, &script("A"));
    assert_eq!(app.read("text"), "1\n");
    app.sh(&script("B"));
    assert_eq!(app.read("text"), "2\n");
}

#[test]
fn a_time_macro_is_not_replayed() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "__TIME__\n");
    let first = app.sh("autocache gcc -E -P a.c; sleep 1.1");
    assert_ne!(app.sh("autocache gcc -E -P a.c"), first);
}
