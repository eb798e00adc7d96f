//! Changes that cargo is not told of. After each, a build from an empty target folder has to show it.

use std::io::Write;
use std::net::TcpListener;

use super::{
    Maker, reasons, rebuilt, restored, toolchain, with_macro, with_script, world, write_main,
    write_package,
};
use crate::build::steps_that_ran;
use crate::harness::assert_holds;

/// The two places where a build runs code, and the step that each runs in.
const CODE: [(Maker, &str); 2] = [
    (with_macro, "app (bin)"),
    (with_script, "app (build script run)"),
];

#[test]
fn an_undeclared_file_or_variable_is_an_input() {
    let reads = r#"format!("{:?} {:?} {:?}", std::fs::read_to_string("data").ok(), std::env::var("MODE").ok(), std::fs::read_dir("more").unwrap().count())"#;
    for (make, step) in CODE {
        let world = world();
        let app = make(&world, "app", reads);
        app.folder("more");
        assert_eq!(rebuilt(&app, ""), "None None 0");
        assert_eq!(restored(&app, "UNREAD=1"), "None None 0");
        app.write("data", "1");
        assert_eq!(rebuilt(&app, ""), r#"Some("1") None 0"#);
        app.write("data", "2");
        assert_eq!(rebuilt(&app, ""), r#"Some("2") None 0"#);
        assert_holds(&reasons(&app, step), "`data` changed");
        assert_eq!(rebuilt(&app, "MODE="), r#"Some("2") Some("") 0"#);
        assert_holds(&reasons(&app, step), "the variable `MODE` changed");
        app.write("more/file", "");
        assert_eq!(rebuilt(&app, ""), r#"Some("2") None 1"#);
    }
}

#[test]
fn code_that_may_read_any_variable_depends_on_them_all() {
    let lists = r#"std::env::vars().filter(|(name, _)| name.starts_with("APP_")).count()"#;
    let asks_the_kernel =
        r#"std::fs::read_to_string("/proc/self/environ").unwrap().matches("APP_").count()"#;
    let asks_a_shell = r#"std::process::Command::new("sh").args(["-c", "printf %s $APP_ONE"]).output().unwrap().stdout.len()"#;
    for (make, reads) in [
        (with_macro as Maker, lists),
        (with_script, lists),
        (with_script, asks_a_shell),
        (with_macro, asks_the_kernel),
    ] {
        let world = world().with_env("CARGO_PROFILE_DEV_STRIP", "true");
        let app = make(&world, "app", reads);
        assert_eq!(
            [
                rebuilt(&app, ""),
                restored(&app, ""),
                rebuilt(&app, "APP_ONE=1")
            ],
            ["0", "0", "1"]
        );
    }
}

#[test]
fn a_variable_that_a_toolchain_uses_is_an_input_once_the_crate_asks_for_it() {
    let world = world();
    let app = with_macro(
        &world,
        "app",
        r#"std::env::var("LANG").unwrap_or_default()"#,
    );
    write_main(
        &app,
        r#"format!("{}{}", mac::value!(), option_env!("TERM").unwrap_or(""))"#,
    );
    assert_eq!(rebuilt(&app, ""), "");
    assert_eq!(rebuilt(&app, "LANG=C"), "C");
    assert_eq!(rebuilt(&app, "LANG=C TERM=dumb"), "Cdumb");
    assert_eq!(steps_that_ran(&app), ["app (bin)"]);
}

#[test]
fn code_that_reads_the_clock_or_draws_lots_is_not_stored() {
    let reads = "std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos()";
    let starts = |words: &[&str]| {
        let (program, arguments) = (words[0], &words[1..]);
        format!(
            "String::from_utf8(std::process::Command::new({program:?}).args({arguments:?}).output().unwrap().stdout).unwrap()"
        )
    };
    let draws = r#"{ let mut bytes = [0; 8]; std::io::Read::read_exact(&mut std::fs::File::open("/dev/urandom").unwrap(), &mut bytes).unwrap(); u64::from_le_bytes(bytes) }"#;
    let (date, shell) = (
        starts(&["date", "+%s%N"]),
        starts(&["bash", "-c", "echo $EPOCHREALTIME"]),
    );
    let of_scripts = [reads, draws, &date, &shell].map(|reads| (CODE[1], reads));
    for ((make, step), reads) in of_scripts.into_iter().chain([(CODE[0], reads)]) {
        let world = world();
        let app = make(&world, "app", reads);
        assert_ne!(rebuilt(&app, ""), rebuilt(&app, ""));
        assert_holds(&reasons(&app, step), "differed between two runs");
    }
}

#[test]
fn a_folders_time_is_an_input_too() {
    let modified = r#"std::os::unix::fs::MetadataExt::mtime(&std::fs::metadata("data").unwrap())"#;
    for (make, _) in CODE {
        let world = world();
        let app = make(&world, "app", modified);
        app.sh("mkdir data; touch -d @1000 data");
        assert_eq!([rebuilt(&app, ""), restored(&app, "")], ["1000"; 2]);
        app.sh("touch -d @2000 data");
        assert_eq!(rebuilt(&app, ""), "2000");
    }
}

#[test]
fn what_code_asks_of_the_machine_is_an_input() {
    let uptime = r#"std::fs::read_to_string("/proc/uptime").unwrap()"#;
    for (make, _) in CODE {
        let world = world();
        let app = make(
            &world,
            "app",
            "std::thread::available_parallelism().unwrap()",
        );
        assert_eq!(rebuilt(&app, ""), restored(&app, ""));
        let first = r"$(sed -n 's/Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)";
        assert_eq!(rebuilt(&app, &format!("taskset -c {first}")), "1");
        let app = make(&world, "other", uptime);
        assert_ne!(rebuilt(&app, ""), rebuilt(&app, ""));
    }
}

#[test]
fn a_time_that_a_script_or_a_macro_asks_for_is_an_input() {
    let modified = r#"std::fs::metadata("data").unwrap().modified().unwrap().duration_since(std::time::UNIX_EPOCH).unwrap().as_secs()"#;
    let by_extension =
        r#"std::os::unix::fs::MetadataExt::mtime(&std::fs::metadata("data").unwrap())"#;
    for (make, reads, strips) in [
        (with_script as Maker, modified, "true"),
        (with_macro, by_extension, "false"),
    ] {
        let world = world().with_env("CARGO_PROFILE_DEV_STRIP", strips);
        let app = make(&world, "app", reads);
        for time in ["1000", "2000"] {
            app.sh(&format!("touch -d @{time} data"));
            assert_eq!(rebuilt(&app, ""), time);
        }
    }
}

#[test]
fn a_script_that_downloads_is_not_stored() {
    let world = world();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let reads = format!(
        r#"std::io::read_to_string(std::net::TcpStream::connect("{address}").unwrap()).unwrap()"#
    );
    let app = with_script(&world, "app", &reads);
    let answers = ["one", "two"];
    std::thread::spawn(move || {
        answers.map(|text| server.accept().unwrap().0.write_all(text.as_bytes()))
    });
    assert_eq!([rebuilt(&app, ""), rebuilt(&app, "")], answers);
}

#[test]
fn a_library_on_the_search_path_of_the_linker_is_an_input() {
    let world = world();
    let app = world.checkout("app");
    write_package(&app, "app", "");
    write_main(
        &app,
        r#"{ #[link(name = "value")] extern "C" { fn value() -> i32; } unsafe { value() } }"#,
    );
    let install = |folder: &str, value: u8| {
        let folder = world.top().folder(folder);
        folder.write("value.c", format!("int value(void) {{ return {value}; }}"));
        folder.sh("cc -c value.c; ar crs libvalue.a value.o");
    };
    let search = "LIBRARY_PATH=$HOME/first:$HOME/second";
    world.top().folder("home/first");
    install("home/second", 1);
    assert_eq!([rebuilt(&app, search), restored(&app, search)], ["1", "1"]);
    install("home/second", 2);
    assert_eq!(rebuilt(&app, search), "2");
    install("home/first", 3);
    assert_eq!(rebuilt(&app, search), "3");
}

#[test]
fn flags_features_and_settings_are_inputs() {
    let world = world();
    let app = world.checkout("app");
    write_package(
        &app,
        "app",
        "[features]\nextra = []\n[lints.rust]\nunexpected_cfgs = 'allow'",
    );
    write_main(
        &app,
        r#"format!("{} {} {:?}", cfg!(flag), cfg!(feature = "extra"), option_env!("SET"))"#,
    );
    assert_eq!(rebuilt(&app, ""), "false false None");
    assert_eq!(rebuilt(&app, "RUSTFLAGS='--cfg flag'"), "true false None");
    assert_holds(&reasons(&app, "app (bin)"), "`--cfg flag` is new");
    assert_eq!(
        app.sh("rm -rf target; autocache cargo run -q --features extra"),
        "false true None"
    );
    app.write(".cargo/config.toml", "[env]\nSET = 'x'\n");
    assert_eq!(rebuilt(&app, ""), r#"false false Some("x")"#);
}

#[test]
fn the_linker_and_the_toolchain_are_inputs() {
    let world = world();
    let app = world.checkout("app");
    write_package(&app, "app", "");
    write_main(&app, "1");
    rebuilt(&app, "");
    for symbol in ["first", "second"] {
        app.write_script(
            "../bin/cc",
            &format!("exec /usr/bin/cc -Wl,--defsym={symbol}=1 \"$@\""),
        );
        rebuilt(&app, "");
        assert_holds(&app.sh("nm target/debug/app"), &format!("A {symbol}"));
    }
    app.remove("../bin/cc");
    restored(&app, "");

    // Another toolchain, whose version is the same.
    world.top().sh(&format!(
        "mkdir -p rust/bin; cp {0}/bin/rustc rust/bin; ln -s {0}/lib rust",
        toolchain().display()
    ));
    let other = "RUSTC=$HOME/../rust/bin/rustc";
    rebuilt(&app, other);
    restored(&app, other);
    world.top().sh("echo >>rust/bin/rustc");
    rebuilt(&app, other);
    assert_holds(&reasons(&app, "app (bin)"), "tool-changed");
}
