//! Whatever is not a step runs as it would bare.

use rustix::process::Signal;

use super::{CLEAN, report, write_program};
use crate::harness::{Gate, Streams, World, assert_holds, wait_until};
use crate::trace::Watched;

#[test]
fn programs_see_the_environment_that_they_would_see_bare() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("theirs.c", "int getuid(void) { return 4242; }");
    app.sh("gcc -shared -fPIC theirs.c -o theirs.so");
    for script in [
        "env",
        "env -i env",
        "env -i A=1 /bin/sh -c env",
        "python3 -c 'import os; os.system(\"env; id -ru\")'",
    ] {
        let step = Watched::prefixed(&app, "sh -c").arg(script);
        step.counts([0, 0, 0]);
        step.env("LD_PRELOAD", app.path("theirs.so").to_str().unwrap())
            .counts([0, 0, 0]);
    }
    Watched::prefixed(&app, "env").counts([0, 0, 0]);
}

#[test]
fn programs_that_cannot_load_the_library_run_and_are_named() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    app.write(
        "show.c",
        "#include <stdio.h>\nint main(int n, char **w, char **all) { while (*all) puts(*all++); }",
    );
    // It needs no 32-bit library, and is linked to a loader that is missing or would refuse ours.
    app.write(
        "small.s",
        ".globl _start\n_start: mov $1, %eax\nmov $7, %ebx\nint $0x80\n",
    );
    app.sh("gcc -static show.c -o static; gcc -fsanitize=address show.c -o sanitized");
    let mut programs = vec!["./static", "./sanitized", "su --version"];
    if cfg!(target_arch = "x86_64") {
        app.sh("as --32 small.s -o small.o; ld -m elf_i386 small.o -o small");
        programs.push("./small");
    }
    for program in programs {
        Watched::prefixed(&app, program).counts([0, 0, 0]);
        Watched::prefixed(&app, "sh -c")
            .arg(format!("{program}; echo $?"))
            .counts([0, 0, 0]);
    }
    app.autocache("sh -c ./static").succeeds();
    assert_eq!(report(&app)["not_searched"][0], "./static");
    assert_holds(
        &app.autocache("report").succeeds().out(),
        "did not look for steps under ./static",
    );
}

#[test]
fn tests_and_clocks_run_every_time() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "Makefile",
        format!("check:\n\t@date +%N; {}\n", world.count_run()),
    );
    assert_ne!(app.sh("autocache make"), app.sh("autocache make"));
    assert_eq!((world.runs(), world.counts().total()), (2, 0));
}

#[test]
fn makes_options_and_job_server_work_as_they_do_bare() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    Watched::prefixed(&app, "make -n").counts([0, 0, 0]);
    app.write("top.mk", "all:\n\t$(MAKE) -s\n");
    Watched::prefixed(&app, "make -j2 -O -f top.mk").counts([0, 4, 0]);
    app.sh(&format!("{CLEAN}; echo 'wrong' >main.c"));
    Watched::prefixed(&app, "make -k")
        .counts([2, 0, 1])
        .exited(2);
    assert_eq!(report(&app)["succeeded"], false);
}

#[test]
fn on_a_terminal_colours_and_ninjas_console_stay_and_one_line_is_added() {
    let world = World::new().with_env("TERM", "xterm");
    let app = world.checkout("app");
    app.write("a.c", "#warning in colour\n");
    app.write(
        "build.ninja",
        "rule cc\n command = test -t 1 && gcc -c $in\n pool = console\nbuild a.o: cc a.c\n",
    );
    let on_terminal = |script: &str| {
        app.sh("rm -f a.o .ninja_log");
        app.shell(script)
            .streams(Streams::Terminal)
            .succeeds()
            .out()
    };
    let bare = on_terminal("ninja");
    assert_holds(&bare, "\x1b[01;35m");
    for summary in [
        "0 hits, 1 miss, 0 not cached",
        "1 hit, 0 misses, 0 not cached",
    ] {
        let printed = on_terminal("autocache ninja");
        let (before, last) = printed.split_once("autocache: ").unwrap();
        assert_eq!(before, bare);
        assert!(
            last.starts_with(summary) && last.lines().count() == 1,
            "{last}"
        );
    }
}

#[test]
fn ctrl_c_ends_the_build_and_stores_nothing_half_done() {
    let world = World::new();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    app.write_script("slow", &gate.to_string());
    app.write("autocache.toml", "[[step]]\nprogram = 'slow'\n");
    app.write("Makefile", "all:\n\t./slow\n");
    let build = app.autocache("make").interruptible().spawn();
    gate.await_arrivals(1);
    build.signal_group(Signal::INT);
    let status = build.wait().status;
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&status),
        Some(2)
    );
    assert_eq!(world.stat("entries"), 0);
}

#[test]
fn a_daemon_outlives_the_build_and_can_still_start_programs() {
    let world = World::new();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    app.write("a.c", "int a;");
    let daemon = format!("({}; gcc -c a.c; touch done) >log 2>&1 </dev/null &", gate);
    app.autocache("sh -c").arg(daemon).succeeds();
    app.sh("autocache clear --yes");
    gate.open();
    wait_until("the daemon's work", || app.has("done"));
    assert_eq!((app.read("log"), app.has("a.o")), (String::new(), true));
}

#[test]
fn realpath_answers_inside_a_step_as_it_does_bare() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "show.c",
        r#"#include <errno.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) {
            for (char buffer[4096] = ""; *++words;) {
                char *made = realpath(*words, NULL), *filled = realpath(*words, buffer);
                printf("%s %s %d\n", made ? made : "-", buffer, filled ? 0 : errno);
            }
        }"#,
    );
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = 'show'\ncache = true\n",
    );
    app.sh("gcc show.c -o show; mkdir -p a/b; touch a/b/file; ln -s a link; ln -s loop loop; ln -s none dead");
    let paths =
        "a/b/file a/b/ a//b a/./b a/../a a/none/x a/b/file/x link/b/file link/none loop dead"
            .split(' ');
    let step = paths.fold(Watched::prefixed(&app, "./show / a"), |step, path| {
        step.arg(format!(
            "{}/{path}",
            app.path(".").canonicalize().unwrap().display()
        ))
    });
    step.miss();
    step.hit();
    app.sh("mkdir a/none");
    step.miss_because("a/none");
}
