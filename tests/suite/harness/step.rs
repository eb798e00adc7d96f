//! A step under `autocache run`, judged by whether it ran, how it was counted, and an oracle: the
//! bare command, run in a twin of the checkout.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Call, Finished, Folder, Input, Process, Streams, Tree, assert_holds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Did not run.
    Hit,
    /// Ran and was stored.
    Miss,
    /// Ran and was not stored.
    Bypass,
}

/// The methods that change a step give a changed copy.
#[derive(Clone)]
pub struct Step<'w> {
    folder: Folder<'w>,
    options: Vec<OsString>,
    bare: Call,
    has_oracle: bool,
    may_warn: bool,
}

impl<'w> Step<'w> {
    /// The command must call [`World::count_run`](super::World::count_run) once.
    pub fn new(folder: &Folder<'w>, options: &str, bare: Call) -> Step<'w> {
        let step = Step {
            folder: folder.clone(),
            options: Vec::new(),
            bare,
            has_oracle: true,
            may_warn: false,
        };
        step.with(options)
    }

    /// Adds options of `autocache run`, split at spaces.
    pub fn with(&self, options: &str) -> Step<'w> {
        let words = options.split_whitespace().map(OsString::from);
        self.changed(|step| step.options.extend(words))
    }

    /// Adds an option whose value may hold any bytes.
    pub fn option(&self, name: &str, value: impl Into<OsString>) -> Step<'w> {
        self.changed(|step| step.options.extend([name.into(), value.into()]))
    }

    /// Adds an argument to the command. A script sees the first as `$0`.
    pub fn arg(&self, argument: impl Into<OsString>) -> Step<'w> {
        self.changed(|step| step.bare = step.bare.clone().arg(argument))
    }

    pub fn env(&self, name: &str, value: impl Into<OsString>) -> Step<'w> {
        self.changed(|step| step.bare = step.bare.clone().env(name, value))
    }

    pub fn stdin(&self, input: Input) -> Step<'w> {
        self.changed(|step| step.bare = step.bare.clone().stdin(input))
    }

    pub fn streams(&self, streams: Streams) -> Step<'w> {
        self.changed(|step| step.bare = step.bare.clone().streams(streams))
    }

    /// The same step in another folder.
    pub fn at(&self, folder: &Folder<'w>) -> Step<'w> {
        self.changed(|step| {
            step.bare.folder = folder.path("");
            step.folder = folder.clone();
        })
    }

    /// For a step that a twin cannot repeat: it uses absolute paths, or is meant to differ.
    pub fn without_oracle(&self) -> Step<'w> {
        self.changed(|step| step.has_oracle = false)
    }

    /// Lets AutoCache add lines of its own to stderr.
    pub fn may_warn(&self) -> Step<'w> {
        self.changed(|step| step.may_warn = true)
    }

    fn changed(&self, change: impl FnOnce(&mut Step<'w>)) -> Step<'w> {
        let mut step = self.clone();
        change(&mut step);
        step
    }

    /// The whole command line, to run with no checks.
    pub fn call(&self) -> Call {
        let mut call = self.bare.clone();
        let front = ["autocache", "run"].map(OsString::from).into_iter();
        let front = front.chain(self.options.clone()).chain(["--".into()]);
        call.line.splice(..0, front);
        call
    }

    pub fn spawn(&self) -> Process {
        self.call().interruptible().spawn()
    }

    #[track_caller]
    pub fn hit(&self) -> Finished {
        self.expect(Outcome::Hit).exited(0)
    }

    #[track_caller]
    pub fn miss(&self) -> Finished {
        self.expect(Outcome::Miss).exited(0)
    }

    #[track_caller]
    pub fn bypass(&self) -> Finished {
        self.expect(Outcome::Bypass)
    }

    /// Removes `output`, and expects a hit, which the oracle shows to have brought it back.
    #[track_caller]
    pub fn restores(&self, output: &str) -> Finished {
        self.folder.remove(output);
        let finished = self.hit();
        assert!(self.folder.has(output), "{output} was not restored");
        finished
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
        let finished = self.bypass();
        assert_holds(&self.folder.reasons(), cause);
        finished
    }

    /// Runs the step, and checks that it ran or not, and was counted once, as `outcome` says.
    #[track_caller]
    pub fn expect(&self, outcome: Outcome) -> Finished {
        let mut expected = self.folder.world.counts();
        match outcome {
            Outcome::Hit => expected.hits += 1,
            Outcome::Miss => expected.misses += 1,
            Outcome::Bypass => expected.bypasses += 1,
        }
        let (finished, runs) = self.judged();
        let found = (runs, self.folder.world.counts());
        assert!(
            found == (u64::from(outcome != Outcome::Hit), expected),
            "expected a {outcome:?} and {expected:?}, found (runs, counts) = {found:?}\n\
             {finished}\nexplain: {}",
            self.folder.autocache("explain").run().out()
        );
        finished
    }

    /// Runs the step against the oracle without asking the store anything, and gives how many
    /// times it really ran.
    #[track_caller]
    pub fn judged(&self) -> (Finished, u64) {
        let oracle = self.has_oracle.then(|| self.run_in_twin());
        let before = self.folder.world.runs();
        let finished = self.call().run();
        let runs = self.folder.world.runs() - before;
        if let Some((bare, tree)) = oracle {
            let lines = finished.stderr.split_inclusive(|&byte| byte == b'\n');
            let stderr = lines.filter(|line| !(self.may_warn && line.starts_with(b"autocache: ")));
            assert!(
                finished.status == bare.status
                    && finished.stdout == bare.stdout
                    && stderr.flatten().eq(&bare.stderr),
                "cached: {finished}\nbare: {bare}"
            );
            Tree::of(&self.checkout()).assert_same_as(&tree);
        }
        (finished, runs)
    }

    fn run_in_twin(&self) -> (Finished, Tree) {
        let top = self.folder.world.top();
        let (checkout, twin) = (self.checkout(), top.path("twin"));
        top.call("cp")
            .arg("-a")
            .arg(&checkout)
            .arg(&twin)
            .succeeds();
        let mut bare = self.bare.clone();
        bare.folder = twin.join(bare.folder.strip_prefix(&checkout).unwrap());
        let result = (bare.run(), Tree::of(&twin));
        if std::fs::remove_dir_all(&twin).is_err() {
            top.sh("chmod -R u+rwx twin; rm -r twin");
        }
        result
    }

    fn checkout(&self) -> PathBuf {
        let folder = self.folder.path("");
        let found = folder.ancestors().find(|above| above.join(".git").exists());
        found.expect("the oracle needs a checkout").to_owned()
    }
}
