//! A step that nobody vouched for depends on all that it could have seen: the clock, random numbers, the user and the machine.

use fastrand::Rng;

use crate::harness::{CLOCK, Folder, NEXT_YEAR, Outcome, World, assert_holds, torture_setting};
use crate::trace::Watched;

const RULE: &str = "[[step]]\nprogram = 'step'\n";

/// `./step` is a shell's script, and a step of any build.
fn step<'w>(app: &Folder<'w>, script: &str) -> Watched<'w> {
    app.write("autocache.toml", RULE);
    app.write_script("step", script);
    Watched::prefixed(app, "./step")
}

fn compile(app: &Folder, name: &str, source: &str) {
    app.write("source.cc", source);
    app.sh(&format!("g++ source.cc -o {name}"));
}

#[test]
fn a_result_that_varies_is_never_reused_and_is_named() {
    let world = World::new();
    let app = world.checkout("app");
    compile(
        &app,
        "device",
        "#include <cstdio>\n#include <random>\nint main() { printf(\"%u\", std::random_device()()); }",
    );
    compile(
        &app,
        "timer",
        "#include <cstdio>\n#include <ctime>\nint main() { timespec t; timespec_get(&t, TIME_UTC); printf(\"%ld\", t.tv_nsec); }",
    );
    app.sh("cp $(command -v date) renamed; mkdir ../gnu; cp renamed ../gnu/gnudate; ln -s gnudate ../gnu/date; echo 'date +%N' >later");
    app.write(
        "stamp.cmake",
        "string(RANDOM LENGTH 20 A)\nmessage(STATUS ${A})",
    );
    app.write("random.sh", "echo $RANDOM$RANDOM$RANDOM");
    for (command, asker) in [
        ("date +%s%N", "date"),
        ("./renamed +%s%N", "renamed"),
        ("../gnu/date +%s%N", "gnudate"),
        ("od -N16 /dev/urandom", "od"),
        ("head -c16 </dev/urandom", "step"),
        ("mktemp -u", "mktemp"),
        ("touch -d '1 hour ago' old; stat -c %y old; rm old", "touch"),
        ("echo new | diff -u later - || true", "diff"),
        (": >new; stat -c %y new; rm new", "stat"),
        ("./device", "device"),
        ("./timer", "timer"),
        ("bash random.sh", "random.sh"),
        ("tr a a <random.sh | bash", "random.sh"),
        (
            "sed '' random.sh >made.sh; bash made.sh >made; rm made.sh; cat made; rm made",
            "made.sh",
        ),
        ("cmake -P stamp.cmake", "stamp.cmake"),
        ("python3 -Ic 'import time; print(time.time())'", "python3"),
        ("perl -e 'print rand'", "perl"),
        ("node -p 'crypto.randomUUID()'", "node"),
    ] {
        let step = step(&app, &format!("({command}) >out")).without_oracle();
        let mut seen = Vec::new();
        for outcome in [Outcome::Miss, Outcome::Bypass, Outcome::Bypass] {
            assert_eq!(step.outcome(), outcome, "{command}");
            assert!(!seen.contains(&app.bytes("out")), "{command}");
            seen.push(app.bytes("out"));
            app.remove("out");
        }
        assert_holds(&app.reasons(), "`out` differed between two runs");
        assert_holds(&app.reasons(), &format!("(`{asker}"));
    }
    app.write("name.m4", "define(T, mkstemp(name-XXXXXX))T syscmd(rm T)");
    let m4 = Watched::prefixed(&app, "m4 name.m4").without_oracle();
    m4.miss();
    m4.bypass_because("(`name.m4`");
}

#[test]
fn two_runs_that_agree_vouch_only_for_the_time_between_them() {
    let world = World::new();
    let app = world.checkout("app");
    let step = step(&app, "python3 -Ic 'print(1)'");
    // The test takes less than half an hour from the start of a day.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let at = |seconds: u64| {
        step.env("TZ", "UTC")
            .env(CLOCK, (86_400 - now % 86_400 + seconds).to_string())
    };
    at(0).miss();
    at(3600).miss();
    assert_holds(&app.reasons(), "`python3");
    assert_holds(&app.reasons(), "`deterministic = true`");
    at(20 * 3600).hit();
    at(24 * 3600).miss();
    // It names the longest unit that has ended, which depends on today's date.
    assert_holds(&app.reasons(), "they were in the same ");
    at(30 * 3600).hit();
}

#[test]
fn a_rule_can_say_that_the_clock_does_not_matter() {
    let world = World::new();
    let app = world.checkout("app");
    let step = step(&app, "date +%N").without_oracle();
    app.write("autocache.toml", format!("{RULE}deterministic = true\n"));
    assert_eq!(step.miss().out(), step.hit().out());
    app.write("autocache.toml", RULE);
    step.miss();
    step.bypass_because("`stdout` differed");
}

#[test]
fn a_program_that_asks_for_nothing_hits_on_its_second_run() {
    let world = World::new();
    let app = world.checkout("app");
    compile(
        &app,
        "plain",
        "#include <iostream>\nint main() { std::cout << 1; }",
    );
    step(&app, "./plain >out; sed s/1/2/ out | awk '{ print }'").is_cached("out");
    // Nothing shows what a static program asks for.
    app.sh("g++ -static source.cc -o plain");
    let step = Watched::prefixed(&app, "./step");
    app.remove("out");
    step.miss();
    app.remove("out");
    step.miss();
    assert_holds(&app.reasons(), "`plain` may use the clock");
}

#[test]
fn awks_data_is_not_taken_for_its_script() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "config.h.in",
        "/* Whether we have gettimeofday() and rand() */\n",
    );
    app.write("copy.awk", "{ print }\n");
    let step = step(&app, "awk -f copy.awk config.h.in");
    step.miss();
    step.hit();
    app.write("copy.awk", "{ print; if (0) rand() }\n");
    step.miss();
    step.miss_because("copy.awk");
}

#[test]
fn a_limit_that_unknown_code_asks_for_is_a_condition() {
    let world = World::new();
    let app = world.checkout("app");
    for (question, option) in [
        ("getrlimit(RLIMIT_NOFILE, &r)", "-n"),
        ("getrlimit(RLIMIT_STACK, &r)", "-s"),
        ("r.rlim_cur = sysconf(_SC_ARG_MAX)", "-s"),
    ] {
        let source = format!(
            "#include <cstdio>\n#include <sys/resource.h>\n#include <unistd.h>\nint main() {{ rlimit r; {question}; printf(\"%ld\", r.rlim_cur); }}"
        );
        compile(&app, "limit", &source);
        step(&app, "./limit");
        let under = |limit: u32| app.sh(&format!("ulimit -S {option} {limit}; autocache ./step"));
        let hits = world.counts().hits;
        assert_eq!(under(1000), under(1000));
        assert_eq!(world.counts().hits, hits + 1);
        assert_ne!(under(1000), under(1001));
        assert_holds(&app.reasons(), "resource limits changed");
    }
}

#[test]
fn two_hosts_that_agree_vouch_for_the_hosts_name() {
    let world = World::new();
    let app = world.checkout("app");
    let on = |host: &str| {
        let script = format!("hostname {host}; autocache ./step");
        app.call("unshare")
            .words("-Ur -u sh -ec")
            .arg(script)
            .succeeds()
            .out()
    };
    step(&app, "hostname");
    assert_eq!(["a", "b", "c", "a"].map(on).concat(), "a\nb\nc\na\n");
    assert_eq!(world.counts().hits, 1);
    step(&app, "hostname >/dev/null; echo same");
    assert_eq!(["a", "b", "c"].map(on).concat(), "same\n".repeat(3));
    assert_eq!(world.counts().hits, 2);
    let of_autoconf = "ac_hostname=`(hostname || uname -n) 2>/dev/null | sed 1q`";
    step(&app, of_autoconf);
    assert_eq!(["a", "b"].map(on).concat(), "");
    assert_eq!(world.counts().hits, 3);
    step(&app, &format!("{of_autoconf}\necho $ac_hostname"));
    assert_eq!(["a", "b"].map(on).concat(), "a\nb\n");
}

#[test]
fn a_network_that_unknown_code_tries_is_a_condition() {
    let world = World::new();
    let app = world.checkout("app");
    let source = "#include <cstdio>\n#include <netinet/in.h>\nint main() { sockaddr_in a = {AF_INET, 0, {htonl(0x0a010101)}}; printf(\"%d\", bind(socket(AF_INET, SOCK_STREAM, 0), (sockaddr *)&a, sizeof a)); }";
    compile(&app, "try", source);
    step(&app, "./try");
    let after = |change: &str| {
        let script = format!("ip link set lo up; {change}; autocache ./step");
        app.call("unshare")
            .words("-Ur -n sh -ec")
            .arg(script)
            .succeeds()
            .out()
    };
    assert_eq!(
        [":", ":", "ip address add 10.1.1.1 dev lo"].map(after),
        ["-1", "-1", "0"]
    );
    assert_eq!(world.counts().hits, 1);
}

#[test]
fn two_runs_vouch_for_the_times_of_files_but_not_for_their_order() {
    let world = World::new();
    let app = world.checkout("app");
    let source = "#include <cstdio>\n#include <sys/stat.h>\nint main() { struct stat a, b; stat(\"a\", &a); stat(\"b\", &b); printf(\"%d\", a.st_mtime > b.st_mtime); }";
    compile(&app, "compare", source);
    let step = step(&app, "./compare");
    for (years, outcome) in [
        ([1, 2], Outcome::Miss),
        ([3, 4], Outcome::Miss),
        ([5, 6], Outcome::Hit),
        ([8, 7], Outcome::Miss),
    ] {
        app.sh(&format!(
            "touch -d 200{}-01-01 a; touch -d 200{}-01-01 b",
            years[0], years[1]
        ));
        assert_eq!(step.outcome(), outcome, "{years:?}");
    }
}

#[test]
fn a_time_that_passes_through_a_scratch_copy_is_an_input() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("touch -d 2002-01-01 other");
    for script in [
        "cp -p in copy; tar cf - copy | cksum; rm copy",
        "cp -p in copy; if [ copy -nt other ]; then echo newer; fi; rm copy",
    ] {
        let step = step(&app, script);
        app.sh("touch -d 2001-01-01 in");
        step.is_cached("");
        app.sh("touch -d 2003-01-01 in");
        step.miss_because("modification time of `in`");
    }
}

#[test]
fn a_link_that_expands_the_date_waits_for_a_second_run() {
    let world = World::new();
    let app = world.checkout("app");
    let padding = "/* A source may be of any size. */\n".repeat(130_000);
    app.write("stamp.c", format!("#define JOIN(a, b) a##b\n{padding}const char *at = JOIN(__TI, ME__); int main(void) {{}}"));
    let link = Watched::prefixed(&app, "gcc stamp.c").without_oracle();
    link.miss();
    app.sh("rm a.out; sleep 1");
    link.bypass_because("`a.out` differed");
}

#[test]
fn a_run_on_another_machine_can_be_the_first_of_the_two() {
    let world = World::new();
    let app = world.checkout("app");
    let remote = format!("file://{}", world.top().folder("remote").path("").display());
    let step = step(&app, "perl -e 'print 1'").env("AUTO_CACHE_REMOTE", &remote);
    let on_new_machine = |clock: &str| {
        let printed = step.env(CLOCK, clock).call().succeeds().out();
        app.autocache("push")
            .env("AUTO_CACHE_REMOTE", &remote)
            .succeeds();
        let hits = world.counts().hits;
        world.top().sh("rm -rf store");
        (printed, hits)
    };
    assert_eq!(
        ["0", NEXT_YEAR, "0"].map(on_new_machine),
        [0, 0, 1].map(|hits| ("1".into(), hits))
    );
}

/// Each language's way to start, and what it prints: something plain, then a limit, the host, its old output, the time and a
/// random number.
#[rustfmt::skip]
const LANGUAGES: [(&str, [&str; 6]); 4] = [
    ("bash", ["cat in", "ulimit -n", "echo $HOSTNAME", "cat out 2>&1 | wc -c", "echo $EPOCHREALTIME", "echo $SRANDOM"]),
    ("python3 -I", [
        "print(open('in').read())",
        "import resource as r; print(getattr(r, 'getr' + 'limit')(r.RLIMIT_NOFILE)[0])",
        "import socket; print(socket.gethostname())",
        "import os; print(os.path.exists('out') and len(open('out').read()))",
        "import datetime; print(datetime.datetime.now())",
        "import uuid; print(uuid.uuid4())",
    ]),
    ("perl", [
        "open F, 'in'; print <F>;",
        "use POSIX; print sysconf(_SC_OPEN_MAX);",
        "use Sys::Hostname; print hostname;",
        "print -s 'out';",
        "use Time::HiRes 'time'; print time;",
        "print rand;",
    ]),
    ("node", [
        "console.log(require('fs').readFileSync('in', 'utf8'))",
        "console.log(require('child_process').execSync('ulimit -Hn').toString())",
        "console.log(require('os').hostname())",
        "console.log(require('fs').statSync('out', {throwIfNoEntry: false})?.size)",
        "console.log(performance.timeOrigin)",
        "console.log(Math.random())",
    ]),
];
const FIRST_THAT_VARIES: usize = 4;

/// `AUTOCACHE_TORTURE_SCRIPTS=500 cargo xtask test random_scripts_in` is the long run. `AUTOCACHE_TORTURE_SEED` varies it.
#[test]
fn random_scripts_in_changing_circumstances_match_the_bare_run() {
    let (first, mut hits) = (torture_setting("SEED", 0), 0);
    for seed in first..first + torture_setting("SCRIPTS", 16) {
        let (mut random, world) = (Rng::with_seed(seed), World::new());
        let [bare, cached] = ["bare", "cached"].map(|name| world.checkout(name));
        let (interpreter, lines) = LANGUAGES[seed as usize % LANGUAGES.len()];
        let chosen =
            Vec::from_iter((0..lines.len()).filter(|&at| {
                at == 0 || random.u8(..if at < FIRST_THAT_VARIES { 3 } else { 6 }) == 0
            }));
        let varies = chosen.iter().any(|&at| at >= FIRST_THAT_VARIES);
        let script = Vec::from_iter(chosen.iter().map(|&at| lines[at])).join("\n");
        for app in [&bare, &cached] {
            app.write("script", &script);
            step(
                app,
                &format!("{interpreter} script >new; cat new >out; rm new"),
            );
        }
        let (mut history, mut results) = (format!("seed {seed}: {script}\n"), Vec::new());
        for round in 0..8 {
            let mut one_of = |usual, other| if random.u8(..4) == 0 { other } else { usual };
            let (host, limit, clean) = (
                one_of("a", "b"),
                one_of("500", "600"),
                one_of("rm -f out", ":"),
            );
            let clock = if round == 0 { "0" } else { NEXT_YEAR };
            let prepare =
                format!("hostname {host}; ulimit -n {limit}; {clean}; test -f in || echo text >in");
            history += &format!("{prepare}\n");
            let [expected, found] = [(&bare, ""), (&cached, "autocache")].map(|(app, front)| {
                let script = format!("{prepare}; {front} ./step; cat out");
                app.call("unshare")
                    .words("-Ur -u sh -ec")
                    .arg(script)
                    .env(CLOCK, clock)
                    .succeeds()
                    .out()
            });
            match varies {
                true => assert!(!results.contains(&found), "{history}"),
                false => assert_eq!(found, expected, "{history}"),
            }
            results.push(found);
        }
        hits += world.counts().hits;
    }
    assert!(hits >= 8, "only {hits} steps hit");
}
