//! Many threads and processes on one store.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;

use autocache::{ArtifactType, GcEntry, GcPolicy};

use super::{cache, fingerprint, plain, project};
use crate::harness::{World, noise};

#[test]
fn threads_and_processes_read_whole_entries_or_miss_while_gc_runs() {
    let world = World::new().with_env("AUTO_CACHE_MAX_SIZE", "300kB");
    let shared = cache(&world).with_max_size(300_000);
    let value = |number: usize| noise(&number.to_string(), 20_000);
    (0..4).for_each(|number| world.top().write(number.to_string(), value(number)));
    let script = "for n in 0 1 2 3 0 1 2 3; do autocache put $n $n; ! autocache get $n got$0 || cmp $n got$0; autocache prune; done";
    let processes: Vec<_> = (0..2)
        .map(|number| world.top().shell(script).arg(number.to_string()).spawn())
        .collect();
    let hits = AtomicUsize::new(0);
    thread::scope(|scope| {
        for seed in 0..4 {
            let (shared, hits, mut random) = (&shared, &hits, fastrand::Rng::with_seed(seed));
            scope.spawn(move || {
                for number in (0..150).map(|_| random.usize(..40)) {
                    let Some(bytes) = shared.get_bytes(&number.to_string()) else {
                        shared
                            .put_bytes(&number.to_string(), value(number), &plain())
                            .unwrap();
                        continue;
                    };
                    assert!(bytes == value(number));
                    hits.fetch_add(1, SeqCst);
                }
            });
        }
    });
    processes
        .into_iter()
        .for_each(|process| drop(process.wait().exited(0)));
    drop(shared);
    let counts = world.counts();
    assert!(
        hits.into_inner() > 0 && counts.total() == 4 * 150 + 16,
        "{counts:?}"
    );
    world.autocache("verify").succeeds();
}

#[test]
fn gc_works_in_the_background_and_a_look_up_does_not_wait_for_it() {
    /// Stops the collector until the sender is dropped.
    struct Stalling(mpsc::Sender<thread::ThreadId>, Mutex<mpsc::Receiver<()>>);
    impl GcPolicy for Stalling {
        fn worth(&self, entry: &GcEntry) -> i64 {
            let _ = (
                self.0.send(thread::current().id()),
                self.1.lock().unwrap().recv(),
            );
            entry.last_used
        }
    }
    let world = World::new();
    let ((arrive, arrived), (resume, stalled)) = (mpsc::channel(), mpsc::channel());
    let cache = cache(&world)
        .with_max_size(50_000)
        .with_gc_policy(Stalling(arrive, Mutex::new(stalled)));
    for key in ["a", "b", "c"] {
        cache.put_bytes(key, noise(key, 20_000), &plain()).unwrap();
    }
    assert_ne!(arrived.recv().unwrap(), thread::current().id());
    assert!(cache.get("a").is_some());
    cache.put_bytes("d", "small", &plain()).unwrap();
    drop((resume, cache));
    assert!(world.stat("size_bytes") <= 50_000);
    assert!(
        super::cache(&world).contains("a"),
        "it was used after the plan was made"
    );
}

#[test]
fn threads_that_miss_at_once_build_once() {
    let world = World::new();
    let (cache, builds, start) = (
        project(&world, "game"),
        AtomicUsize::new(0),
        Barrier::new(8),
    );
    let build = || Ok::<_, ()>(vec![builds.fetch_add(1, SeqCst) as u8]);
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                start.wait();
                assert_eq!(
                    cache
                        .get_or_build("m", &ArtifactType::Bytecode, &fingerprint(""), build)
                        .unwrap()
                        .value,
                    [0]
                );
            });
        }
    });
    assert_eq!((builds.into_inner(), world.counts().hits), (1, 7));
}

#[test]
fn a_restored_program_runs_at_once_while_other_threads_start_processes() {
    use std::os::unix::process::CommandExt;
    let world = World::new();
    let (cache, app, kind) = (
        project(&world, "game"),
        world.checkout("app"),
        ArtifactType::named("program"),
    );
    // The blob is first stored without the executable bit, so the program is copied, and not linked.
    cache
        .put_bytes("text", std::fs::read("/bin/true").unwrap(), &plain())
        .unwrap();
    cache
        .store_transpiled("true", &kind, &fingerprint(""), "/bin/true")
        .unwrap();
    thread::scope(|scope| {
        for number in 0..4 {
            let (cache, kind, program) = (&cache, &kind, app.path(number.to_string()));
            scope.spawn(move || {
                for _ in 0..40 {
                    assert!(
                        cache
                            .get_or_link("true", kind, &fingerprint(""), &program)
                            .unwrap()
                    );
                    assert_eq!(program.metadata().unwrap().nlink(), 1);
                    // Setting an id makes this a real fork, which holds other threads' descriptors for longer.
                    let status = std::process::Command::new(&program)
                        .gid(rustix::process::getgid().as_raw())
                        .status();
                    assert!(status.unwrap().success());
                }
            });
        }
    });
}
