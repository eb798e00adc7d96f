//! `autocache report`, and how `explain` and `inspect` show a whole build.

use super::{CLEAN, report, write_program};
use crate::harness::{CLOCK, NEXT_YEAR, World, assert_holds};

#[test]
fn misses_are_grouped_and_slow_commands_get_a_rule_that_works() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.write(
        "main.c",
        "#include \"answer.h\"\nint answer(void);\nint main(void) { return answer() - ANSWER; }\n",
    );
    app.write("tools/slow.py", "import time; time.sleep(0.3)");
    let build = format!("{CLEAN}; autocache sh -c 'make -j2 && python3 tools/slow.py'");
    app.sh(&format!("{build}; sed -i s/3/4/ answer.h; {build}"));
    let text = app.autocache("report").succeeds().out();
    assert_holds(&text, "0 hits, 4 misses, 0 not cached");
    let grouped = text.lines().find(|line| line.starts_with("  2 compiles, "));
    assert!(
        grouped.is_some_and(|line| line.ends_with(": `answer.h` changed")),
        "{text}"
    );

    let slowest = &report(&app)["commands"][0];
    assert_eq!(slowest["program"], "tools/slow.py");
    assert!(slowest["time_ms"].as_u64().unwrap() >= 300);
    app.write("autocache.toml", slowest["advice"].as_str().unwrap());
    app.sh(&format!(
        "{build}; (export {CLOCK}={NEXT_YEAR}; {build}); {build}"
    ));
    let last = report(&app.folder("tools"));
    assert_eq!([&last["hits"], &last["misses"]], [5, 0]);
    assert!(last["time_saved_ms"].as_u64().unwrap() > 0);
}

#[test]
fn a_second_checkout_of_a_debug_build_is_told_of_remap_paths() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.checkout(name));
    for app in [&first, &second] {
        write_program(app);
        app.sh("autocache make CFLAGS=-g");
    }
    assert_holds(
        &second.autocache("report").succeeds().out(),
        "\n      remap_paths = true\n",
    );
    // Each root keeps its own last build.
    assert_eq!(report(&first)["folder"], first.path("").to_str().unwrap());
}

#[test]
fn the_page_shows_each_step_and_names_stay_text() {
    let world = World::new();
    let app = world.checkout("app");
    let name = "<img src=x onerror=a()>'\"&amp;";
    app.write(format!("{name}.c"), "int a;");
    app.autocache("sh -c")
        .arg("gcc -c ./*.c # </title><img>")
        .succeeds();
    assert_eq!(
        app.autocache("report --html page.html").succeeds().out(),
        ""
    );
    let browser = app.call("chromium").words("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom");
    let browser = browser.words(if rustix::process::geteuid().is_root() {
        "--no-sandbox"
    } else {
        ""
    });
    let profile = format!("--user-data-dir={}", world.path("profile").display());
    let page = browser
        .arg(profile)
        .arg(app.path("page.html"))
        .succeeds()
        .out();
    assert_holds(
        &page,
        ">&lt;img src=x onerror=a()&gt;'\"&amp;amp;.o</code><small>first run</small>",
    );
    assert_holds(
        &page,
        "<div class=\"lane\"><a class=\"miss\" href=\"#step-0\"",
    );
    assert_holds(&page, "# &lt;/title&gt;&lt;img&gt;</h1>");
    assert_holds(
        &app.autocache("report --html missing/page.html")
            .exits(2)
            .err(),
        "cannot write missing/page.html",
    );
}

#[test]
fn explain_groups_equal_reasons_and_keeps_probes_apart() {
    let world = World::new();
    let app = world.checkout("app");
    let compile = "for name in a b c d e; do echo '#include \"../all.h\"' >lib/$name.c; autocache gcc -c lib/$name.c -o lib/$name.o; done";
    app.sh(&format!(
        "mkdir lib; touch all.h; {compile}; echo 'int a;' >all.h; {compile}"
    ));
    app.sh(
        "for name in a b; do echo \"int $name;\" >conftest.c; autocache gcc -c conftest.c; done",
    );
    assert_eq!(app.reasons(), "first run\n");
    let text = app.autocache("explain").succeeds().out();
    assert!(
        text.starts_with("lib/e.o, lib/d.o, lib/c.o and 2 more: miss") && text.lines().count() == 3,
        "{text}"
    );
    assert_holds(
        &app.autocache("explain b.o").succeeds().out(),
        "lib/b.o: miss",
    );

    let [folded, all] =
        ["inspect b.o", "inspect b.o --all"].map(|words| app.autocache(words).succeeds().out());
    assert!(
        folded.contains("all.h") && !folded.contains("/cc1") && all.contains("/cc1"),
        "{folded}"
    );
    assert_holds(&folded, "in the system's folders; --all lists them");
}
