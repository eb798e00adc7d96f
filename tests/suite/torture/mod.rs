//! Many processes on one store, while they are killed, its files are damaged and its disk fills.
//!
//! `AUTOCACHE_TORTURE_STEPS=300000 cargo xtask test torture` is the long run. `AUTOCACHE_TORTURE_SEED` varies it.

mod damage;
mod work;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use self::damage::damage;
use self::work::{VERSIONS, WORK};
use crate::harness::{
    Call, Finished, Folder, Mount, Tree, World, note, torture_setting, with_private_mounts,
};

const WORKERS: u64 = 4;
const DISK_MEGABYTES: usize = 16;
/// About as long as the cache's own work on a step takes.
const SHORTLY: Duration = Duration::from_millis(20);
const COMMANDS: [&str; 8] = [
    "prune",
    "prune --max-size 200kB",
    "verify",
    "verify --repair",
    "stats",
    "list",
    "explain",
    "report",
];

/// What the threads share.
struct Torture<'w> {
    world: &'w World,
    /// The steps of the work that has been started.
    steps: AtomicU64,
    /// How often each thing has happened.
    tally: Mutex<BTreeMap<&'static str, u64>>,
    is_over: AtomicBool,
}

/// A kind of work, and a version of the inputs.
type Choice = (usize, usize);
/// What the bare command does in one checkout.
type Expected = HashMap<Choice, Bare>;

struct Bare {
    finished: Finished,
    files: Tree,
    took: Duration,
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

    /// Calls `act` until the run is over.
    fn repeat(&self, seed: u64, mut act: impl FnMut(&mut Rng)) {
        let (_alarm, mut random) = (Alarm(&self.is_over), Rng::with_seed(seed));
        while !self.is_over.load(SeqCst) {
            act(&mut random);
        }
    }

    /// Runs `call`, and one time in twelve kills it before `within` has passed. `None` if it did.
    fn maybe_killed(&self, call: &Call, within: Duration, random: &mut Rng) -> Option<Finished> {
        let process = call.spawn();
        if random.u8(..12) > 0 {
            return Some(process.wait());
        }
        thread::sleep(within.mul_f32(random.f32()));
        process.signal_group(Signal::KILL);
        Some(process.wait()).filter(|finished| finished.status.code().is_some())
    }

    fn build(&self, checkout: &Folder, choice: Choice, expected: &mut Expected, random: &mut Rng) {
        let (kind, version) = choice;
        let work = &WORK[kind];
        self.steps.fetch_add(work.steps, SeqCst);
        work::write_inputs(checkout, version);
        let bare = expected.entry(choice).or_insert_with(|| {
            checkout.sh("rm -rf out");
            let start = Instant::now();
            Bare {
                finished: checkout.shell(work.script).succeeds(),
                took: start.elapsed(),
                files: checkout.tree(),
            }
        });
        if checkout.has("out") && (random.bool() || !work.removes_out()) {
            checkout.remove("out");
        }
        let call = (work.cached(checkout, random))
            .env("AUTO_CACHE_DEBUG", "1")
            .env("AUTO_CACHE_COMPRESS", random.bool().to_string());
        let Some(finished) = self.maybe_killed(&call, bare.took + SHORTLY, random) else {
            self.count(if work.is_build() {
                "killed builds"
            } else {
                "killed"
            });
            // Its claim, which would lead the next step to what it had staged, may be damaged before then.
            checkout.sh("rm -rf target Cargo.lock; find . -name '.autocache-staged-*' -delete");
            return;
        };
        let finished = finished.exited(0);
        let (said, stderr) = our_lines(&finished.stderr);
        assert!(
            finished.stdout == bare.finished.stdout && stderr == bare.finished.stderr,
            "{finished}"
        );
        checkout.tree().assert_same_as(&bare.files);
        let outcomes = ["hit", "miss", "bypass"];
        let known = |word: &&[u8]| outcomes.into_iter().find(|name| name.as_bytes() == *word);
        said.iter()
            .filter_map(known)
            .for_each(|outcome| self.count(outcome));
        if work.is_build() {
            self.count("builds");
        } else if work.steps == 1 {
            let is_one_outcome =
                matches!(said[..], [last] | [b"warning:", last] if known(&last).is_some());
            assert!(is_one_outcome, "{finished}");
        }
    }

    fn maintain(&self, random: &mut Rng) {
        let command = match random.u8(..30) {
            0 => "clear --yes",
            _ => random.choice(COMMANDS).unwrap(),
        };
        if let Some(finished) = self.maybe_killed(&self.world.autocache(command), SHORTLY, random) {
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

#[test]
fn no_fault_gives_a_wrong_result_or_fails_a_step() {
    with_private_mounts(|mounts| {
        let (steps, seed) = (torture_setting("STEPS", 800), torture_setting("SEED", 1));
        let world = World::new();
        let (store, path) = (
            world.path("disk/store"),
            work::search_path(&world.path("bin")),
        );
        let world = world
            .with_env("PATH", path)
            .with_env("AUTO_CACHE_DIR", store)
            .with_env("AUTO_CACHE_MAX_SIZE", "600kB");
        world.top().sh("mkdir disk");
        let size = format!("{DISK_MEGABYTES}m");
        let _disk = Mount::tmpfs(mounts, &world.top().folder("disk"), &size);

        let torture = &Torture {
            world: &world,
            steps: AtomicU64::default(),
            tally: Mutex::default(),
            is_over: AtomicBool::new(false),
        };
        let seed = |number: u64| seed * 100 + number;
        thread::scope(|scope| {
            scope.spawn(|| torture.repeat(seed(97), |random| torture.disturb(random)));
            for number in [98, 99].map(seed) {
                scope.spawn(move || torture.repeat(number, |random| torture.maintain(random)));
            }
            for number in 1..=WORKERS {
                let checkout = torture.world.checkout(&number.to_string());
                work::write_project(&checkout);
                let mut expected = Expected::new();
                let build = move |random: &mut Rng| {
                    let choice = (work::choose(random), random.usize(..VERSIONS));
                    // The store is small and often damaged, so most hits are of work that has just been done.
                    for _ in 0..random.u8(1..=4) {
                        torture.build(&checkout, choice, &mut expected, random);
                    }
                    let is_enough = torture.steps.load(SeqCst) >= steps;
                    torture.is_over.fetch_or(is_enough, SeqCst);
                };
                scope.spawn(move || torture.repeat(seed(number), build));
            }
        });

        world.top().sh("rm -f disk/filler");
        world.autocache("verify --repair").succeeds();
        world.autocache("verify").succeeds();
        let step = world
            .checkout("1")
            .step("--in in --out out", WORK[0].script);
        step.miss();
        step.restores("out");
        let tally = torture.tally.lock().unwrap();
        note(&format!("torture: {steps} steps: {tally:?}"));
        for event in ["hit", "miss", "builds", "killed", "damaged", "commands"] {
            assert!(tally.contains_key(event), "{event}: none in {tally:?}");
        }
    });
}
