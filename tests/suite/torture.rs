//! Many processes on one store, while they are killed, its files are damaged and its disk fills.
//!
//! `AUTOCACHE_TORTURE_STEPS=100000 cargo xtask test torture` is the long run. `AUTOCACHE_TORTURE_SEED` varies it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::harness::{
    Call, Finished, Folder, Mount, Tree, World, noise, note, with_private_mounts,
};

const WORKERS: u64 = 4;
const VERSIONS: usize = 12;
/// Each leaves the same files whatever a killed run left before it.
const STEPS: [(&str, &str); 4] = [
    ("--in in --out out", "rm -rf out; cp in out"),
    (
        "--in in --out out",
        "rm -rf out; mkdir -p out/a out/empty; cp in out/a/1; head -c 99 in >out/2; chmod 700 out/2; ln -s 2 out/link",
    ),
    (
        "--in in --out out",
        "rm -rf out; : >out; cat in; head -c 9 in >&2",
    ),
    ("", "rm -rf out; head -c 5000 in >out"),
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("AUTOCACHE_TORTURE_{name}"))
        .map_or(default, |number| number.parse().unwrap())
}

fn input(version: usize) -> Vec<u8> {
    noise(&version.to_string(), 1000 + version * 9000)
}

/// Runs `call`, and kills it within a few milliseconds one time in twelve. `None` if it did.
fn maybe_killed(call: &Call, random: &mut Rng) -> Option<Finished> {
    let process = call.spawn();
    if random.u8(..12) > 0 {
        return Some(process.wait());
    }
    thread::sleep(Duration::from_micros(random.u64(..20_000)));
    process.signal_group(Signal::KILL);
    process.wait();
    None
}

type Expected = HashMap<(usize, usize), (Finished, Tree)>;

fn work(checkout: &Folder, expected: &Expected, steps: u64, mut random: Rng) {
    for _ in 0..steps {
        let (step, version) = (random.usize(..STEPS.len()), random.usize(..VERSIONS));
        checkout.write("in", input(version));
        if random.bool() {
            checkout.sh("rm -rf out");
        }
        let (options, script) = STEPS[step];
        let force = if random.u8(..10) == 0 { "--force" } else { "" };
        let call = checkout
            .autocache(&format!("run --relocatable {options} {force} -- sh -ec"))
            .arg(script);
        let Some(finished) = maybe_killed(&call, &mut random) else {
            // Its claim, which would lead the next step to what it had staged, may be damaged before then.
            checkout.sh("find . -name '.autocache-staged-*' -delete");
            continue;
        };
        let (bare, files) = &expected[&(step, version)];
        let finished = finished.exited(0);
        assert!(
            finished.stdout == bare.stdout && finished.stderr.starts_with(&bare.stderr),
            "{finished}"
        );
        let ours = String::from_utf8_lossy(&finished.stderr[bare.stderr.len()..]);
        assert!(
            ours.is_empty()
                || ours.starts_with("autocache: warning: ") && ours.lines().count() == 1,
            "{finished}"
        );
        checkout.tree().assert_same_as(files);
    }
}

fn files_beneath(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_beneath(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

/// Cuts, flips or deletes one file. It may have gone meanwhile.
fn damage(store: &Path, random: &mut Rng) -> Option<()> {
    let mut files = files_beneath(store);
    // Without both of these the folder is rightly taken for someone else's.
    files.retain(|path| {
        !["format", "CACHEDIR.TAG"]
            .iter()
            .any(|name| path.ends_with(name))
    });
    let path = random.choice(files)?;
    let file = fs::File::options()
        .read(true)
        .write(true)
        .open(&path)
        .ok()?;
    let (at, mut byte) = (random.u64(..file.metadata().ok()?.len().max(1)), [0]);
    match random.u8(..3) {
        0 => file.set_len(at),
        1 => file
            .read_exact_at(&mut byte, at)
            .and_then(|()| file.write_all_at(&[byte[0] ^ 1 << random.u8(..8)], at)),
        _ => fs::remove_file(path),
    }
    .ok()
}

fn disturb(world: &World, done: &AtomicBool, mut random: Rng) {
    let commands = [
        "prune",
        "prune --max-size 200kB",
        "verify",
        "verify --repair",
        "stats",
        "list",
        "explain",
    ];
    let filler = world.path("disk/filler");
    while !done.load(SeqCst) {
        match random.u8(..40) {
            0 => drop(fs::write(&filler, vec![0; 8 << 20])),
            1..6 => drop(fs::remove_file(&filler)),
            6..20 => drop(damage(&world.path("disk/store"), &mut random)),
            chance => {
                let command = if chance == 20 {
                    "clear --yes"
                } else {
                    random.choice(commands).unwrap()
                };
                if let Some(finished) = maybe_killed(&world.autocache(command), &mut random) {
                    assert!(matches!(finished.status.code(), Some(0..=2)), "{finished}");
                }
            }
        }
        thread::sleep(Duration::from_millis(20));
    }
    let _ = fs::remove_file(filler);
}

#[test]
fn no_fault_gives_a_wrong_result_or_fails_a_step() {
    with_private_mounts(|mounts| {
        let (steps, seed) = (setting("STEPS", 600), setting("SEED", 1));
        let world = World::new();
        let store = world.path("disk/store");
        let world = world
            .with_env("AUTO_CACHE_DIR", store)
            .with_env("AUTO_CACHE_MAX_SIZE", "900kB");
        world.top().sh("mkdir disk");
        let _disk = Mount::tmpfs(mounts, &world.top().folder("disk"), "6m");

        let (bare, mut expected) = (world.checkout("bare"), Expected::new());
        for (step, version) in
            (0..STEPS.len()).flat_map(|step| (0..VERSIONS).map(move |version| (step, version)))
        {
            bare.write("in", input(version));
            expected.insert(
                (step, version),
                (bare.shell(STEPS[step].1).succeeds(), bare.tree()),
            );
        }
        let (world, expected, done) = (&world, &expected, &AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(move || disturb(world, done, Rng::with_seed(seed)));
            let worker = |number: u64| {
                move || {
                    work(
                        &world.checkout(&number.to_string()),
                        expected,
                        steps / WORKERS,
                        Rng::with_seed(seed * 100 + number),
                    )
                }
            };
            let workers: Vec<_> = (1..=WORKERS)
                .map(|number| scope.spawn(worker(number)))
                .collect();
            let results: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
            done.store(true, SeqCst);
            assert!(results.iter().all(Result::is_ok));
        });

        world.autocache("verify --repair").succeeds();
        world.autocache("verify").succeeds();
        let step = world
            .checkout("1")
            .step(STEPS[0].0, STEPS[0].1)
            .option("--key", "afterwards");
        step.miss();
        step.restores("out");
        note(&format!(
            "torture: {steps} steps; counts since the index was last lost: {:?}",
            world.counts()
        ));
    });
}
