//! Which programs are steps, and that they are found however they are started.

use super::{CLEAN, builds_nothing, report, steps_that_ran, write_program};
use crate::harness::{World, assert_holds};
use crate::trace::Watched;

#[test]
fn compiles_archives_and_links_hit_and_follow_an_edit() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let make = Watched::prefixed(&app, "make");
    make.counts([0, 4, 0]);
    app.sh(CLEAN);
    make.counts([4, 0, 0]);
    app.sh(CLEAN);
    builds_nothing(&app, "autocache -- make -j3; make -q");
    app.sh("sed -i s/3/4/ answer.h; rm libanswer.a program");
    make.counts([0, 3, 0]);
    assert_eq!(steps_that_ran(&app), ["answer.o", "libanswer.a", "program"]);
    app.call(app.path("program")).exits(4);
}

#[test]
fn a_step_is_found_however_it_is_started() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a;");
    app.write(
        "build.ninja",
        "rule cc\n command = gcc -c $in\nbuild a.o: cc a.c\n",
    );
    app.write(
        "spawn.c",
        "#include <stdio.h>\n#include <unistd.h>\nint main(int count, char **words) {\n\
         return count > 1 ? pclose(popen(\"gcc -c 'a.c'\", \"r\")) : execlp(\"gcc\", \"gcc\", \"-c\", \"a.c\", (char *)0); }",
    );
    app.write(
        "again.c",
        "#define _GNU_SOURCE\n#include <spawn.h>\n#include <sys/wait.h>\n#include <unistd.h>\n\
         int main(void) { posix_spawn_file_actions_t acts; posix_spawn_file_actions_init(&acts);\n\
         posix_spawn_file_actions_addchdir_np(&acts, \"/\"); posix_spawn_file_actions_init(&acts);\n\
         posix_spawn(0, \"./compile\", &acts, 0, (char *[]){\"compile\", 0}, environ); wait(0); }",
    );
    app.write_script("compile", "gcc -c a.c");
    app.sh(
        "mkdir -p folders/gcc; gcc again.c -o again; gcc spawn.c -o spawn; autocache gcc -c a.c",
    );
    for script in [
        "sh -c 'bash -c \"env gcc -c a.c\"'",
        "python3 -c 'import subprocess; subprocess.run([\"gcc\", \"-c\", \"a.c\"])'",
        "python3 -c 'import os; os.system(\"gcc -c a.c\")'",
        "python3 -c 'import os; os.waitpid(os.posix_spawnp(\"gcc\", [\"gcc\", \"-c\", \"a.c\"], os.environ), 0)'",
        "node -e 'child_process.execSync(\"gcc -c a.c\")'",
        "perl -e 'system qw(gcc -c a.c)'",
        "ninja",
        "./spawn",
        "./spawn popen",
        "./again",
        "env PATH=folders:$PATH gcc -c a.c",
        "ccache gcc -c a.c",
        "sh -c 'ccache gcc -c a.c'",
        "sh -c 'autocache cc gcc -c a.c'",
        "sh -c 'autocache gcc -c a.c'",
    ] {
        app.remove("a.o");
        let before = world.counts();
        builds_nothing(&app, &format!("autocache {script}"));
        assert_eq!(
            (world.counts().total() - before.total(), app.has("a.o")),
            (1, true),
            "{script}"
        );
    }
}

#[test]
fn a_compiler_takes_the_prefix_as_it_would_ccache() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    for compiler in ["gcc", "cc"] {
        let script = format!("{CLEAN}; make CC='autocache {compiler}' AR=ar >/dev/null");
        let before = world.counts();
        app.sh(&format!("{script}; {script}"));
        let after = world.counts();
        assert_eq!(
            [after.hits - before.hits, after.misses - before.misses],
            [3, 3],
            "{compiler}"
        );
    }
    Watched::prefixed(&app, "gcc --version").counts([0, 0, 0]);
}

#[test]
fn a_word_that_is_no_program_gets_a_suggestion_or_the_shells_status() {
    let world = World::new();
    world.top().write_script("configure", "");
    for (words, advice) in [("configure", "`./`"), ("CC=gcc make", "before `autocache`")] {
        assert_holds(&world.autocache(words).exits(127).err(), advice);
    }
    assert_holds(&world.autocache("repotr").exits(2).err(), "'report'");
    assert_holds(
        &world.autocache("zzyzx build").exits(127).err(),
        "zzyzx: command not found",
    );
    world.top().write_script("bin/stats", "echo the program");
    assert_eq!(
        world.autocache("-- stats").succeeds().out(),
        "the program\n"
    );
}

#[test]
fn a_generator_and_a_script_that_the_project_names_are_steps() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("grammar.y", "%%\nsum: ;\n");
    app.write_script("tools/make-id", "echo $$ >id");
    app.write("Makefile", "all:\n\tbison grammar.y\n\ttools/make-id\n");
    let make = Watched::prefixed(&app, "make").without_oracle();
    make.counts([0, 1, 0]);
    app.write("autocache.toml", "[[step]]\nprogram = 'tools/*'\n");
    make.counts([1, 1, 0]);
    let id = app.read("id");
    app.sh("rm id grammar.tab.c");
    make.counts([2, 0, 0]);
    assert_eq!(app.read("id"), id);
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = 'bison'\ncache = false\n",
    );
    make.counts([0, 0, 1]);
}

#[test]
fn a_link_is_shared_only_if_the_checkouts_path_cannot_reach_it() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.checkout(name));
    for app in [&first, &second] {
        app.write("main.c", "int main(void) {}");
        app.write("other.c", "#include <first/main.c>");
    }
    let above = format!("gcc -I{} other.c", world.path("").display());
    let wide_map = format!(
        "gcc -g -ffile-prefix-map={}=. main.c",
        world.path("").display()
    );
    for (command, is_shared) in [
        (&*wide_map, false),
        ("gcc -O2 main.c", true),
        ("gcc -g main.c", false),
        ("gcc -flto main.c", false),
        (&above, false),
    ] {
        for (app, hits) in [(&first, false), (&second, is_shared)] {
            app.sh("rm -f a.out");
            let link = Watched::prefixed(app, command).without_oracle();
            link.counts([hits.into(), (!hits).into(), 0]);
        }
    }
    first.sh("rm a.out; AUTO_CACHE_REMAP_PATHS=1 autocache gcc -g main.c");
    builds_nothing(
        &second,
        "rm a.out; AUTO_CACHE_REMAP_PATHS=1 autocache gcc -g main.c",
    );
    second.sh("gcc -g -ffile-prefix-map=$PWD=. main.c -o bare; cmp a.out bare");
}

#[test]
fn a_map_of_the_checkout_does_not_hide_a_folder_whose_name_starts_the_same() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("main.c", "int main(void) {}");
    let link = "gcc -g -ffile-prefix-map=$AUTO_CACHE_ROOT=. ../app/main.c";
    for folder in ["../app-debug", "../app-other"] {
        app.sh(&format!(
            "export AUTO_CACHE_ROOT=$PWD; mkdir {folder}; cd {folder}; autocache {link} -o app; {link} -o bare; cmp app bare"
        ));
    }
}

#[test]
fn without_a_tracer_compiles_are_cached_and_the_build_says_so() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let make = Watched::prefixed(&app, "make")
        .confined("forbidden")
        .without_oracle();
    make.counts([0, 2, 2]);
    app.sh(CLEAN);
    assert_holds(
        &make.counts([2, 0, 2]).warnings().concat(),
        "only compiles were cached",
    );
}

#[test]
fn a_store_whose_path_has_a_space_serves_too() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let make = app
        .autocache("make")
        .env("AUTO_CACHE_DIR", world.path("the store"));
    assert_eq!(make.succeeds().err(), "");
    assert_eq!(app.sh("AUTO_CACHE_DIR='../the store' autocache report --json | grep -c '\"outcome\": \"miss\"'"), "5\n");
    app.autocache("report").exits(1);
    app.autocache("make").succeeds();
    assert_eq!(report(&app)["misses"], 0);
}

#[test]
fn a_script_that_reads_makes_options_depends_on_them() {
    let world = World::new();
    let app = world.checkout("app");
    app.write_script("show", "echo $MAKEFLAGS");
    app.write("autocache.toml", "[[step]]\nprogram = 'show'\n");
    app.write("Makefile", "all:\n\t./show\n");
    for (option, counts) in [("-k", [0, 1, 0]), ("-i", [0, 1, 0]), ("-k", [1, 0, 0])] {
        Watched::prefixed(&app, "make").arg(option).counts(counts);
    }
}

#[test]
fn each_compiler_is_a_step_by_each_of_its_names() {
    for compiler in ["cc", "/usr/bin/gcc", "clang", "clang++ -xc"] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("a.c", "int main(void) { return 0; }");
        app.write(
            "Makefile",
            format!(
                "a: a.c\n\t{compiler} -c a.c\n\t{} a.o -o a",
                compiler.trim_end_matches(" -xc")
            ),
        );
        let make = Watched::prefixed(&app, "make");
        make.counts([0, 2, 0]);
        app.sh("rm a a.o");
        make.counts([2, 0, 0]);
    }
}

#[test]
fn steps_are_still_found_after_the_cache_is_cleared_in_the_middle_of_a_build() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let build = "autocache sh -ec 'autocache clear --yes; make -s'";
    assert_eq!(app.shell(build).succeeds().err(), "");
    builds_nothing(&app, &format!("{CLEAN}; autocache make"));
}

#[test]
fn a_damaged_copy_of_the_library_is_replaced() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.autocache("make").succeeds();
    world.store().sh("truncate -s 1000 preload/*.so");
    builds_nothing(&app, &format!("{CLEAN}; autocache make"));
}
