//! The `remap_paths` setting.

use super::{for_each_compiler, project};
use crate::harness::{Folder, World};
use crate::trace::Watched;

const SOURCE: &str =
    "#include <value.h>\nconst char *name = __FILE__;\nint main(void) { return VALUE; }\n";

fn remapped<'w>(world: &'w World, name: &str) -> Folder<'w> {
    let app = project(world, name);
    app.write("a.c", SOURCE);
    app.write("autocache.toml", "remap_paths = true\n");
    app
}

fn text(folder: &Folder) -> String {
    folder
        .path("")
        .to_str()
        .unwrap()
        .trim_end_matches('/')
        .into()
}

/// Checks that `output` is what the bare command makes with `flags` before its `options`.
#[track_caller]
fn assert_bare(folder: &Folder, cc: &str, flags: &str, options: &str, output: &str) {
    let made = folder.bytes(output);
    folder.sh(&format!("{cc} {flags} {options}"));
    assert!(made == folder.bytes(output), "{cc} {flags} {options}");
}

#[test]
fn debug_builds_are_shared_wherever_the_build_folder_is() {
    for_each_compiler(|world, cc| {
        for (index, (name, build)) in [
            ("one/app", "one/app/build"),
            ("two/other", "two/other/out/debug"),
            ("three/app", "three/app-build"),
            ("four/app", "elsewhere"),
        ]
        .into_iter()
        .enumerate()
        {
            let (app, build) = (remapped(world, name), world.top().folder(build));
            build.write(
                "value.h",
                "#define VALUE 0\nint generated = sizeof __FILE__;\n",
            );
            let (root, top) = (text(&app), text(&build));
            let options = format!("-g -I{top} -MD -c {root}/a.c");
            let step = Watched::cc(&build, &format!("{cc} {options}")).without_oracle();
            let _ = if index == 0 { step.miss() } else { step.hit() };
            let dependencies = build.read("a.d");
            let flags = format!("-ffile-prefix-map={root}=. -ffile-prefix-map={top}=.");
            assert_bare(&build, cc, &flags, &options, "a.o");
            assert_eq!(dependencies, build.read("a.d"));
        }
    });
}

#[test]
fn a_miss_names_the_setting_and_the_variable_overrides_the_file() {
    let world = World::new();
    let apps = ["one", "two"].map(|name| remapped(&world, name));
    let step = |app| Watched::cc(app, "gcc -g -Iinc -c a.c").env("AUTO_CACHE_REMAP_PATHS", "0");
    step(&apps[0]).miss();
    step(&apps[1]).miss_because("remap_paths = true");
    apps.iter().for_each(|app| app.remove("autocache.toml"));
    let step = |app| Watched::cc(app, "gcc -g -Iinc -c a.c").env("AUTO_CACHE_REMAP_PATHS", "1");
    step(&apps[0]).without_oracle().miss();
    step(&apps[1]).without_oracle().hit();
}

#[test]
fn the_users_own_maps_keep_their_meaning() {
    for_each_compiler(|world, cc| {
        let app = remapped(world, "all/app");
        app.write("src/a.c", SOURCE);
        let (root, above) = (text(&app), text(&world.top().folder("all")));
        app.write("maps", format!("-ffile-prefix-map={root}=/listed"));
        for (own, name) in [
            (format!("-ffile-prefix-map={root}=/mine"), "/mine/src/a.c"),
            (
                format!("-ffile-prefix-map={above}=/wide"),
                "/wide/app/src/a.c",
            ),
            (
                format!("-fmacro-prefix-map={root}/src=/narrow"),
                "/narrow/a.c",
            ),
            (
                format!("-fmacro-prefix-map={root}=/macro"),
                "/macro/src/a.c",
            ),
            (format!("-fdebug-prefix-map={root}=/debug"), "./src/a.c"),
            ("@maps".into(), "/listed/src/a.c"),
        ] {
            let line = format!("{cc} -g -Werror -Iinc -c {root}/src/a.c {own}");
            Watched::cc(&app, &line).without_oracle().miss();
            let object = String::from_utf8_lossy(&app.bytes("a.o")).into_owned();
            assert!(object.contains(&format!("{name}\0")), "{line}");
            assert!(!object.contains(&root), "{line}");
        }
    });
}

#[test]
fn a_step_that_is_not_cached_has_the_flags_too() {
    for_each_compiler(|world, cc| {
        let (app, build) = (remapped(world, "app"), world.top().folder("build"));
        let (root, top) = (text(&app), text(&build));
        let flags = format!("-ffile-prefix-map={root}=. -ffile-prefix-map={top}=.");
        let options = format!("-g -Werror -I{root}/inc {root}/a.c -o a");
        build.autocache(&format!("cc {cc} {options}")).succeeds();
        assert_bare(&build, cc, &flags, &options, "a");
        let options = format!("-c {options}");
        let off = build
            .autocache(&format!("cc {cc} {options}"))
            .env("AUTO_CACHE_ENABLED", "0");
        off.succeeds();
        assert_bare(&build, cc, &flags, &options, "a");
    });
}

#[test]
fn a_source_beside_the_build_folder_keeps_its_name() {
    let world = World::new();
    let app = remapped(&world, "app");
    app.write("builder.c", SOURCE);
    let build = app.folder("build");
    Watched::cc(&build, "gcc -I../inc -c %/builder.c")
        .without_oracle()
        .miss();
    assert!(String::from_utf8_lossy(&build.bytes("builder.o")).contains("./builder.c\0"));
}
