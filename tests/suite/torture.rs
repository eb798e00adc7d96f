//! Many processes on one store, while they are killed, its files are damaged and its disk fills.
//!
//! `AUTOCACHE_TORTURE_STEPS=100000 cargo xtask test torture` is the long run. `AUTOCACHE_TORTURE_SEED` varies it.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::harness::{
    Call, Finished, Folder, Mount, Tree, World, noise, note, torture_setting, with_private_mounts,
};

const WORKERS: u64 = 4;
const VERSIONS: usize = 12;
const DISK_MEGABYTES: usize = 16;
const DECLARED: &str = "run --relocatable --in in --out out";
/// AutoCache's arguments, and a script. Each leaves the same files whatever a killed run left before it.
const STEPS: [(&str, &str); 5] = [
    (DECLARED, "rm -rf out; cp in out"),
    (
        DECLARED,
        "rm -rf out; mkdir -p out/a out/empty; cp in out/a/1; head -c 99 in >out/2; chmod 700 out/2; ln -s 2 out/link",
    ),
    (DECLARED, "rm -rf out; : >out; cat in; head -c 9 in >&2"),
    ("run --relocatable", "rm -rf out; head -c 5000 in >out"),
    ("cc", "gcc -c in.c -o out"),
];
const COMMANDS: [&str; 7] = [
    "prune",
    "prune --max-size 200kB",
    "verify",
    "verify --repair",
    "stats",
    "list",
    "explain",
];

fn write_inputs(checkout: &Folder, version: usize) {
    checkout.write("in", noise(&version.to_string(), 1000 + version * 9000));
    checkout.write("in.c", format!("int version = {version};\n"));
}

/// What the threads share.
struct Torture<'w> {
    world: &'w World,
    /// What the bare command does, by step and version.
    expected: HashMap<(usize, usize), (Finished, Tree)>,
    /// How often each thing has happened.
    tally: Mutex<BTreeMap<&'static str, u64>>,
    is_over: AtomicBool,
}

/// Ends the run when a thread fails.
struct Alarm<'a>(&'a AtomicBool);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), SeqCst);
    }
}

impl Torture<'_> {
    fn count(&self, event: &'static str) {
        *self.tally.lock().unwrap().entry(event).or_default() += 1;
    }

    /// Calls `act` so many times, or until the run is over.
    fn repeat(&self, times: u64, seed: u64, act: impl Fn(&mut Rng)) {
        let (_alarm, mut random) = (Alarm(&self.is_over), Rng::with_seed(seed));
        (0..times)
            .take_while(|_| !self.is_over.load(SeqCst))
            .for_each(|_| act(&mut random));
    }

    /// Runs `call`, and kills it within a few milliseconds one time in twelve. `None` if it did.
    fn maybe_killed(&self, call: &Call, random: &mut Rng) -> Option<Finished> {
        let process = call.spawn();
        if random.u8(..12) > 0 {
            return Some(process.wait());
        }
        thread::sleep(Duration::from_micros(random.u64(..20_000)));
        process.signal_group(Signal::KILL);
        let finished = process.wait();
        if finished.status.code().is_some() {
            return Some(finished);
        }
        self.count("killed");
        None
    }

    fn step(&self, checkout: &Folder, random: &mut Rng) {
        let (step, version) = (random.usize(..STEPS.len()), random.usize(..VERSIONS));
        let (options, script) = STEPS[step];
        write_inputs(checkout, version);
        if random.bool() || options == "cc" {
            checkout.sh("rm -rf out");
        }
        let call = checkout.autocache(options).env("AUTO_CACHE_DEBUG", "1");
        let call = match options {
            "cc" => call.words(script),
            _ if random.u8(..10) == 0 => call.words("--force -- sh -ec").arg(script),
            _ => call.words("-- sh -ec").arg(script),
        };
        let call = call.env("AUTO_CACHE_COMPRESS", random.bool().to_string());
        let Some(finished) = self.maybe_killed(&call, random) else {
            // Its claim, which would lead the next step to what it had staged, may be damaged before then.
            checkout.sh("find . -name '.autocache-staged-*' -delete");
            return;
        };
        let (bare, files) = &self.expected[&(step, version)];
        let finished = finished.exited(0);
        let (said, stderr) = our_lines(&finished.stderr);
        assert!(
            finished.stdout == bare.stdout && stderr == bare.stderr,
            "{finished}"
        );
        checkout.tree().assert_same_as(files);
        let outcome = match said[..] {
            [outcome] | [b"warning:", outcome] => outcome,
            _ => panic!("{finished}"),
        };
        let mut known = ["hit", "miss", "bypass"].into_iter();
        self.count(known.find(|name| name.as_bytes() == outcome).unwrap());
    }

    fn maintain(&self, random: &mut Rng) {
        let command = match random.u8(..30) {
            0 => "clear --yes",
            _ => random.choice(COMMANDS).unwrap(),
        };
        if let Some(finished) = self.maybe_killed(&self.world.autocache(command), random) {
            // On a full disk, or one that is being damaged, a command may give up. It may not crash.
            assert!(matches!(finished.status.code(), Some(0..=2)), "{finished}");
            self.count("commands");
        }
        thread::sleep(Duration::from_millis(100));
    }

    fn disturb(&self, random: &mut Rng) {
        let filler = self.world.path("disk/filler");
        match random.u8(..40) {
            0 => {
                fs::write(filler, vec![0; DISK_MEGABYTES << 20]).unwrap_err();
                self.count("full disks");
            }
            1..8 => drop(fs::remove_file(filler)),
            _ if damage(&self.world.store().path(""), random).is_some() => self.count("damaged"),
            _ => {}
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// The first word of each line that AutoCache said, and the rest of `stderr`.
fn our_lines(mut stderr: &[u8]) -> (Vec<&[u8]>, Vec<u8>) {
    let (mut said, mut rest) = (Vec::new(), Vec::new());
    while let [first, others @ ..] = stderr {
        stderr = match stderr.strip_prefix(b"autocache: ") {
            Some(ours) => {
                said.extend(ours.split(|&byte| byte == b' ').next());
                let mut lines = ours.splitn(2, |&byte| byte == b'\n');
                lines.nth(1).unwrap_or_default()
            }
            None => {
                rest.push(*first);
                others
            }
        };
    }
    (said, rest)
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
///
/// `format` and `CACHEDIR.TAG` are spared, since without them the folder is rightly taken for someone else's.
fn damage(store: &Path, random: &mut Rng) -> Option<()> {
    // The index is a few files among hundreds, so each part of the store gets its turns.
    let part = random.choice([
        "blobs", "records", "steps", "journal", "locks", "tmp", "index.db",
    ])?;
    let mut files = files_beneath(store);
    files.retain(|path| {
        path.to_string_lossy()
            .starts_with(&*store.join(part).to_string_lossy())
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

#[test]
fn no_fault_gives_a_wrong_result_or_fails_a_step() {
    with_private_mounts(|mounts| {
        let (steps, seed) = (torture_setting("STEPS", 600), torture_setting("SEED", 1));
        let world = World::new();
        let store = world.path("disk/store");
        let world = world
            .with_env("AUTO_CACHE_DIR", store)
            .with_env("AUTO_CACHE_MAX_SIZE", "600kB");
        world.top().sh("mkdir disk");
        let size = format!("{DISK_MEGABYTES}m");
        let _disk = Mount::tmpfs(mounts, &world.top().folder("disk"), &size);

        let (bare, mut expected) = (world.checkout("bare"), HashMap::new());
        for (step, (_, script)) in STEPS.iter().enumerate() {
            for version in 0..VERSIONS {
                write_inputs(&bare, version);
                expected.insert(
                    (step, version),
                    (bare.shell(script).succeeds(), bare.tree()),
                );
            }
        }
        let torture = &Torture {
            world: &world,
            expected,
            tally: Mutex::default(),
            is_over: AtomicBool::new(false),
        };
        let seed = |number: u64| seed * 100 + number;
        thread::scope(|scope| {
            scope.spawn(|| torture.repeat(u64::MAX, seed(97), |random| torture.disturb(random)));
            for number in [98, 99].map(seed) {
                scope.spawn(move || {
                    torture.repeat(u64::MAX, number, |random| torture.maintain(random))
                });
            }
            let worker = |number: u64| {
                let checkout = torture.world.checkout(&number.to_string());
                let work = move |random: &mut Rng| torture.step(&checkout, random);
                scope.spawn(move || torture.repeat(steps / WORKERS, seed(number), work))
            };
            let workers: Vec<_> = (1..=WORKERS).map(worker).collect();
            let results: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
            torture.is_over.store(true, SeqCst);
            assert!(results.iter().all(Result::is_ok));
        });

        world.top().sh("rm -f disk/filler");
        world.autocache("verify --repair").succeeds();
        world.autocache("verify").succeeds();
        let step = world.checkout("1").step("--in in --out out", STEPS[0].1);
        step.miss();
        step.restores("out");
        let tally = torture.tally.lock().unwrap();
        note(&format!("torture: {steps} steps: {tally:?}"));
        for event in ["hit", "miss", "killed", "damaged", "commands"] {
            assert!(tally.contains_key(event), "{event}: none in {tally:?}");
        }
    });
}
