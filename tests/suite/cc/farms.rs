//! distcc and icecream in front of the compiler.

use xtask::servers::{Distcc, program};

use super::project;
use crate::build::{builds_nothing, report, write_program};
use crate::harness::{World, assert_holds};
use crate::trace::Watched;

/// A world that has `client` on its PATH, and its link named `gcc` in `links`.
fn with_client(client: &str) -> World {
    let world = World::new();
    let link = format!(r#"mkdir links; ln -s "$0" bin/{client}; ln -s "$0" links/gcc"#);
    world
        .top()
        .shell(&link)
        .arg(program(client).unwrap())
        .succeeds();
    world
}

fn with_links(world: &World) -> String {
    world.top().sh(r#"printf %s "$PWD/links:$PATH""#)
}

#[test]
fn a_hit_never_reaches_distccs_farm_and_a_miss_is_stored() {
    let farm = Distcc::start().unwrap();
    let world = (with_client("distcc").with_env("DISTCC_FALLBACK", "0"))
        .with_env("DISTCC_HOSTS", format!("127.0.0.1:{}", farm.port));
    let app = project(&world, "app");
    app.write(
        "a.c",
        app.read("a.c") + "#if __has_include(<extra.h>)\nint extra;\n#endif\n",
    );
    app.folder("first");
    let arguments = "-g -MD -Wmissing-prototypes -Ifirst -Iinc -c a.c";
    let named = Watched::cc(&app, &format!("distcc gcc {arguments}"));
    let linked = Watched::cc(&app, &format!("gcc -O1 {arguments}")).env("PATH", with_links(&world));
    for step in [&named, &linked] {
        step.without_oracle().miss();
        app.sh("rm a.o a.d");
        step.hit();
    }
    // Each miss was compiled there, and so was each bare command.
    farm.await_compiles(4).unwrap();
    for (file, text) in [
        ("inc/value.h", "#define VALUE 2\n"),
        ("first/value.h", "#define VALUE 3\n"),
        ("inc/extra.h", ""),
    ] {
        app.write(file, text);
        named.miss_because(file);
    }
    app.write("a.c", "const char *built = __TIME__;\n");
    named.without_oracle().bypass_because("__TIME__");

    let whole = world.checkout("whole");
    write_program(&whole);
    for build in [
        "autocache make CC='distcc gcc'".into(),
        format!(
            "PATH={} autocache make CC=gcc CFLAGS=-O1",
            with_links(&world)
        ),
    ] {
        whole.sh(&format!("{build}; rm program *.[oa]"));
        builds_nothing(&whole, &format!("DISTCC_HOSTS= {build}; rm program *.[oa]"));
        assert_eq!(report(&whole)["hits"], 4);
    }
}

#[test]
fn a_client_that_compiles_here_is_cached_without_its_own_messages() {
    for (client, said) in [("distcc", "distcc["), ("icecc", "")] {
        // Otherwise icecc would look for this machine's own daemon.
        let world = (with_client(client).with_env("ICECC", "disable")).with_env("DISTCC_HOSTS", "");
        let app = project(&world, "app");
        app.sh("gcc -Iinc -c a.c -o bare.o");
        let named = Watched::cc(&app, &format!("{client} gcc -Iinc -c a.c"));
        let linked = Watched::cc(&app, "gcc -w -Iinc -c a.c").env("PATH", with_links(&world));
        for step in [named.without_oracle(), linked.without_oracle()] {
            assert_holds(&step.miss().err(), said);
            app.remove("a.o");
            assert_eq!(step.hit().err(), "");
            assert_eq!(app.bytes("a.o"), app.bytes("bare.o"));
        }
    }
}
