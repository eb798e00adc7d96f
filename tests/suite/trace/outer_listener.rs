//! Tracing where another program holds the seccomp listener, as in WSL2.

use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use super::Watched;
use crate::harness::{Folder, Gate, World, assert_holds, built_from_c, note, wait_until};

fn script<'w>(app: &Folder<'w>, script: &str) -> Watched<'w> {
    Watched::script(app, "", script).confined("busy")
}

fn python<'w>(app: &Folder<'w>, code: &str) -> Watched<'w> {
    Watched::run(app, "", "python3 -Ic")
        .arg(code)
        .confined("busy")
}

#[test]
fn compiles_links_and_commands_leave_the_records_that_a_listener_would() {
    for (command, output, input) in [
        (
            "autocache cc -- gcc -Iearly -Ilate -c a.c",
            "a.o",
            "early/a.h",
        ),
        (
            "autocache -- gcc main.o -Learly -lm -o app",
            "app",
            "early/libm.a",
        ),
        ("autocache run -- cp -r early copy", "copy", "early/new"),
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("a.c", "#include <a.h>\nint main(void) {}\n");
        app.write("late/a.h", "");
        app.sh("mkdir early; gcc -Ilate -c a.c -o main.o");
        let (front, bare) = command.split_once(" -- ").unwrap();
        let plain = Watched::prefixed(&app, bare).in_front(&front.replace("run", "run --"));
        let relayed = plain.confined("busy");
        relayed.is_cached(output);
        app.remove(output);
        plain.hit();

        app.remove(output);
        app.write(
            input,
            if output == "app" {
                "!<arch>\n"
            } else {
                "int a;"
            },
        );
        relayed.miss();
        assert_holds(&app.reasons(), "early");

        app.sh(&format!("autocache clear --yes; rm -r {output}"));
        plain.miss();
        app.remove(output);
        relayed.hit();
    }
}

#[test]
fn threads_and_the_programs_that_they_run_are_followed() {
    let world = World::new();
    let app = world.checkout("app");
    app.sh("echo 1 >first; echo 2 >second; echo 3 >third");
    let step = python(
        &app,
        "import os, subprocess, threading\n\
         many = [threading.Thread(target=lambda: [os.stat('first') for _ in range(9)]) for _ in range(80)]\n\
         for thread in many: thread.start()\n\
         subprocess.run(['cat', 'second'])\n\
         threading.Thread(target=os.execvp, args=('cat', ['cat', 'third'])).start()\n\
         threading.Event().wait()",
    );
    assert_eq!(step.miss().out(), "2\n3\n");
    for input in ["first", "second", "third"] {
        app.write(input, "changed\n");
        step.miss_because(input);
    }
}

#[test]
fn a_call_that_the_other_listener_takes_is_still_seen() {
    let world = World::new();
    let app = world.checkout("app");
    let code = "import socket, threading\n\
                made = socket.socket(socket.AF_UNIX)\n\
                threading.Thread(target=made.bind, args=['door']).start()";
    let step = python(&app, code).confined("mirrored").without_oracle();
    step.bypass_because("`door` is a device, a FIFO or a socket")
        .exited(0);
    assert!(app.has("door"));
}

#[test]
fn a_process_that_outlives_the_step_goes_on_working() {
    let world = World::new();
    let app = world.checkout("app");
    let gate = Gate::closed(&world, "gate");
    app.write("in", "one");
    let wait = gate.to_string().replace("echo >>", ": ");
    script(
        &app,
        &format!("({wait}; cp in copy; mv copy late) >/dev/null 2>&1 &"),
    )
    .without_oracle()
    .bypass_because("left a process running")
    .exited(0);
    gate.open();
    wait_until("the process that was left", || app.has("late"));
    assert_eq!(app.read("late"), "one");
}

#[test]
fn exit_statuses_and_signals_pass() {
    let world = World::new();
    let app = world.checkout("app");
    script(&app, "exit 7").bypass_because("status 7").exited(7);
    let killed = script(&app, "kill -TERM $$").bypass_because("signal");
    assert_eq!(killed.status.signal(), Some(Signal::TERM.as_raw()));

    let trapping = "trap 'echo caught; exit 9' TERM; echo ready; while :; do sleep .05; done";
    let running = script(&app, trapping).call().spawn();
    running.await_output("ready");
    running.signal(Signal::TERM);
    assert_eq!(running.wait().exited(9).out(), "ready\ncaught\n");
}

#[test]
fn a_stopped_process_stays_so_until_it_is_continued() {
    let world = World::new();
    let app = world.checkout("app");
    let code = "import os, select, signal\n\
                reader, writer = os.pipe()\n\
                if not (child := os.fork()): signal.raise_signal(signal.SIGSTOP); os.write(writer, b'on'); os._exit(0)\n\
                print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]), select.select([reader], [], [], .2)[0])\n\
                os.kill(child, signal.SIGCONT)\n\
                print(os.read(reader, 2), os.wait()[1])";
    assert_eq!(python(&app, code).miss().out(), "True []\nb'on' 0\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_signal_that_is_ignored_does_not_end_a_wait() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "a.c",
        "#include <sys/epoll.h>\n#include <unistd.h>\n\
         int main(void) {\n\
           if (!fork()) return usleep(50000);\n\
           return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 400);\n\
         }\n",
    );
    app.sh("gcc a.c -o waiter");
    script(&app, "./waiter").miss();
}

#[test]
fn sanitizers_and_debuggers_in_the_step_work() {
    let world = World::new();
    let app = world.checkout("app");
    app.write(
        "a.c",
        "#include <pthread.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
         void *idle(void *none) { for (;;) pause(); }\n\
         int main(int count, char **words) {\n\
           pthread_create(&(pthread_t){0}, 0, idle, 0);\n\
           for (int at = 0; at < 9 * (count - 1); at++) words[1] = malloc(7);\n\
         }\n",
    );
    app.sh("gcc -fsanitize=address -pthread a.c -o checked");
    let run = |line| script(&app, line);
    run("./checked").bypass_because("traced another").exited(0);
    let leaking = run("./checked leak")
        .without_oracle()
        .bypass_because("failed");
    assert_holds(&leaking.exited(1).err(), "detected memory leaks");

    let strace = "strace -fqq -e trace=chdir -e signal=none sh -c '(cd /usr); cat a.c' 2>&1 >/dev/null | grep -o 'chdir(.*'";
    let shown = run(strace).bypass_because("traced another").exited(0);
    assert_holds(&shown.out(), "chdir(\"/usr\")");
}

#[test]
fn a_privileged_program_keeps_its_user() {
    let world = World::new();
    let app = world.checkout("app");
    let under = |line| {
        let launcher = app.call(built_from_c("confine"));
        launcher.words("mirrored sh -ec").arg(line).run().out()
    };
    if under("cp $(command -v id) .; chown 1 id; chmod u+s id; ./id -u") != "1\n" {
        return note("only root can install a filter under which programs gain privileges");
    }
    assert_eq!(under("autocache run -- sh -c './id -u'"), "1\n");
    assert_holds(&app.reasons(), "privileges of its own");
}

#[test]
fn where_nothing_works_the_cause_is_named() {
    for (how, front, cause) in [
        (
            "blind",
            "",
            "another program holds the seccomp listener, and ptrace is refused",
        ),
        ("forbidden", "", "seccomp filters are refused"),
        ("greedy", "", "a filter above AutoCache's takes system call"),
        ("busy", "strace -fo /dev/null", "another tracer is attached"),
        ("busy", "setarch --uname-2.6", "is older than 5.8"),
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.write("a.c", "int main(void) {}");
        app.write("Makefile", "app: ; @gcc -c a.c && gcc a.o -o app\n");
        let step = |ours: &str, bare| {
            let step = Watched::prefixed(&app, bare).in_front(&format!("{front} {ours}"));
            step.confined(how).without_oracle()
        };
        let run = step("autocache run --", "cat a.c").bypass_because(cause);
        assert_holds(&run.exited(0).warnings().concat(), cause);
        let build = step("autocache", "make").call().succeeds();
        assert_holds(&build.warnings().concat(), cause);
    }
}
