//! A traced command depends on the variables that it could have used, and on no others.

use super::Watched;
use crate::harness::{World, assert_holds};

/// A file's name, its text, and the variable that it uses.
#[rustfmt::skip]
pub const USERS: [(&str, &str, &str); 16] = [
    ("a.sh", "echo ${MODE-none}", "MODE"),
    ("b.sh", "h=zlib; eval echo \\$have_$h", "have_zlib"),
    ("c.sh", "p=ZLIB; eval echo \\$${p}_LIBS", "ZLIB_LIBS"),
    ("d.sh", "echo $GITHUB_SHA | cut -c1-1", "GITHUB_SHA"),
    ("e.sh", "echo $CI_COMMIT_SHA | cksum", "CI_COMMIT_SHA"),
    ("f.sh", "case $GITHUB_REF in 1*) echo release;; esac", "GITHUB_REF"),
    ("g.sh", "env | grep -c =1$ || :", "ANYTHING"),
    ("h.sh", "export -p | grep -c 'G=.1.$' || :", "ANYTHING"),
    ("i.sh", "printenv MODE || :", "MODE"),
    ("j.sh", "awk 'BEGIN { print ENVIRON[\"MODE\"] }'", "MODE"),
    ("k.sh", "cat <<EOF\n# made for $MODE\nEOF", "MODE"),
    ("l.py", "import os; print(os.environ.get('_'.join(['app', 'port']).upper()))", "APP_PORT"),
    ("m.py", "import os; print([v for k, v in os.environ.items() if k.startswith('SHOP_')])", "SHOP_URL"),
    ("n.js", "console.log((process.env.GITHUB_SHA ?? '').slice(0, 1))", "GITHUB_SHA"),
    ("o.js", "const get = (n) => process.env[`GITHUB_${n}`]; console.log(get('REF') === '1')", "GITHUB_REF"),
    ("p.pl", "print $ENV{MODE}, qq(\\n)", "MODE"),
];

pub fn command_for(file: &str) -> String {
    let runtime = match &file[file.len() - 2..] {
        "sh" => "sh",
        "py" => "/usr/bin/python3",
        "js" => "node",
        _ => "perl",
    };
    format!("{runtime} {file}")
}

#[test]
fn a_variable_that_code_can_reach_counts() {
    let world = World::new();
    let app = world.checkout("app");
    for (file, text, variable) in USERS {
        app.write(file, text);
        let step = Watched::run(&app, "", &command_for(file));
        step.miss();
        step.env(variable, "1").miss_because(variable);
        step.env(variable, "2").miss();
        // These go through the environment, or work a name out.
        if !"bcghlmo".contains(&file[..1]) {
            let terminal = step.env("VSCODE_IPC_HOOK_CLI", "/run/1.sock");
            terminal.env("FAVOURITE_FISH", "haddock").hit();
        }
    }
}

#[test]
fn code_that_works_a_name_out_depends_on_every_variable() {
    let world = World::new();
    let app = world.checkout("app");
    #[rustfmt::skip]
    let scripts = [
        ("a.sh", "n=$(echo token | tr a-z A-Z); eval echo \\$$n", "TOKEN"),
        ("b.sh", "echo MODE | awk '{ print ENVIRON[$1] }'", "MODE"),
        ("c.py", "import os; p = 'GITHUB'; print(os.getenv(f'{p}_REF') == '1')", "GITHUB_REF"),
        ("d.js", "console.log(Object.keys(process.env).some((k) => k.endsWith('_SHA')))", "GITHUB_SHA"),
        ("e.pl", "print grep /^APP/, keys %ENV", "APPMODE"),
    ];
    for (file, text, variable) in scripts {
        app.write(file, text);
        let step = Watched::run(&app, "", &command_for(file));
        step.miss();
        step.env(variable, "1").miss_because(variable);
    }
}

#[test]
fn home_and_the_search_path_count_where_a_script_uses_their_values() {
    let world = World::new();
    let app = world.checkout("app");
    let path = app.sh("printf %s \"$PATH\"") + ":/opt/x/bin";
    let of_path = "case :$PATH: in *:/opt/x/bin:*) echo yes;; esac";
    for (script, variable, value) in [
        ("basename $HOME", "HOME", "/no/bob"),
        (of_path, "PATH", &path),
    ] {
        for (script, is_used) in [(script, true), ("basename a/b", false)] {
            let step = Watched::script(
                &app,
                "--relocatable",
                &format!("{script}; : {}", variable.to_lowercase()),
            );
            step.miss();
            match is_used {
                true => step.env(variable, value).miss_because(variable),
                false => step.env(variable, value).hit(),
            };
        }
    }
}

#[test]
fn a_script_that_prints_its_environment_depends_on_all_of_it() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "show.js",
        "for (const [k, v] of Object.entries(process.env)) if (/FISH$/.test(k)) console.log(k, v)",
    );
    let step = Watched::run(&app, "", "node show.js").env("XFISH", "haddock");
    step.miss();
    step.env("YFISH", "cod").miss_because("YFISH");
}

#[test]
fn the_reason_names_the_file_that_may_use_the_variable() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("main.sh", "# FLAVOUR is not used here.\n. ./part.sh");
    app.write("part.sh", "echo plain");
    let step = Watched::run(&app, "", "sh main.sh");
    step.miss();
    step.env("FLAVOUR", "1").hit();
    app.write("part.sh", "echo $FLAVOUR");
    step.miss();
    step.env("FLAVOUR", "1").miss();
    assert_holds(&app.reasons(), "`part.sh` may use it");
}

#[test]
fn a_compile_depends_on_the_source_date_only_with_a_time_macro() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("plain.c", "int x;\n");
    app.write("dated.c", "const char *x = __DATE__;\n");
    let [plain, dated] = ["plain", "dated"].map(|it| Watched::cc(&app, &format!("gcc -c {it}.c")));
    for step in [&plain, &dated] {
        step.env("SOURCE_DATE_EPOCH", "1700000000").miss();
    }
    plain.env("SOURCE_DATE_EPOCH", "1800000000").hit();
    plain.hit();
    (dated.env("SOURCE_DATE_EPOCH", "1800000000")).miss_because("SOURCE_DATE_EPOCH");
}

#[test]
fn a_compile_and_a_link_depend_on_the_library_path_only_for_what_it_finds() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("main.c", "int main(void) { return 0; }\n");
    let [one, two] = ["one", "two"].map(|name| world.top().folder(name));
    let steps = ["gcc -c main.c", "gcc -o main main.o"].map(|it| Watched::prefixed(&app, it));
    let [first, second] = [&one, &two].map(|it| it.path("").display().to_string());
    for step in &steps {
        step.env("LD_LIBRARY_PATH", &first).miss();
        step.env("LD_LIBRARY_PATH", &second).hit();
        step.hit();
    }
    two.sh("cp \"$(gcc -print-file-name=libz.so.1)\" .");
    for step in &steps {
        (step.env("LD_LIBRARY_PATH", &second)).miss_because("LD_LIBRARY_PATH");
    }
}

#[test]
fn a_library_may_put_a_name_together_from_the_words_of_a_projects_own_code() {
    let world = World::new();
    let app = world.checkout("app");
    let library =
        "module.exports = (name) => process.env[name.replace(/[A-Z]/g, '_$&').toUpperCase()];";
    app.write("node_modules/options/index.js", library);
    app.write(
        "a.js",
        "console.log(require('options')('fishTank') === '1');",
    );
    let step = Watched::run(&app, "", "node a.js");
    step.miss();
    step.env("FISH_TANK", "1").miss_because("FISH_TANK");
    step.env("FISH_FOOD", "1").hit();
}
