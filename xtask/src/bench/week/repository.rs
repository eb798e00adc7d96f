//! A project's git repository, with the week's commits, and fresh checkouts of it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::days::{Build, COMMITS, Place};
use super::projects::Project;
use crate::bench::{Bench, measure};
use crate::process::Run;

pub struct Repository<'a> {
    bench: &'a Bench<'a>,
    pub folder: PathBuf,
    /// The id of each of [`COMMITS`].
    pub ids: Vec<String>,
}

impl<'a> Repository<'a> {
    pub fn create(bench: &'a Bench<'a>, project: &Project) -> Result<Self> {
        let folder = bench.scratch.path(project.name);
        fs::create_dir(&folder)?;
        (project.workload.lay_out)(bench, &folder)?;
        (bench.scratch.command(bench.autocache, &folder).arg("init")).read()?;
        bench.peers.commit_all(&bench.scratch, &folder)?;
        let git = |arguments: &[&str]| bench.peers.git(&bench.scratch, &folder, arguments);
        // A release holds files that its own `.gitignore` lists, such as `configure`.
        git(&["add", "--force", "--", ".", ":!node_modules"])?;

        let source = folder.join(project.source);
        let (original, mut ids) = (fs::read_to_string(&source)?, Vec::new());
        for edits in COMMITS {
            let lines = (edits.iter()).map(|edit| project.edit.replace('#', &edit.to_string()));
            fs::write(&source, original.clone() + &String::from_iter(lines))?;
            git(&["commit", "--all", "--allow-empty", "--message=Edit"])?;
            ids.push(git(&["rev-parse", "HEAD"])?.trim().to_owned());
        }
        Ok(Self { bench, folder, ids })
    }

    /// Replaces whatever is at `root` with the sources of `build`.
    pub fn check_out(&self, build: &Build, root: &Path) -> Result<()> {
        measure::discard(root)?;
        let Bench { peers, scratch, .. } = self.bench;
        let git = |folder, arguments: &[&str]| peers.git(scratch, folder, arguments).map(drop);
        let (id, path) = (&self.ids[build.commit], root.to_string_lossy());
        if let Place::Worktree(_) = build.place {
            return git(
                &self.folder,
                &["worktree", "add", "--force", "--detach", &path, id],
            );
        }
        git(&self.folder, &["clone", "--no-checkout", ".", &path])?;
        git(root, &["checkout", "-B", "main", id])
    }
}
