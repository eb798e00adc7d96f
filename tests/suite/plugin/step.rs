//! A run of a plugin, judged by how it was counted and by the same run with no cache.

use std::path::{Path, PathBuf};

use crate::harness::{Call, Finished, Folder, Input, Outcome, assert_holds};

/// No guest can start within this limit, so a call that succeeds under it ran none.
pub const NO_ROOM_TO_RUN: &str = "--max-memory 1";

#[derive(Clone)]
pub struct Plugin<'w> {
    folder: Folder<'w>,
    options: String,
    file: PathBuf,
    arguments: Vec<String>,
    stdin: Input,
    has_oracle: bool,
}

impl<'w> Plugin<'w> {
    /// `arguments` have `; ` between them.
    pub fn new(folder: &Folder<'w>, options: &str, file: &Path, arguments: &str) -> Self {
        Self {
            folder: folder.clone(),
            options: options.into(),
            file: file.into(),
            arguments: arguments.split_terminator("; ").map(String::from).collect(),
            stdin: Input::Null,
            has_oracle: true,
        }
    }

    pub fn with(&self, options: &str) -> Self {
        Self {
            options: format!("{} {options}", self.options),
            ..self.clone()
        }
    }

    pub fn at(&self, folder: &Folder<'w>) -> Self {
        Self {
            folder: folder.clone(),
            ..self.clone()
        }
    }

    pub fn stdin(&self, stdin: Input) -> Self {
        Self {
            stdin,
            ..self.clone()
        }
    }

    /// For a plugin that is slow to compile, or that writes outside its checkout.
    pub fn without_oracle(&self) -> Self {
        Self {
            has_oracle: false,
            ..self.clone()
        }
    }

    pub fn call(&self) -> Call {
        let call = self
            .folder
            .autocache("plugin")
            .words(&self.options)
            .arg(&self.file)
            .arg("--");
        self.arguments
            .iter()
            .fold(call, Call::arg)
            .stdin(self.stdin.clone())
    }

    /// Gives what it printed.
    #[track_caller]
    pub fn hit(&self) -> String {
        self.expect(Outcome::Hit).exited(0).out()
    }

    #[track_caller]
    pub fn miss(&self) -> String {
        self.expect(Outcome::Miss).exited(0).out()
    }

    /// A miss whose reasons hold `cause`, and then a hit.
    #[track_caller]
    pub fn miss_because(&self, cause: &str) -> String {
        self.miss();
        assert_holds(&self.folder.reasons(), cause);
        self.hit()
    }

    #[track_caller]
    pub fn bypass_because(&self, cause: &str) -> Finished {
        let finished = self.expect(Outcome::Bypass);
        assert_holds(&self.folder.reasons(), cause);
        finished
    }

    #[track_caller]
    fn expect(&self, outcome: Outcome) -> Finished {
        let world = self.folder.world;
        let mut expected = world.counts();
        let (count, options) = match outcome {
            Outcome::Hit => (&mut expected.hits, NO_ROOM_TO_RUN),
            Outcome::Miss => (&mut expected.misses, ""),
            Outcome::Bypass => (&mut expected.bypasses, ""),
        };
        *count += 1;
        let oracle = self.has_oracle.then(|| {
            self.folder.sh("cp -a . ../twin");
            let twin = world.top().folder("twin");
            let bare = self
                .at(&twin)
                .call()
                .env("AUTO_CACHE_ENABLED", "false")
                .run();
            let tree = twin.tree();
            world.top().remove("twin");
            (bare, tree)
        });
        let finished = self.with(options).call().run();
        assert!(
            world.counts() == expected,
            "expected a {outcome:?}: {finished}\nexplain: {}",
            self.folder.autocache("explain").run().out()
        );
        if let Some((bare, tree)) = oracle {
            assert!(
                (finished.status, &finished.stdout, &finished.stderr)
                    == (bare.status, &bare.stdout, &bare.stderr),
                "cached: {finished}\nbare: {bare}"
            );
            self.folder.tree().assert_same_as(&tree);
        }
        finished
    }
}
