//! Lua under random edits, branch switches and cleans, with each build compared with the bare one.

use xtask::lua;

use crate::harness::{World, torture_setting};
use crate::trace::Watched;

const GIT: &str = "git -c user.name=test -c user.email=test@example.invalid";

/// Each is included by a few sources at most, which keeps the bare builds short.
const EDITED: [&str; 6] = [
    "lzio.c",
    "lctype.c",
    "linit.c",
    "main.c",
    "lctype.h",
    "ljumptab.h",
];

#[test]
fn every_build_equals_the_bare_one() {
    let seed = torture_setting("SEED", 1);
    let mut random = fastrand::Rng::with_seed(seed);
    let world = World::new();
    let app = world.top().folder("app");
    lua::checkout(&app.path("")).unwrap();
    app.write(".gitignore", "build\n");
    // Objects depend on the headers that they include, and not on all.
    app.sh("sed -i 's/ $(HEADERS) |/ |/; s/^CFLAGS = .*/CFLAGS = -MMD/' Makefile; echo '-include build/*.d' >>Makefile");
    app.sh(&format!(
        "git init -q -b one; git add .; {GIT} commit -qm first; git branch two"
    ));
    let build = Watched::prefixed(&app, "make -s -j2");
    let mut hits = build.compare(None).0[0];
    for round in 0..torture_setting("BUILDS", 14) {
        let file = format!("src/{}", random.choice(EDITED).unwrap());
        let change = match random.u8(..8) {
            0 | 1 => format!("echo 'static const int added_{round} = 1;' >>{file}"),
            2 => format!("echo '/* a remark */' >>{file}"),
            3 => "git checkout -q .".into(),
            4 | 5 => format!(
                "{GIT} commit -qam work --allow-empty; git checkout -q $(git branch --format='%(refname:short)' | grep -vx $(git branch --show-current))"
            ),
            6 => "rm -f build/lua build/l[a-d]*.o".into(),
            _ => "make -s clean".into(),
        };
        println!("seed {seed}, round {round}: {change}");
        app.sh(&change);
        let (counts, finished) = build.compare(None);
        finished.exited(0);
        app.sh("make -q");
        hits += counts[0];
    }
    assert!(hits > 0);
}
