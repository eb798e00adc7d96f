//! A traced step or a compile, judged by how it was counted and by the bare command.
//!
//! Such a step cannot count its own runs, since any mark that it left would be an output. So a hit
//! is run where starting a process is fatal. The bare command runs at the very same path, on a copy.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::harness::{
    CLOCK, Call, Counts, Finished, Folder, NEXT_YEAR, Outcome, Streams, assert_holds, built_from_c,
};

static CONFINE: LazyLock<PathBuf> = LazyLock::new(|| built_from_c("confine"));

/// The options with which a compiler, a loader or ccache only answers a question.
const QUESTIONS: [&str; 4] = ["\"-E\"", "\"-###\"", "\"--list\"", "\"--show-config\""];

/// The methods that change a step give a changed copy.
#[derive(Clone)]
pub struct Watched<'w> {
    folder: Folder<'w>,
    /// What goes before the bare command.
    front: Vec<String>,
    bare: Vec<String>,
    env: Vec<(String, String)>,
    streams: Streams,
    has_oracle: bool,
    hits_alone: bool,
    only_asks: bool,
    confinement: Option<&'static str>,
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

impl<'w> Watched<'w> {
    fn new(folder: &Folder<'w>, front: &str, bare: Vec<String>) -> Self {
        Self {
            folder: folder.clone(),
            front: words(front),
            bare,
            env: Vec::new(),
            streams: Streams::TwoPipes,
            has_oracle: true,
            hits_alone: true,
            only_asks: false,
            confinement: None,
        }
    }

    /// `autocache run OPTIONS -- COMMAND`, both split at spaces.
    pub fn run(folder: &Folder<'w>, options: &str, command: &str) -> Self {
        Self::new(
            folder,
            &format!("autocache run {options} --"),
            words(command),
        )
    }

    /// `autocache run OPTIONS -- sh -ec SCRIPT`.
    pub fn script(folder: &Folder<'w>, options: &str, script: &str) -> Self {
        Self::run(folder, options, "sh -ec").arg(script)
    }

    /// `autocache cc COMMAND`, split at spaces. Then `%` becomes the checkout's absolute path.
    pub fn cc(folder: &Folder<'w>, command: &str) -> Self {
        let here = folder.path("");
        let root = here
            .ancestors()
            .find(|above| above.join(".git").exists())
            .unwrap_or(&here);
        let bare = words(command)
            .into_iter()
            .map(|word| word.replace('%', root.to_str().unwrap()));
        Self::new(folder, "autocache cc", bare.collect())
    }

    /// `autocache COMMAND`, split at spaces.
    pub fn prefixed(folder: &Folder<'w>, command: &str) -> Self {
        Self::new(folder, "autocache", words(command))
    }

    fn changed(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut step = self.clone();
        change(&mut step);
        step
    }

    /// With other words before the bare command.
    pub fn in_front(&self, front: &str) -> Self {
        self.changed(|step| step.front = words(front))
    }

    pub fn arg(&self, argument: impl Into<String>) -> Self {
        self.changed(|step| step.bare.push(argument.into()))
    }

    pub fn env(&self, name: &str, value: impl Into<String>) -> Self {
        self.changed(|step| step.env.push((name.into(), value.into())))
    }

    pub fn streams(&self, streams: Streams) -> Self {
        self.changed(|step| step.streams = streams)
    }

    /// For a command whose result differs from run to run.
    pub fn without_oracle(&self) -> Self {
        self.changed(|step| step.has_oracle = false)
    }

    /// For a hit that has to start a process. The test shows in another way that the step did not run.
    pub fn with_processes(&self) -> Self {
        self.changed(|step| step.hits_alone = false)
    }

    /// For a compile whose hit starts programs, but only to ask them questions.
    pub fn asking_only(&self) -> Self {
        self.with_processes().changed(|step| step.only_asks = true)
    }

    /// Runs under one of `confine.c`'s filters.
    pub fn confined(&self, how: &'static str) -> Self {
        self.changed(|step| step.confinement = Some(how))
    }

    fn call_of(&self, line: &[String]) -> Call {
        let call = line[1..]
            .iter()
            .fold(self.folder.call(&line[0]), Call::arg)
            .streams(self.streams);
        self.env
            .iter()
            .fold(call, |call, (name, value)| call.env(name, value))
    }

    fn confined_call(&self, extra: Option<&str>) -> Call {
        let filters = extra.into_iter().chain(self.confinement);
        let front = filters.flat_map(|how| [CONFINE.to_str().unwrap().to_owned(), how.to_owned()]);
        self.call_of(
            &front
                .chain(self.front.clone())
                .chain(self.bare.clone())
                .collect::<Vec<_>>(),
        )
    }

    /// The whole command line, to run with no checks.
    pub fn call(&self) -> Call {
        self.confined_call(None)
    }

    #[track_caller]
    pub fn hit(&self) -> Finished {
        self.expect(Outcome::Hit).exited(0)
    }

    #[track_caller]
    pub fn miss(&self) -> Finished {
        self.expect(Outcome::Miss).exited(0)
    }

    /// Two misses that agree, so long apart that they vouch for any time. The outputs are removed after each.
    #[track_caller]
    pub fn misses_twice(&self, outputs: &str) {
        self.miss();
        self.folder.sh(&format!("rm -rf {outputs} ''"));
        self.env(CLOCK, NEXT_YEAR).miss();
        assert_holds(&self.folder.reasons(), "only once a second run");
        self.folder.sh(&format!("rm -rf {outputs} ''"));
    }

    /// A miss whose reasons hold `cause`, and then a hit. Gives the miss.
    #[track_caller]
    pub fn miss_because(&self, cause: &str) -> Finished {
        let finished = self.miss();
        assert_holds(&self.folder.reasons(), cause);
        self.hit();
        finished
    }

    /// A bypass whose reasons hold `cause`.
    #[track_caller]
    pub fn bypass_because(&self, cause: &str) -> Finished {
        let finished = self.expect(Outcome::Bypass);
        assert_holds(&self.folder.reasons(), cause);
        finished
    }

    /// A miss; then, with these outputs removed, a hit that brings them back.
    #[track_caller]
    pub fn is_cached(&self, outputs: &str) {
        self.miss();
        outputs
            .split_whitespace()
            .for_each(|output| self.folder.remove(output));
        self.hit();
        assert!(
            outputs
                .split_whitespace()
                .all(|output| self.folder.has(output))
        );
    }

    #[track_caller]
    fn expect(&self, outcome: Outcome) -> Finished {
        let (log, is_hit) = (self.folder.world.path("programs"), outcome == Outcome::Hit);
        let strace = format!(
            "strace -fqq -s 999 -e trace=execve -e signal=none -o {}",
            log.display()
        );
        let step = self.changed(|step| {
            if is_hit && self.only_asks {
                // strace goes outside the filter, which may refuse ptrace.
                let filter = step.confinement.take().into_iter();
                let filter = filter.flat_map(|how| [CONFINE.display().to_string(), how.into()]);
                step.front
                    .splice(..0, words(&strace).into_iter().chain(filter));
            }
        });
        let (found, finished) = step.judge((is_hit && self.hits_alone).then_some("alone"));
        if found == Outcome::Hit && is_hit && self.only_asks {
            let log = fs::read_to_string(log).unwrap();
            let ours = 1 + usize::from(self.confinement.is_some());
            let mut started = log
                .lines()
                .filter(|line| line.contains("execve("))
                .skip(ours);
            assert!(
                started.all(|line| QUESTIONS.iter().any(|word| line.contains(word))),
                "{log}"
            );
        }
        assert!(
            found == outcome,
            "expected a {outcome:?}, found a {found:?}\n{finished}\nexplain: {}",
            self.explain()
        );
        finished
    }

    /// Runs the step against the oracle, and gives how it was counted.
    #[track_caller]
    pub fn outcome(&self) -> Outcome {
        self.judge(None).0
    }

    fn explain(&self) -> String {
        self.folder.autocache("explain").run().out()
    }

    /// Runs a command of any number of steps against the oracle, and checks their hits, misses and bypasses.
    #[track_caller]
    pub fn counts(&self, expected: [u64; 3]) -> Finished {
        let (counted, finished) = self.compare(None);
        assert!(
            counted == expected,
            "expected {expected:?}, counted {counted:?}\n{finished}\nexplain: {}",
            self.explain()
        );
        finished
    }

    #[track_caller]
    fn judge(&self, filter: Option<&str>) -> (Outcome, Finished) {
        match self.compare(filter) {
            ([1, 0, 0], finished) => (Outcome::Hit, finished),
            ([0, 1, 0], finished) => (Outcome::Miss, finished),
            ([0, 0, 1], finished) => (Outcome::Bypass, finished),
            (counted, finished) => panic!("one step was counted as {counted:?}\n{finished}"),
        }
    }

    /// Runs the command against the oracle, and gives its steps' hits, misses and bypasses.
    #[track_caller]
    pub fn compare(&self, filter: Option<&str>) -> ([u64; 3], Finished) {
        let world = self.folder.world;
        let here = self.folder.path("");
        let scene = world.top().folder(
            here.strip_prefix(world.path(""))
                .unwrap()
                .iter()
                .next()
                .unwrap(),
        );
        let oracle = self.has_oracle.then(|| {
            let (path, aside) = (scene.path(""), world.path("aside"));
            fs::rename(&path, &aside).unwrap();
            world
                .top()
                .call("cp")
                .arg("-a")
                .arg(&aside)
                .arg(&path)
                .succeeds();
            let result = (self.call_of(&self.bare).run(), scene.tree());
            fs::remove_dir_all(&path).unwrap();
            fs::rename(&aside, &path).unwrap();
            result
        });
        let before = world.counts();
        let finished = self.confined_call(filter).run();
        if filter.is_some() && finished.status.code().is_none() {
            self.call().run();
            panic!(
                "expected a hit, but a process was started\n{finished}\nexplain: {}",
                self.explain()
            );
        }
        if let Some((bare, tree)) = oracle {
            let is_same = (finished.status, &finished.stdout, &finished.stderr)
                == (bare.status, &bare.stdout, &bare.stderr);
            assert!(is_same, "cached: {finished}\nbare: {bare}");
            scene.tree().assert_same_as(&tree);
        }
        let Counts {
            hits,
            misses,
            bypasses,
        } = world.counts();
        (
            [
                hits - before.hits,
                misses - before.misses,
                bypasses - before.bypasses,
            ],
            finished,
        )
    }
}
