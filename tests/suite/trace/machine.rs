//! The machine's size is an input only where a tool passes it on.

use super::Watched;
use crate::harness::{Folder, World, with_private_mounts};

/// Runs `step` as if the machine had only its first processor.
fn on_one_processor(app: &Folder, command: &str) -> String {
    let before = app.world.counts().hits;
    let printed = app.sh(&format!("taskset -c 0 autocache run -- {command}"));
    format!("{} {}", app.world.counts().hits - before, printed.trim())
}

#[test]
fn the_number_of_processors_counts_where_it_is_asked_for() {
    let world = World::new();
    let app = world.checkout("app");
    let is_single = app.sh("nproc") == "1\n";
    for (command, is_asked) in [
        ("nproc", true),
        ("node -p 'os.availableParallelism()'", true),
        (
            "python3 -Ic 'import os; print(len(os.sched_getaffinity(0)))'",
            true,
        ),
        ("node -p 1", false),
    ] {
        app.sh(&format!("autocache run -- {command}"));
        let hits = u8::from(is_single || !is_asked);
        assert_eq!(
            on_one_processor(&app, command),
            format!("{hits} 1"),
            "{command}"
        );
    }
}

#[test]
fn a_limit_of_either_kind_of_cgroup_counts_where_it_is_passed_on() {
    with_private_mounts(|_| {
        let world = World::new();
        let app = world.checkout("app");
        app.sh("mount -t tmpfs tmpfs /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory");
        // A runtime finds such a file by itself, so neither the command nor a script names it.
        app.write(
            "runtime.c",
            "#include <stdio.h>\nint main() { return fgetc(fopen(LIMIT, \"r\")) < 0; }",
        );
        for limit in ["memory.max", "cpu.max", "memory/memory.limit_in_bytes"] {
            let limit = format!("/sys/fs/cgroup/{limit}");
            app.sh(&format!(
                "gcc runtime.c -DLIMIT='\"{limit}\"' -o runtime; echo 1 >{limit}"
            ));
            let sized = Watched::run(&app, "", "./runtime");
            let passed_on = [
                Watched::run(&app, "", "cat").arg(&limit),
                Watched::script(&app, "", &format!("read size <{limit}; echo $size")),
                Watched::run(&app, "", "node -p")
                    .arg(format!("fs.readFileSync('{limit}', 'utf8')")),
            ];
            passed_on
                .iter()
                .chain([&sized])
                .for_each(|step| step.is_cached(""));
            app.sh(&format!("echo 2 >{limit}"));
            sized.hit();
            for step in passed_on {
                step.miss_because(&limit);
            }
        }
    });
}

#[test]
fn what_the_machine_is_can_be_stored_and_a_processs_own_state_cannot() {
    let world = World::new();
    let app = world.checkout("app");
    for command in ["uname -srm", "cat /proc/version"] {
        Watched::run(&app, "", command).is_cached("");
    }
    for path in ["/proc/self/status", "/proc/1/stat"] {
        Watched::run(&app, "", "cat")
            .arg(path)
            .without_oracle()
            .bypass_because(path);
    }
}

#[test]
fn resource_limits_are_inputs_of_a_step_that_asks_for_them() {
    let world = World::new();
    let app = world.checkout("app");
    for command in ["getconf OPEN_MAX", "sh -c 'ulimit -n'"] {
        let under = |limit| app.sh(&format!("ulimit -n {limit}; autocache run -- {command}"));
        assert_eq!([200, 200, 300].map(under), ["200\n", "200\n", "300\n"]);
    }
    assert_eq!(world.counts().hits, 2);
}

/// TypeScript 7's compiler does this as it starts, whether or not it is told to watch.
#[test]
fn a_step_may_try_whether_it_can_watch_files() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "probe.c",
        "#include <fcntl.h>\n#include <sys/fanotify.h>\n\
         int main(void) { fanotify_mark(fanotify_init(FAN_REPORT_FID, 0), FAN_MARK_ADD, FAN_CREATE, AT_FDCWD, \"/\"); }",
    );
    app.sh("gcc probe.c -o probe");
    Watched::run(&app, "", "./probe").is_cached("");
}
