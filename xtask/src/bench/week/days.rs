//! The ten builds of an ordinary week: where each happens, and on which sources.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use Place::{Ci, Desk, Laptop, Worktree};

#[derive(Clone, Copy)]
pub enum Place {
    Desk,
    /// A git worktree at the desk, with the start of its folder's name.
    Worktree(&'static str),
    Ci,
    Laptop,
}

pub struct Build {
    pub number: u64,
    pub name: &'static str,
    pub place: Place,
    /// The number of the terminal, or of the CI job.
    session: u64,
    /// An index into [`COMMITS`].
    pub commit: usize,
}

/// The edits that each commit has. Both of the last two follow the second.
pub const COMMITS: [&[u64]; 4] = [&[], &[1], &[1, 2], &[1, 3]];

pub const WEEK: [Build; 10] = [
    build(1, "cold", Desk, 1, 0),
    build(2, "a new terminal", Desk, 2, 0),
    build(3, "an edit", Desk, 2, 1),
    build(4, "a worktree", Worktree("fix"), 3, 1),
    build(5, "another, edited", Worktree("new-feature"), 4, 2),
    build(6, "a CI job", Ci, 5, 1),
    build(7, "the job again", Ci, 6, 1),
    build(8, "the next commit's job", Ci, 7, 3),
    build(9, "back at the desk", Desk, 8, 0),
    build(10, "a laptop", Laptop, 9, 3),
];

const fn build(
    number: u64,
    name: &'static str,
    place: Place,
    session: u64,
    commit: usize,
) -> Build {
    Build {
        number,
        name,
        place,
        session,
        commit,
    }
}

impl Build {
    /// Whether no earlier build had these sources.
    pub fn has_new_sources(&self) -> bool {
        !(WEEK.iter()).any(|other| other.number < self.number && other.commit == self.commit)
    }

    /// `top` is the folder that stands in for the root of every machine.
    pub fn home(&self, top: &Path) -> PathBuf {
        top.join(match self.place {
            Desk | Worktree(_) => "home/ada",
            Ci => "home/runner",
            Laptop => "Users/grace",
        })
    }

    pub fn folder(&self, top: &Path, project: &str) -> PathBuf {
        self.home(top).join(match self.place {
            Desk => format!("src/{project}"),
            Worktree(name) => format!("worktrees/{name}-{project}"),
            Ci => format!("work/{project}/{project}"),
            Laptop => format!("code/team/{project}"),
        })
    }

    pub fn host_name(&self) -> String {
        match self.place {
            Desk | Worktree(_) => "desk".into(),
            Ci => format!("runner-{}", self.session),
            Laptop => "graces-laptop".into(),
        }
    }

    /// The build's whole environment. `path` finds the tools, and `id` is the commit's.
    pub fn variables(
        &self,
        top: &Path,
        path: &OsStr,
        id: &str,
    ) -> Result<Vec<(&'static str, OsString)>> {
        let (home, session) = (self.home(top), self.session);
        let mut folders = Vec::from_iter(env::split_paths(path));
        let mut variables = vec![("LANG", "C.UTF-8".to_owned())];
        if let Ci = self.place {
            variables.extend([
                ("CI", "true".into()),
                ("GITHUB_ACTIONS", "true".into()),
                ("GITHUB_SHA", id.into()),
                ("GITHUB_RUN_ID", (9_000_000 + session).to_string()),
                ("GITHUB_RUN_NUMBER", session.to_string()),
                (
                    "GITHUB_OUTPUT",
                    format!("{}/output-{session}", home.display()),
                ),
                ("RUNNER_NAME", self.host_name()),
                (
                    "SOURCE_DATE_EPOCH",
                    (1_700_000_000 + 3600 * self.commit).to_string(),
                ),
            ]);
        } else {
            variables.extend([
                ("TERM", "xterm-256color".into()),
                ("TERM_PROGRAM", "vscode".into()),
                ("DISPLAY", ":0".into()),
                ("XDG_SESSION_ID", session.to_string()),
                (
                    "SSH_AUTH_SOCK",
                    format!("{}/agent.{session}", home.display()),
                ),
                (
                    "VSCODE_IPC_HOOK_CLI",
                    format!("{}/vscode-{session}.sock", home.display()),
                ),
            ]);
        }
        if let Laptop = self.place {
            folders.splice(..0, [home.join(".local/bin"), home.join("bin")]);
            variables.extend([
                ("EDITOR", "vim".into()),
                ("PAGER", "less".into()),
                ("NOTES_DIR", format!("{}/notes", home.display())),
            ]);
        }
        let texts = variables
            .into_iter()
            .map(|(name, text)| (name, text.into()));
        let paths = [("HOME", home.into()), ("PATH", env::join_paths(folders)?)];
        Ok(texts.chain(paths).collect())
    }
}
