//! After `autocache init`, a command hits in another checkout unless that could be wrong.

use super::Watched;
use super::variables::{USERS, command_for};
use crate::harness::{Folder, Outcome, Streams, World, assert_holds, noise, torture_setting};

fn checkouts<'w, const N: usize>(world: &'w World, names: [&str; N]) -> [Folder<'w>; N] {
    names.map(|name| {
        let app = world.checkout(name);
        app.autocache("init").succeeds();
        app
    })
}

#[test]
fn init_writes_the_settings_once() {
    let world = World::new();
    let app = world.checkout("my \"shop\"");
    app.folder("src").autocache("init").succeeds();
    let settings = app.autocache("config").succeeds().out();
    assert_holds(&settings, "my \"shop\"");
    assert_holds(&app.read("autocache.toml"), "\nrelocatable = true\n");
    app.write("autocache.toml", "# Mine.\n");
    assert_holds(&app.autocache("init").exits(2).err(), "exists");
    assert_eq!(app.read("autocache.toml"), "# Mine.\n");
}

#[test]
fn a_hit_writes_this_checkouts_path_in_text() {
    let world = World::new();
    let [one, two] = checkouts(&world, ["first", "the-second"]);
    let steps = [
        "echo \"-I$PWD/include\" >flags; echo \"wrote $PWD/flags\"",
        "sed s/include/src/ flags >more",
    ];
    for script in steps {
        Watched::script(&one, "", script).miss();
        Watched::script(&two, "", script).hit();
    }
    assert_holds(&two.read("more"), "/the-second/src");
}

#[test]
fn a_result_that_may_hide_the_path_stays_in_its_checkout() {
    let world = World::new();
    let [one, two] = checkouts(&world, ["shop-1.2", "shop-1.3"]);
    for script in [
        "basename \"$PWD\" >name",
        "pwd | sed 's/.*-//' >version",
        "case $PWD in *.3) echo new;; esac",
        "tar cf whole.tar --mtime=@0 $PWD/autocache.toml 2>/dev/null",
        "pwd | gzip -n >path.gz",
        "printf '\\0%s' \"$PWD\" >binary",
        "touch \"$(basename \"$PWD\").txt\"",
    ] {
        for app in [&one, &two] {
            Watched::script(app, "", script).miss();
        }
    }
}

#[test]
fn a_path_that_is_only_text_or_needs_quoting_is_not_replaced() {
    let world = World::new();
    let [one, two, odd] = checkouts(&world, ["first", "second", "it's here"]);
    for app in [&one, &two] {
        app.write(
            "routes",
            format!("{}/login\n", one.path("x").parent().unwrap().display()),
        );
        Watched::script(app, "", "sort routes >sorted").miss();
    }
    for app in [&one, &odd] {
        Watched::run(app, "", "bash -c")
            .arg("printf %q \"$PWD\" >quoted")
            .miss();
    }
}

#[test]
fn a_build_says_when_init_would_have_made_it_hit() {
    let world = World::new();
    let said = ["first", "second"].map(|name| {
        let app = world.checkout(name);
        app.write("autocache.toml", "project = 'shop'\n");
        app.write("a.m4", "text\n");
        let build = app.autocache("sh -c").arg("m4 a.m4 >a.txt");
        build.streams(Streams::Terminal).succeeds().out()
    });
    assert!(!said[0].contains("autocache init"), "{}", said[0]);
    assert_holds(said[1].lines().last().unwrap(), "autocache init");
}

#[test]
fn a_submodule_is_part_of_its_checkout() {
    let world = World::new();
    let [one, two] = checkouts(&world, ["first", "second"]);
    let compile = |app| Watched::cc(app, "gcc -g -c third/lib/l.c").without_oracle();
    for app in [&one, &two] {
        app.write(".gitmodules", "[submodule \"lib\"]\n\tpath = third/lib\n");
        app.write("third/lib/.git", "gitdir: ../../.git/modules/lib\n");
        app.write("third/lib/l.c", "int l;\n");
    }
    compile(&one).miss();
    compile(&two).hit();
    two.sh("! grep -q first l.o");
}

/// Every run is compared with a bare one.
#[test]
fn no_mix_of_scripts_variables_and_checkouts_gets_a_stale_hit() {
    let world = World::new();
    let apps = checkouts(&world, ["shop-1.2", "shop-1.3", "elsewhere"]);
    let of_paths = [
        ("w.sh", "pwd; echo \"$HOME/x\"", "HOME"),
        ("x.sh", "basename \"$PWD\"", "MODE"),
        ("y.sh", "pwd | gzip -n >path.gz", "MODE"),
    ];
    let scripts = Vec::from_iter(USERS[..11].iter().chain(&of_paths));
    let seed = torture_setting("SEED", 1).to_string();
    let mut hits = 0;
    for choice in noise(&seed, 4 * (torture_setting("STEPS", 1000) / 10) as usize).chunks(4) {
        let pick = |at: usize, count: usize| usize::from(choice[at]) % count;
        let (app, (file, text, variable)) = (&apps[pick(0, 3)], scripts[pick(1, scripts.len())]);
        app.write(file, text);
        let step = Watched::run(app, "", &command_for(file))
            .env(variable, ["1", "/no/such/home"][pick(2, 2)])
            .env("GITHUB_RUN_ID", ["7", "8"][pick(3, 2)]);
        hits += usize::from(step.outcome() == Outcome::Hit);
    }
    assert!(hits > 10, "{hits}");
}
