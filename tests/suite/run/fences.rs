//! A hit does not read an input whose stat data is old and unchanged.

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::harness::{CLOCK, Call, Counts, Folder, World};

/// Whether `call` read a file in `src`, or listed that folder.
fn reads_inputs(app: &Folder, call: &Call) -> bool {
    let events = inotify::init(CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(&events, app.path("src"), WatchFlags::ACCESS).unwrap();
    call.succeeds();
    rustix::io::ioctl_fionread(&events).unwrap() > 0
}

#[test]
fn a_hit_reads_an_input_only_if_it_is_young_or_fences_are_off() {
    for command in [
        "run --in src/1.h -- cat src/1.h",
        "run --in src -- cat src/1.h",
        "run -- grep -r x src",
        "cc gcc -c a.c",
    ] {
        let world = World::new();
        let app = world.checkout("app");
        app.sh("mkdir src; for n in $(seq 250); do echo \"int x$n;\" >src/$n.h; done");
        app.write("a.c", "#include \"src/1.h\"\n");
        let call = app.autocache(command);
        let (young, old) = (call.clone().env(CLOCK, "-3600"), call.env(CLOCK, "1"));
        let unfenced = old.clone().env("AUTO_CACHE_FENCES", "0");
        // The first call is the miss, and the third makes the fences.
        let read = [&young, &young, &old, &old, &unfenced].map(|call| reads_inputs(&app, call));
        assert_eq!(read, [true, true, true, false, true], "{command}");
        assert_eq!(world.counts(), Counts::of(4, 1, 0), "{command}");
    }
}
