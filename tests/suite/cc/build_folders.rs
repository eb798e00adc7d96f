//! A compile in a second build folder of one checkout. The oracle shows that nothing of the first comes along.

use super::{for_each_compiler, project};
use crate::harness::{Folder, World};
use crate::trace::Watched;

fn build<'w>(app: &Folder<'w>, name: &str) -> Folder<'w> {
    let build = app.folder(name);
    build.write("CMakeCache.txt", "");
    build.write("config.h", "/* Generated. */\n#define CONFIG 1\n");
    build
}

/// Runs in `below` the build folder. `^` becomes the build folder's absolute path.
fn step<'w>(build: &Folder<'w>, below: &str, line: &str) -> Watched<'w> {
    let top = build.path("");
    let top = top.to_str().unwrap().trim_end_matches('/');
    Watched::cc(&build.folder(below), &line.replace('^', top))
}

#[test]
fn the_build_folders_name_is_not_in_the_key() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        let source = "#include <config.h>\nconst char *name = &__FILE__[CONFIG];\n";
        app.write("a.c", source);
        let [one, two] = ["build1", "out/second"].map(|name| build(&app, name));
        for (below, options) in [
            ("", "-I^ -c %/a.c -MD"),
            ("", "-I. -S %/a.c -I%/inc -MD"),
            ("sub", "-I^ -c %/a.c -MD -o ^/a.o"),
            ("sub", "-I.. -c %/a.c -I%/inc"),
            (
                "sub",
                "-I^ -g -c %/a.c -MD -ffile-prefix-map=%=. -ffile-prefix-map=^=.",
            ),
        ] {
            let line = format!("{cc} {options}");
            step(&one, below, &line).miss();
            step(&two, below, &line).hit();
        }
        two.write("config.h", "#define CONFIG 2\n");
        step(&two, "", &format!("{cc} -I^ -c %/a.c -MD"))
            .miss_because("`out/second/config.h` changed");
    });
}

#[test]
fn a_build_folder_outside_the_root_is_shared_from_its_subfolders() {
    let world = World::new();
    let app = project(&world, "all/app");
    app.write("a.c", "#include <config.h>\nint a = CONFIG;\n");
    let builds = [
        app.folder("build"),
        world.top().folder("all/app-build"),
        world.top().folder("all/x/y"),
    ];
    let [one, two, three] = builds.map(|folder| build(&folder, ""));
    let compile =
        |build| step(build, "sub", "gcc -I^ -MD -c").arg(app.path("a.c").to_str().unwrap());
    compile(&two).miss();
    compile(&one).hit();
    compile(&three).hit();
    three.write("config.h", "#define CONFIG 2\n");
    compile(&three).miss_because("config.h");
}

#[test]
fn a_path_that_climbs_out_has_to_lead_to_the_same_folder() {
    let world = World::new();
    let app = project(&world, "app");
    app.write("out/inc/value.h", "#define VALUE 2\n");
    let [one, two, deep] = ["one", "two", "out/deep"].map(|name| app.folder(name));
    let line = "gcc -I../inc -MD -c %/a.c";
    Watched::cc(&one, line).miss();
    Watched::cc(&two, line).hit();
    Watched::cc(&deep, line).miss();
}

#[test]
fn a_source_that_names_a_build_folder_gets_that_one() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        let [one, two] = ["one", "two"].map(|name| build(&app, name));
        app.sh("ln -s one link");
        let computed = "#define S(x) #x\n#define T(x) S(x)\n#define D one\n#include T(D/config.h)";
        let absolute = format!("#include {:?}", one.path("config.h"));
        for include in [
            "#include \"one/config.h\"",
            "#include \"link/config.h\"",
            computed,
            &absolute,
        ] {
            for source in ["%/a.c", "../a.c"] {
                app.write("a.c", format!("{include}\nint a = CONFIG;\n"));
                one.write("config.h", two.read("config.h"));
                let line = format!("{cc} -c {source} -MD");
                step(&one, "", &line).miss();
                one.write("config.h", "#define CONFIG 2\n");
                step(&two, "", &line).miss();
            }
        }
    });
}

#[test]
fn a_result_that_holds_the_build_folders_name_stays_there() {
    for_each_compiler(|world, cc| {
        let app = project(world, "app");
        app.write("a.c", "#include <config.h>\n");
        let [one, two] = ["one", "second"].map(|name| build(&app, name));
        for (config, options) in [
            ("int a = sizeof __FILE__;\n", ""),
            ("int a = sizeof __FILE__;\n", "-ffile-prefix-map=%=."),
            ("#warning old\n", ""),
            ("", "-g -gz"),
            ("", "-g -gz -ffile-prefix-map=%=."),
        ] {
            for folder in [&one, &two] {
                folder.write("config.h", config);
                step(folder, "", &format!("{cc} -I^ -c %/a.c {options}")).miss();
            }
        }
    });
}

#[test]
fn a_map_of_the_build_folder_also_rewrites_its_namesakes() {
    let world = World::new();
    let app = project(&world, "app");
    app.write(
        "inc/value.h",
        "#define VALUE 1\nconst char *name = __FILE__;\n",
    );
    let line = "gcc -I%/inc -c %/a.c -ffile-prefix-map=%=. -ffile-prefix-map=^=.";
    let [plain, short, other] = ["build", "in", "other"].map(|name| build(&app, name));
    step(&plain, "", line).miss();
    step(&short, "", line).miss_because("rewrites `inc");
    step(&other, "", line).hit();
}
