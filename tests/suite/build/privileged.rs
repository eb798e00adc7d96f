//! Steps that run a set-user-ID, set-group-ID or capability program.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::Signal;

use super::report;
use crate::harness::{Folder, World, assert_holds, note, wait_until};

const REASON: &str = "privileges of its own";

/// The ways to run `./step`: found by a build, under `run`, and inside another step of each kind.
const FRONTS: [&str; 5] = [
    "autocache",
    "autocache run --",
    "autocache ./outer",
    "autocache run -- autocache run --",
    "autocache run -- autocache",
];

/// Copies a system's `program` into the checkout, as a file of user and group 1. False if only root could do that.
fn copy(app: &Folder, program: &str, mode: u32) -> bool {
    app.sh(&format!("cp $(command -v {program}) ."));
    let is_given_away = chown(app.path(program), Some(1), Some(1)).is_ok();
    fs::set_permissions(app.path(program), fs::Permissions::from_mode(mode)).unwrap();
    if !is_given_away {
        note("only root can make a set-user-ID program of another user");
    }
    is_given_away
}

fn write_step(app: &Folder, body: &str) {
    app.write("autocache.toml", "[[step]]\nprogram = '{step,outer}'\n");
    app.write_script("outer", r#""$@""#);
    app.write_script("step", body);
}

/// Checks that `./step` prints and ends as it does bare, and that no step around it is stored. Gives what it printed.
#[track_caller]
fn runs_as_bare(app: &Folder) -> String {
    let run = |front| app.shell(&format!("{front} ./step")).run();
    let bare = run("");
    for front in FRONTS {
        let cached = run(front);
        let ending = |it: &crate::harness::Finished| (it.status, it.out(), it.err());
        assert_eq!(ending(&cached), ending(&bare), "{front}");
        assert_eq!(app.world.stat("entries"), 0, "{front}");
        if bare.status.success() {
            assert_holds(&app.reasons(), REASON);
        }
    }
    bare.out()
}

#[test]
fn a_program_keeps_its_user_or_group_and_its_step_is_not_stored() {
    for (mode, body) in [
        (0o4755, "./id -u"),
        (0o4711, "exec ./id -u"),
        (0o2755, "PATH=$PWD; cd /; id -g"),
        (0o4755, "env ./id -u | cat"),
        (0o4755, r#"awk 'BEGIN { system("./id -u") }'"#),
        (0o4755, "printf 'a:\\n\\t@./id -u' | make -sf -"),
    ] {
        let world = World::of_ordinary_user();
        let app = world.checkout("app");
        write_step(&app, body);
        if !copy(&app, "id", mode) {
            return;
        }
        assert_eq!(runs_as_bare(&app), "1\n", "{body}");
    }
}

#[test]
fn a_program_keeps_its_capabilities() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    write_step(&app, "./grep CapEff /proc/self/status");
    // This is `cap_net_bind_service=ep`, as `setcap` writes it.
    let value = [0x0200_0001_u32, 1 << 10, 0, 0, 0].map(u32::to_le_bytes);
    let (file, flags) = (app.path("grep"), rustix::fs::XattrFlags::empty());
    if !copy(&app, "grep", 0o755)
        || rustix::fs::setxattr(file, "security.capability", value.as_flattened(), flags).is_err()
    {
        return note("a file cannot be given capabilities here");
    }
    assert_holds(&runs_as_bare(&app), "400");
}

#[test]
fn the_program_may_be_the_step_itself() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    if !copy(&app, "id", 0o4755) {
        return;
    }
    for front in ["", "autocache run --"] {
        for options in ["", "--out out"] {
            let script = format!("{front} autocache run {options} -- ./id -u");
            assert_eq!(app.sh(&script), "1\n", "{script}");
            assert_holds(&app.reasons(), REASON);
        }
    }
    assert_eq!(world.stat("entries"), 0);
}

#[test]
fn the_program_inherits_what_it_would_without_the_cache() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    write_step(
        &app,
        r#"
        mkdir -p sub; cd sub; echo first >lines; echo second >>lines
        umask 027; ulimit -n 99; ulimit -Ss 4000; trap '' USR1
        exec 7<lines; read -r line <&7
        env -i Z=1 'A=two words' nice -n 3 ../dash -pc '
            id -u; pwd; umask; ulimit -a; nice; printf "[%s]" "$0" "$@"; env | grep -v ^PWD
            grep ^Sig[IB] /proc/self/status; ls /proc/self/fd; head -n1 <&7; echo to stderr >&2
        ' name '' 'a b' <&-
        cat <&7
        ../dash -c 'exit 42' || echo $?
        (../dash -c 'kill -TERM $$') 2>/dev/null || echo $?
        yes | ../dash -c 'head -n1'"#,
    );
    if copy(&app, "dash", 0o4755) {
        assert!(runs_as_bare(&app).starts_with("1\n"));
    }
}

#[test]
fn a_signal_reaches_the_program() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    let program = "trap 'exit 7' TERM; echo $$ ready; while :; do sleep 0.01; done";
    write_step(&app, r#"exec ./dash -pc "$1""#);
    if !copy(&app, "dash", 0o4755) {
        return;
    }
    for signal in [Signal::TERM, Signal::KILL] {
        let running = app.autocache("./step").arg(program).interruptible().spawn();
        running.await_output("ready");
        running.signal(signal);
        let finished = running.wait();
        match signal {
            Signal::TERM => assert_eq!(finished.status.code(), Some(7)),
            _ => assert_eq!(finished.status.signal(), Some(9)),
        }
        let process = format!("/proc/{}/cwd", finished.out().split(' ').next().unwrap());
        wait_until("the program to end", || fs::metadata(&process).is_err());
    }
}

#[test]
fn a_caller_that_gave_up_privileges_does_not_get_them_back() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    write_step(&app, "setpriv --no-new-privs sh -c './id -u'");
    if copy(&app, "id", 0o4755) {
        assert_eq!(app.sh("autocache ./step"), app.sh("./step"));
    }
}

#[test]
fn a_caller_that_changed_its_user_does_not_get_the_first_one_back() {
    let world = World::new();
    let app = world.checkout("app");
    write_step(&app, "setpriv --reuid=2 sh -c './id -ru'");
    let open = Command::new("chmod")
        .arg("a+rx")
        .arg(world.path(""))
        .status();
    if open.unwrap().success() && copy(&app, "id", 0o4755) {
        app.sh("cp $(command -v autocache) .");
        assert_eq!(app.sh("./autocache ./step"), "2\n");
    }
}

#[test]
fn a_static_caller_brings_a_warning() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    let source = "#include <unistd.h>\nint main(int n, char **w) { return execv(w[1], w + 1); }";
    app.write("start.c", source);
    app.sh("gcc -static start.c -o start");
    if copy(&app, "id", 0o4755) {
        let finished = app.autocache("run -- ./start ./id -u").succeeds();
        assert_holds(&finished.warnings().concat(), "--in");
        assert_holds(&app.reasons(), "cannot gain its privileges");
    }
}

#[test]
fn a_program_that_gains_nothing_is_traced_and_its_step_hits() {
    let world = World::of_ordinary_user();
    let app = world.checkout("app");
    write_step(&app, "./id -u; echo $$");
    app.sh("echo 'deterministic = true' >>autocache.toml");
    app.sh("cp $(command -v id) .; chmod 6755 id");
    assert_eq!(app.sh("autocache ./step"), app.sh("autocache ./step"));
    assert_eq!(report(&app)["hits"], 1);
}
