//! What the manual's commands presume, and the ones that cannot be run as they stand.
//!
//! Scripts here find the repository in `$REPOSITORY`, the build in `$BUILT`, the example plugin in
//! `$EXAMPLE_PLUGIN`, the folder of cargo and rustc in `$TOOLCHAIN`, and a server that takes `AUTO_CACHE_REMOTE_TOKEN` in `$SERVER`.

/// The page whose checkout is also an npm workspace.
pub const IN_A_WORKSPACE: &str = "docs/javascript-python.md";

/// A page, and a script that makes what its reader would already have.
pub const PRESUMED: &[(&str, &str)] = &[
    (
        "docs/c.md",
        r#"echo '#define ANSWER 42' >answer.h; printf '#include "answer.h"\nint answer = ANSWER;' >answer.c
        echo 'extern int answer; int main(void) { return answer; }' >main.c
        printf 'program: main.o liba.a\n\tcc -o $@ $^\nliba.a: answer.o\n\tar rcs $@ $^\nclean:\n\trm program *.[oa]' >Makefile"#,
    ),
    (
        "README.md",
        r#"printf '#!/bin/sh\necho "all: a.o" >Makefile' >configure; chmod +x configure; echo 'int a;' >a.c"#,
    ),
    (
        "docs/embedding.md",
        r#"mkdir -p host-native FOLDER; cp -r "$REPOSITORY/host-native/examples" host-native
        printf 'id\n1\n' >FOLDER/a.csv"#,
    ),
    (
        "docs/browser.md",
        "mkdir sysroot docs; echo '# Title' >docs/a.md; cp $EXAMPLE_PLUGIN clang.wasm; FOLDER=file://",
    ),
    ("docs/plugins.md", "mkdir docs; echo '# Title' >docs/a.md"),
    (
        "docs/javascript-python.md",
        r#"npm pkg set scripts.build='tsc --version'; mkdir shop tests; echo 'PRICE: int = 3' >shop/__init__.py
        printf 'import shop\ndef test_price(): assert shop.PRICE\n' >tests/test_shop.py; touch conftest.py"#,
    ),
    (
        "docs/commands.md",
        r#"mkdir -p src/com/shop proto tools schema
        echo 'package com.shop; class Till {}' >src/com/shop/Till.java
        echo 'syntax = "proto3"; message Order {}' >proto/order.proto
        printf '%%%%\nsum: ;\n' >parser.y
        printf 'import glob\nopen("tables.h", "w").write(str(glob.glob("schema/*")))\n' >tools/tables.py"#,
    ),
    (
        "docs/rust.md",
        r#"mkdir src; echo 'fn main() {}' | tee build.rs >src/main.rs; PATH=$TOOLCHAIN:$PATH
        printf '[package]\nname = "app"\nedition = "2024"\n' >Cargo.toml"#,
    ),
    (
        "docs/team.md",
        r#"PUBLIC_KEY=$(autocache keygen ../ci.key); SECRET_FROM_CI_KEY=$(cat ../ci.key)
        autocache keygen --encryption ../team.key; SECRET_FROM_TEAM_KEY=$(cat ../team.key); FOLDER=file://
        echo 'int a;' >a.c; echo 'all: a.o' >Makefile"#,
    ),
    (
        "docs/reference/builds.md",
        "echo 'int a;' >a.c; echo 'all: a.o' >Makefile; autocache make -s",
    ),
    (
        "docs/reference/tracing.md",
        r#"mkdir tools; echo 'open("made", "w").write("text")' >tools/generate.py"#,
    ),
];

/// Text in a command, and what is run in its place.
pub const STAND_INS: &[(&str, &str)] = &[
    // These are built already, and cargo would build them again with other features.
    (
        "cargo run -p autocache-lib --example ",
        r#""$BUILT"/examples/"#,
    ),
    ("build_tool -- ", "build_tool "),
    ("check_data -- ", "check_data "),
    ("cargo xtask example-plugin", r#"echo "$EXAMPLE_PLUGIN""#),
    // A small plugin takes the place of clang, which the playground's build runs.
    ("clang -c main.c -o out/main.o", "docs out"),
    // The package has no dependencies, so these download nothing.
    ("cargo build -q", r#""cargo" build -q --offline"#),
    ("cargo clean -q", r#""cargo" clean -q"#),
    // The reader's own bucket and key.
    ("s3://team-cache/app", "$SERVER"),
    // A folder is on this machine.
    ("file://", "$FOLDER"),
    ("ed25519:3b6a…", "$PUBLIC_KEY"),
];

/// The start of a command that is not run, and why.
pub const EXCUSED: &[(&str, &str)] = &[
    ("cargo install ", "it installs, after a release build"),
    ("cargo xtask test", "it is what runs this test"),
    (
        "cargo xtask systems",
        "it takes half an hour, and is a job of its own",
    ),
    ("AUTOCACHE_TORTURE_", "the same tests run fewer steps"),
    (
        "cargo xtask bench",
        "it needs a release build, and a quiet machine",
    ),
    (
        "cargo xtask demo",
        "it needs a release build; `build::projects` builds libffi the same way",
    ),
    (
        "cargo xtask dist",
        "it needs a release build; `packages` packs and tries the debug build",
    ),
    (
        "cargo xtask try-install",
        "it makes a release build; `packages` tries the debug build in the same way",
    ),
    (
        "cargo xtask package",
        "it compiles wasmtime again; `cargo xtask test` makes the archives",
    ),
    (
        "cargo xtask snapshots",
        "it rewrites what `interface` checks",
    ),
    ("cargo xtask fixture", "it rewrites what `store` checks"),
    (
        "cargo xtask playground",
        "it serves for ever; the browser's tests build and serve the site",
    ),
    (
        "(cd host-wasi/browser && npm",
        "it installs; the browser's `package.test.ts` packs the package",
    ),
    (
        "npm install path/to/",
        "`package.test.ts` installs the package in a project",
    ),
    ("npm install @esbuild/", "`plugin::esbuild` installs it"),
    (
        "autocache plugin --out dist node_modules/@esbuild/",
        "a debug build compiles esbuild for a minute, and `plugin::esbuild` runs the same line",
    ),
];
