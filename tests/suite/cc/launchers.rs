//! Other caches in front of the compiler.

use super::project;
use crate::harness::World;
use crate::trace::Watched;

#[test]
fn stacked_caches_are_one_cache() {
    let world = World::new();
    let app = project(&world, "app");
    app.sh("gcc -Iinc -c a.c -o bare.o; mkdir links; ln -s $(command -v ccache) links/gcc");
    Watched::cc(&app, "gcc -Iinc -c a.c").miss();
    for launcher in ["ccache", "autocache cc", "ccache autocache cc"] {
        app.remove("a.o");
        Watched::cc(&app, &format!("{launcher} gcc -Iinc -c a.c"))
            .without_oracle()
            .hit();
        assert_eq!(app.bytes("a.o"), app.bytes("bare.o"));
    }
    let path = format!(
        "{}:{}",
        app.path("links").display(),
        app.sh("printf %s \"$PATH\"")
    );
    Watched::cc(&app, "gcc -O1 -Iinc -c a.c")
        .env("PATH", path)
        .is_cached("a.o");
}
