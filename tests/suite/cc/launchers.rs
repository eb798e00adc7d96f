//! Other caches in front of the compiler.

use super::project;
use crate::build::report;
use crate::harness::{Folder, World};
use crate::trace::Watched;

#[test]
fn stacked_caches_are_one_cache() {
    let world = World::new();
    let app = project(&world, "app");
    app.sh("gcc -Iinc -c a.c -o bare.o; mkdir links; ln -s $(command -v ccache) links/gcc");
    Watched::cc(&app, "gcc -Iinc -c a.c").miss();
    // A hit asks ccache for its settings.
    let hit = |step: Watched| step.without_oracle().asking_only().hit();
    for launcher in ["ccache", "autocache cc", "ccache autocache cc"] {
        app.remove("a.o");
        hit(Watched::cc(&app, &format!("{launcher} gcc -Iinc -c a.c")));
        assert_eq!(app.bytes("a.o"), app.bytes("bare.o"));
    }
    let path = format!(
        "{}:{}",
        app.path("links").display(),
        app.sh("printf %s \"$PATH\"")
    );
    Watched::cc(&app, "gcc -O1 -Iinc -c a.c")
        .env("PATH", path)
        .asking_only()
        .is_cached("a.o");
}

/// The object that the build makes, bare and then twice under the prefix. Returns how the last build's steps ended.
#[track_caller]
fn builds_as_bare(app: &Folder, command: &str) -> Vec<String> {
    app.write("Makefile", format!("a.o:\n\t{command}\n"));
    // Otherwise ccache would answer from its own cache, and start no compiler.
    let build = |front: &str| {
        app.sh(&format!("rm -rf a.o ~/.cache/ccache; {front} make -s"));
        app.bytes("a.o")
    };
    let bare = build("");
    assert!(
        build("autocache") == bare && build("autocache") == bare,
        "{command}"
    );
    let steps = report(app)["steps"].as_array().unwrap().clone();
    Vec::from_iter(
        steps
            .iter()
            .map(|step| format!("{} {}", step["name"], step["outcome"]).replace('"', "")),
    )
}

#[test]
fn ccache_stays_where_a_setting_changes_the_compile() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "const char *by = __VERSION__ __FILE__;\n");
    app.sh("mkdir links other; ln -s $(command -v ccache) links/cc; ln -s $(command -v clang) other/cc; echo --ccache-skip -O1 >flags");
    app.write("clang.conf", "compiler = clang\n");
    for command in [
        "CCACHE_PATH=$$PWD/other ccache cc -c a.c",
        "CCACHE_CONFIGPATH=clang.conf ccache cc -c a.c",
        "CCACHE_CONFIGPATH=clang.conf links/cc -c a.c",
        "CCACHE_BASEDIR=$$PWD ccache cc -c $$PWD/a.c",
        "ccache cc --ccache-skip -O1 -c a.c",
        "ccache cc @flags -c a.c",
    ] {
        let steps = builds_as_bare(&app, command);
        assert!(steps.contains(&"a.o hit".into()), "{command}: {steps:?}");
    }
    assert_eq!(
        builds_as_bare(&app, "CCACHE_MAXSIZE=1G CCACHE_CPP2=1 ccache cc -c a.c"),
        ["a.o hit"]
    );
    assert!(!world.top().has("home/.cache/ccache/0"));
}

#[test]
fn other_caches_stay_unless_all_their_settings_are_known() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a.c", "int a;\n");
    for name in ["sccache", "buildcache"] {
        world.top().write_script(
            &format!("bin/{name}"),
            &format!("{}; exec \"$@\"", world.count_run()),
        );
    }
    app.write("dist.toml", "[dist]\ntoolchains = []\n");
    for (launcher, runs) in [
        ("SCCACHE_DIR=x sccache", 1),
        ("SCCACHE_CONF=dist.toml sccache", 3),
        ("SCCACHE_OF_A_LATER_RELEASE=1 sccache", 3),
        ("buildcache", 3),
    ] {
        let before = world.runs();
        assert_eq!(
            builds_as_bare(&app, &format!("{launcher} gcc -c a.c")),
            ["a.o hit"]
        );
        assert_eq!(world.runs() - before, runs, "{launcher}");
    }
}
