//! A signal makes a traced call fail only where it could make the bare call fail.

use super::Watched;
use crate::harness::World;

#[test]
fn a_timer_does_not_fail_calls_on_files() {
    let world = World::new();
    let app = world.checkout("app");
    // The timer slows down with the machine. In an emulator, one signal can take longer than a millisecond, and nothing else would run.
    app.write(
        "t.py",
        "import os, signal, timeit\n\
         signal.signal(signal.SIGALRM, lambda *_: None)\n\
         every = max(.001, timeit.timeit(lambda: os.path.exists('t.py'), number=50))\n\
         signal.setitimer(signal.ITIMER_REAL, every, every)\n\
         print(sum(not os.path.exists('t.py') for _ in range(10000)))\n\
         signal.setitimer(signal.ITIMER_REAL, 0)\n",
    );
    let step = Watched::run(&app, "", "python3 -I t.py");
    assert_eq!(step.miss().out(), "0\n");
    step.hit();
}

#[test]
fn a_child_that_ends_still_interrupts_a_read() {
    let world = World::new();
    let app = world.checkout("app");
    let perl = r#"$SIG{CHLD} = sub {}; pipe(R, W); if (!fork) { select(undef, undef, undef, .3); exit } sysread(R, $b, 1); print "woken""#;
    let python = "import os, signal, sys, time\n\
                  signal.signal(signal.SIGCHLD, lambda *_: sys.exit(print(end='woken')))\n\
                  if not os.fork(): time.sleep(.3); os._exit(0)\n\
                  os.read(os.pipe()[0], 1)";
    for (command, code) in [("perl -e", perl), ("python3 -Ic", python)] {
        assert_eq!(
            Watched::run(&app, "", command).arg(code).miss().out(),
            "woken"
        );
    }
}

#[test]
fn ten_thousand_pipelines_lose_no_call() {
    let world = World::new();
    let app = world.checkout("app");
    app.write("in", "one");
    let script = "i=0; while [ $((i += 1)) -le 10000 ]; do : <in | : <in & [ -f in ] || echo lost; : <in; done; wait";
    let finished = Watched::run(&app, "", "dash -ec")
        .arg(script)
        .without_oracle()
        .miss();
    assert_eq!(finished.out() + &finished.err(), "");
}
