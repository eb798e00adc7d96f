//! `autocache report`, and how `explain` and `inspect` show a whole build.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::json;

use super::{CLEAN, report, write_program};
use crate::harness::{CLOCK, Folder, NEXT_YEAR, World, assert_holds};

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
    let grouped = text
        .lines()
        .find(|line| line.starts_with("  2 compiles, and 2 steps that followed, "));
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
    assert_holds(
        &second.autocache("report").succeeds().out(),
        "whose path appears in each one's output",
    );
    // Each root keeps its own last build.
    assert_eq!(report(&first)["folder"], first.path("").to_str().unwrap());
}

/// Adds the report's advice for its misses to the settings of `app`, and returns it.
fn follow_advice(app: &Folder) -> String {
    let causes = report(app)["causes"].as_array().unwrap().clone();
    let advice = BTreeSet::from_iter(causes.iter().filter_map(|cause| cause["advice"].as_str()));
    let advice = Vec::from_iter(advice).join("\n");
    app.write("autocache.toml", &advice);
    advice
}

#[test]
fn advice_on_sharing_makes_the_next_checkout_hit() {
    for (build, expected) in [
        ("make CFLAGS=-g", "remap_paths = true"),
        ("m4 in.m4", "relocatable = true"),
    ] {
        let world = World::new();
        let [first, second, third] = ["first", "second", "third"].map(|name| world.checkout(name));
        let run = |app: &Folder| {
            write_program(app);
            app.write("in.m4", "text\n");
            app.sh(&format!("{CLEAN}; autocache {build}"));
        };
        run(&first);
        run(&second);
        assert_eq!(follow_advice(&second), expected);
        run(&second);
        third.write("autocache.toml", expected);
        run(&third);
        let last = report(&third);
        assert!(last["hits"] != 0 && last["causes"] == json!([]), "{last}");
    }
}

#[test]
fn advice_on_variables_makes_the_next_terminal_hit() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "A.java",
        "class A { public static void main(String[] a) {} }",
    );
    app.sh("javac A.java; jar cfe a.jar A A.class");
    let run = |id: u32| {
        app.sh(&format!(
            "TICKET={id} SHIFT={id} autocache run -- java -jar a.jar"
        ))
    };
    run(1);
    run(2);
    assert_eq!(follow_advice(&app), r#"ignore_env = ["SHIFT", "TICKET"]"#);
    run(3);
    run(4);
    assert_eq!(report(&app)["steps"][3]["outcome"], "hit");
}

#[test]
fn no_rule_is_advised_for_a_downloader_a_quick_script_or_an_installed_program() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("fetch.py", "import time, urllib.request; time.sleep(0.3)");
    app.write("quick.py", "import time; time.sleep(0.03)");
    app.write("node_modules/tool.py", "import time; time.sleep(0.3)");
    app.sh("autocache sh -c 'python3 fetch.py; python3 quick.py; python3 node_modules/tool.py; sleep 0.3; true'");
    let commands = report(&app)["commands"].as_array().unwrap().clone();
    let advised = commands.iter().filter(|it| !it["advice"].is_null());
    assert!(commands.len() >= 4 && advised.count() == 0, "{commands:?}");
}

#[test]
fn one_report_covers_a_job_with_its_run_steps_and_plugins() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    app.write("pages/a.md", "# Title");
    let job = |id: &str| {
        let script = r#"autocache make; autocache run -- cat main.c; autocache plugin --out site "$0" -- pages site
            autocache sh -c 'autocache plugin --out more "$0" -- pages more; true' "$0""#;
        let shell = app.shell(&format!("{CLEAN}; rm -rf site more; {script}"));
        (shell
            .arg(xtask::guests::markdown().unwrap())
            .env("CI_JOB_ID", id))
        .succeeds();
    };
    job("1");
    job("2");
    let counts = |options: &str, id: &str| {
        let report = app.autocache(&format!("report --json {options}"));
        let report = report.env("CI_JOB_ID", id).succeeds().json();
        [&report["hits"], &report["misses"]].map(|count| count.as_u64().unwrap())
    };
    assert_eq!(
        [counts("--all", "1"), counts("--all", "2"), counts("", "2")],
        [[0, 7], [7, 0], [1, 0]]
    );
    assert_holds(&app.autocache("report").succeeds().out(), "report --all");
}

#[test]
fn names_stay_text_in_markdown() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("a`<img>|*b*\\|[c](d)\n# e.c", "int a;");
    app.autocache("sh -c")
        .arg("gcc -c ./*.c # ``` <b>")
        .succeeds();
    let text = app.autocache("report --markdown").succeeds().out();
    let events = Vec::from_iter(Parser::new_ext(&text, Options::ENABLE_TABLES));
    let is_markup = |event: &&Event| {
        matches!(
            event,
            Event::InlineHtml(_) | Event::Html(_) | Event::Start(Tag::Emphasis | Tag::Link { .. })
        )
    };
    assert_eq!(events.iter().find(is_markup), None);
    assert!(
        events.contains(&Event::Code("a`<img>|*b*\\ |[c](d)\\n# e.o".into())),
        "{text}"
    );
}

#[test]
fn a_step_that_is_not_cached_is_charged_its_own_time() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "autocache.toml",
        "[[step]]\nprogram = 'sleep'\ncache = false\n",
    );
    app.sh("autocache sh -c 'autocache run -- sleep 0.4; true'");
    assert!(report(&app)["causes"][0]["time_ms"].as_u64() >= Some(400));
}

#[test]
fn a_step_of_another_checkout_is_not_a_first_run_and_no_option_is_made_up() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.checkout(name));
    for (app, option) in [(&first, "-O1"), (&second, "-O2")] {
        app.write("autocache.toml", "project = 'app'");
        app.write("a.c", "int main(void) { return 0; }");
        app.sh(&format!("autocache gcc {option} -c a.c"));
    }
    assert_eq!(
        second.reasons(),
        "the argument `-O2` changed (it was `-O1`)\n"
    );
    second.sh("autocache gcc -o a a.c; rm a; autocache gcc -o a a.o");
    assert_eq!(
        second.reasons(),
        "the argument `a.o` changed (it was `a.c`)\n"
    );
}

#[test]
fn the_users_own_rules_apply_unless_the_project_says_otherwise() {
    let world = World::new();
    let app = world.checkout("app");
    write_program(&app);
    let rule = "[[step]]\nprogram = 'ar'\ncache = ";
    (world.top()).write(
        "home/.config/autocache/autocache.toml",
        format!("{rule}false"),
    );
    let build = format!("{CLEAN}; autocache make");
    app.sh(&build);
    assert_holds(
        &app.autocache("report").succeeds().out(),
        ".config/autocache/autocache.toml:1",
    );
    app.write("autocache.toml", format!("{rule}true"));
    app.sh(&build);
    assert_eq!(report(&app)["bypasses"], 0);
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

#[test]
fn a_report_hides_credentials_names_a_failed_remote_and_charges_no_time_to_a_pipes_reader() {
    let world = World::new().with_env("CI_JOB_TOKEN", "job-AbCdEf123456");
    let app = world.checkout("app");
    app.write("a.c", "int a;");
    let build = "AUTO_CACHE_TRUSTED_KEY=typo autocache sh -c \"gcc -DT=$CI_JOB_TOKEN -c a.c; sleep 0.3 | cat\"";
    app.shell(build).succeeds();
    let text = app.autocache("report --markdown").succeeds().out();
    assert_holds(&text, "-DT=****");
    assert_holds(&text, "the remote could not be used");
    assert!(
        text.contains("` sleep `") && !text.contains("` cat `"),
        "{text}"
    );
}
