//! Variables and programs that only some compiles look up.

use crate::harness::{Folder, World};
use crate::trace::Watched;

/// A checkout whose `a.c` includes `<v.h>`, which differs between `one` and `two`.
fn project(world: &World) -> Folder<'_> {
    let app = world.checkout("app");
    app.write("a.c", "#include <v.h>\nint v = V;\n");
    app.write("one/v.h", "#define V 1\n");
    app.write("two/v.h", "#define V 2\n");
    app
}

#[test]
fn a_variable_that_a_specs_file_reads_is_an_input() {
    let world = World::new();
    let app = project(&world);
    app.write(
        "my.specs",
        "*cpp:\n+ -idirafter %:getenv(STAGING_DIR /)\n\n",
    );
    let step = Watched::cc(&app, "gcc -specs=my.specs -c a.c");
    step.env("STAGING_DIR", "one").is_cached("a.o");
    step.env("STAGING_DIR", "one").env("OTHER", "1").hit();
    step.env("STAGING_DIR", "two").miss_because("STAGING_DIR");
}

#[test]
fn a_toolchain_that_clang_finds_on_the_path_is_an_input() {
    let world = World::new();
    let app = project(&world);
    for name in ["one", "two"] {
        app.sh(&format!(
            "cd {name}; mkdir -p bin aarch64-w64-mingw32/include; mv v.h aarch64-w64-mingw32/include; cp /bin/true bin/aarch64-w64-mingw32-gcc"
        ));
        let path = format!(
            "{}/bin:{}",
            app.path(name).display(),
            app.sh("printf %s \"$PATH\"")
        );
        Watched::cc(&app, "clang --target=aarch64-w64-mingw32 -S a.c")
            .env("PATH", path)
            .is_cached("a.s");
    }
}

#[test]
fn a_compiled_wrapper_gets_the_whole_environment_whatever_its_name() {
    let world = World::new();
    let app = project(&world);
    app.write(
        "wrapper.c",
        "#include <stdlib.h>\n#include <unistd.h>\n\
         int main(int n, char **v) { execlp(\"gcc\", \"gcc\", getenv(\"FLAG\"), v[1], v[2], NULL); }\n",
    );
    app.sh("gcc wrapper.c -o cc");
    let step = Watched::cc(&app, "./cc -c a.c");
    step.env("FLAG", "-Ione").is_cached("a.o");
    step.env("FLAG", "-Itwo").miss_because("FLAG");
}

#[test]
fn an_assembler_that_is_a_script_gets_the_whole_environment() {
    let world = World::new();
    let app = project(&world);
    app.write_script("tools/as", "exec as --defsym $SYMBOL=1 \"$@\"");
    let step = Watched::cc(&app, "gcc -Btools -Ione -c a.c");
    step.env("SYMBOL", "one").is_cached("a.o");
    step.env("SYMBOL", "two").miss_because("environment");
}

/// gcc names a system header by its real path, if that is shorter.
#[test]
fn a_link_on_the_way_to_a_system_header_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    let system = world.top().folder("system");
    app.write("a.c", "#include <deep/v.h>");
    for folder in ["include/deep", "a", "b"] {
        system.write(format!("{folder}/v.h"), "const char *name = __FILE__;");
    }
    let include = system.path("include");
    let step = Watched::cc(&app, &format!("gcc -isystem {} -c a.c", include.display()));
    step.is_cached("a.o");
    for target in ["a", "b"] {
        let before = app.bytes("a.o");
        system.sh(&format!(
            "rm -r include/deep; ln -s ../{target} include/deep"
        ));
        step.miss_because("deep");
        assert!(app.bytes("a.o") != before);
    }
}
