//! Real tools with nothing declared.

use super::Watched;
use crate::harness::World;

#[test]
fn a_shell_pipeline() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("words", "pear\napple\npear\n");
    for shell in ["sh -c", "bash -c"] {
        let step = Watched::run(&app, "", shell)
            .arg("sort words | uniq -c | sed s/p/P/ | grep -v z | awk '{print $2}' | tee counts");
        app.sh("rm -f counts; echo fig >>words");
        step.is_cached("counts");
        app.sh("echo plum >>words");
        step.miss_because("`words` changed");
    }
}

#[test]
fn a_python_generator() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("tools/names.py", "PREFIX = 'one'\n");
    app.write("data/a.json", "1");
    app.write(
        "tools/generate.py",
        "import glob, json, names\n\
         values = [json.load(open(path)) for path in sorted(glob.glob('data/*.json'))]\n\
         open('table.h', 'w').write(f'{names.PREFIX} {values}')\n",
    );
    let step = Watched::run(&app, "", "python3 -B tools/generate.py");
    step.is_cached("table.h");
    app.write("tools/names.py", "PREFIX = 'two'\n");
    step.miss_because("tools/names.py");
    app.write("data/b.json", "2");
    step.miss_because("names in `data`");
    assert_eq!(app.read("table.h"), "two [1, 2]");
}

#[test]
fn an_archive_and_a_link() {
    let world = World::new();
    let app = world.checkout("app");
    let library = |value| {
        app.sh(&format!(
            "echo 'int f(void) {{ return {value}; }}' >f.c; gcc -c f.c"
        ))
    };
    app.sh("mkdir early late; echo 'int f(void); int main(void) { return f(); }' >main.c; gcc -c main.c");
    library(3);
    let archive = Watched::run(&app, "", "ar rcs late/libf.a f.o");
    archive.is_cached("late/libf.a");
    let link = Watched::run(&app, "", "gcc main.o -Learly -Llate -lf -o program");
    link.is_cached("program");
    app.call(app.path("program")).exits(3);

    // The linker looks at the old program, and then replaces it whatever it holds.
    link.hit();
    app.write("program", "junk");
    link.outcome();
    app.write("program", "other junk");
    link.hit();

    library(4);
    archive.miss();
    link.miss_because("late/libf.a");
    library(5);
    app.sh("ar rcs early/libf.a f.o");
    link.miss_because("early/libf.a");
    app.call(app.path("program")).exits(5);
}

#[test]
fn a_static_program_with_threads() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "reader.c",
        "#include <pthread.h>\n#include <stdio.h>\n\
         void *work(void *unused) { putchar(fgetc(fopen(\"in\", \"r\"))); return 0; }\n\
         int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }\n",
    );
    app.sh("gcc -static -pthread reader.c -o reader; echo 1 >in");
    let step = Watched::script(&app, "", "env -i ./reader");
    step.is_cached("");
    app.write("in", "2");
    assert_eq!(step.miss_because("`in` changed").out(), "2");
}
