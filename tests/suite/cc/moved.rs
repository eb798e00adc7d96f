//! Folders with made-up names that the arguments lead into.

use super::for_each_compiler;
use crate::harness::{Folder, Outcome, World};
use crate::trace::Watched;

const STORES: [&str; 2] = ["packages/0f3a9c1e-fish", "elsewhere/7b2d4e6f80-fish"];

/// Compiles with `header` in each of the stores, and gives the outcome of the second. It is compared with the bare compiler's result.
fn after_move(app: &Folder, command: &str, headers: [&str; 2]) -> Outcome {
    println!("{command}: {headers:?}");
    let id = blake3::hash(format!("{command}{headers:?}").as_bytes());
    app.write("a.c", format!("#include <fish.h>\nint a; /* {id} */\n"));
    let [first, second] = [0, 1].map(|at| {
        let folder = app.world.top().folder(STORES[at]);
        folder.write("include/fish.h", headers[at]);
        folder.write("../above.h", format!("int above{at};\n"));
        Watched::cc(
            app,
            &format!(
                "{command} -I{} -MD -c a.c",
                folder.path("include").display()
            ),
        )
    });
    first.miss();
    second.outcome()
}

#[test]
fn a_folder_may_move_unless_its_name_or_other_files_reach_the_result() {
    for_each_compiler(|world, cc| {
        let app = world.checkout("app");
        let same = |header| [header, header];
        assert_eq!(after_move(&app, cc, same("int fish;\n")), Outcome::Hit);
        for (options, headers) in [
            ("", ["int fish;\n", "long fish;\n"]),
            ("-g", same("int fish;\n")),
            ("", same("char *name = __FILE__;\n")),
            ("", same("int length = sizeof __FILE__;\n")),
            ("", same("#warning fish\n")),
            ("", same("#include \"../../above.h\"\n")),
        ] {
            assert_eq!(
                after_move(&app, &format!("{cc} {options}"), headers),
                Outcome::Miss
            );
        }
    });
}

#[test]
fn with_remap_paths_a_debug_build_and_its_link_follow_the_folder() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("autocache.toml", "remap_paths = true\n");
    app.write(
        "a.c",
        "#include <fish.h>\nint main(void) { return swim() + fins; }\n",
    );
    let build = |store: &str| {
        let store = world.path(store);
        format!(
            "rm -f a a.o; autocache sh -c 'gcc -g -I{0} -c a.c && gcc -o a a.o -L{0} -lfish'",
            store.display()
        )
    };
    for store in STORES {
        let folder = world.top().folder(store);
        folder.write("fish.h", "int swim(void);\nstatic int fins = 2;\n");
        folder.sh("echo 'int swim(void) { return 1; }' >f.c; gcc -c f.c; ar rcD libfish.a f.o");
    }
    app.sh(&build(STORES[0]));
    crate::build::builds_nothing(&app, &build(STORES[1]));
    app.call("./a").exits(3);
    world
        .top()
        .folder(STORES[1])
        .sh("sed -i s/1/5/ f.c; gcc -c f.c; ar rcD libfish.a f.o");
    app.sh(&build(STORES[1]));
    app.call("./a").exits(7);
}
