//! What differs between two users' shells, and reaches a compile's result only sometimes.

use super::{for_each_compiler, project};
use crate::harness::{Streams, World};
use crate::trace::Watched;

#[test]
fn a_silent_compile_hits_under_any_locale_terminal_or_mode_of_its_sources() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        let step = Watched::cc(&app, &format!("{cc} -g -Iinc -c a.c"));
        step.env("LC_ALL", "C.UTF-8").miss();
        app.sh("chmod 664 a.c; chmod 755 inc/value.h");
        step.env("LC_ALL", "")
            .env("LANG", "en_US.UTF-8")
            .env("LC_TERMINAL", "iTerm2")
            .hit();
    });
}

#[test]
fn the_locale_counts_where_gcc_may_translate() {
    let world = World::new();
    let app = project(&world, "app");
    for (options, is_shared) in [("", true), ("-g", false), ("-Wmissing-prototypes", false)] {
        let step = Watched::cc(&app, &format!("gcc {options} -Iinc -c a.c"));
        step.miss();
        let german = step.env("LC_ALL", "C.UTF-8").env("LANGUAGE", "de");
        match is_shared {
            true => german.hit(),
            false => german.miss_because("language"),
        };
    }
}

#[test]
fn an_english_warning_serves_any_locale_with_its_character_set() {
    let world = World::new();
    let app = project(&world, "app");
    let step = Watched::cc(&app, "gcc -Wmissing-prototypes -Iinc -c a.c");
    step.env("LC_ALL", "C.UTF-8").miss();
    step.env("LC_ALL", "").env("LANG", "C.utf8").hit();
    step.env("LANG", "de_DE.UTF-8")
        .miss_because("character set");
    step.env("LC_ALL", "POSIX").hit();
}

#[test]
fn outputs_get_the_modes_of_each_umask() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        for options in ["-c -MD", "-S", "-c -g -gsplit-dwarf", "-c -fstack-usage"] {
            let hits = world.stat("hits");
            for umask in ["002", "022", "077"] {
                let modes = ["autocache cc", ""].map(|front| {
                    app.sh(&format!("umask {umask}; rm -rf out; mkdir out; {front} {cc} {options} -Iinc a.c -o out/a.o; stat -c '%n %a' out/*"))
                });
                assert_eq!(modes[0], modes[1], "{options} under {umask}");
            }
            assert_eq!(world.stat("hits") - hits, 2, "{options}");
        }
        // A file that is written in place keeps its mode.
        for (umask, mode) in [
            ("022", "644"),
            ("002", "644"),
            ("002", "664"),
            ("022", "664"),
        ] {
            let modes = ["autocache cc", ""].map(|front| {
                app.sh(&format!("umask {umask}; echo >a.s; chmod {mode} a.s; {front} {cc} -Iinc -S a.c; stat -c %a a.s"))
            });
            assert_eq!(modes[0], modes[1], "{mode} under {umask}");
        }
    });
}

#[test]
fn a_warning_that_went_to_a_pipe_serves_any_pipe() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        let step = Watched::cc(&app, &format!("{cc} -Wmissing-prototypes -Iinc -c a.c"));
        step.miss();
        step.env("TERM", "xterm").env("COLUMNS", "30").hit();
        step.streams(Streams::OnePipe).hit();
    });
}
