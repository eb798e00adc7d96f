//! An unmodified WASI build of a real tool.

use xtask::esbuild::{self, ARGUMENTS, BUNDLE, BUNDLE_OUTPUT};

use super::Plugin;
use crate::harness::World;

#[test]
fn esbuild_bundles_a_typescript_project_and_a_second_checkout_hits() {
    let world = World::new();
    let [app, other] = ["app", "elsewhere/other"].map(|name| world.checkout(name));
    for checkout in [&app, &other] {
        esbuild::checkout(&checkout.path("")).unwrap();
    }
    let file = esbuild::plugin().unwrap();

    // Compiling it can take a debug build longer than the harness waits for a command.
    let mut first = std::process::Command::new(world.path("bin/autocache"));
    first
        .env_clear()
        .env("AUTO_CACHE_DIR", world.store().path(""))
        .env("HOME", world.path("home"));
    let version = first
        .current_dir(app.path(""))
        .arg("plugin")
        .arg(&file)
        .args(["--", "--version"])
        .output()
        .unwrap();
    assert!(version.status.success(), "{version:?}");

    let plugin = Plugin::new(&app, "--out dist", &file, &ARGUMENTS.join("; ")).without_oracle();
    plugin.miss();
    assert_eq!(app.call("node").arg(BUNDLE).succeeds().out(), BUNDLE_OUTPUT);
    plugin.hit();
    plugin.at(&other).hit();
    other.tree().assert_same_as(&app.tree());

    // Nothing imports this file.
    other.sh("echo '// edited' >>src/rxjs/webSocket/index.ts");
    plugin.at(&other).hit();

    other.sh("sed -i 's/range(1, 9)/range(1, 10)/' src/main.ts");
    plugin.at(&other).miss_because("src/main.ts");
    assert_eq!(
        other.call("node").arg(BUNDLE).succeeds().out(),
        "the sum is 30\n"
    );

    // esbuild prefers `.tsx` to `.ts`, so a new file takes the place of one that did not change.
    app.write("src/rxjs/index.tsx", "export {};");
    plugin.bypass_because("failed").exited(1);
}
