//! A hit: candidates, check, restore, replay.

use std::collections::HashSet;
use std::io::{self, Read};
use std::time::Duration;

use autocache_core::candidates::{Lookup, Match, Rejection, Verdict};
use autocache_core::files::Kind;
use autocache_core::outputs::OutputTree;
use autocache_core::path::Path;
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{Blob, Situation, Stdin, Transcript};
use autocache_core::survey::{self, Survey};

use super::{Attempt, Exit, Report, Reuse, Rewrite};
use crate::store::{Note, Restore, RestoreError};
use crate::{clock, platform};

/// A parent that gives us a pipe for standard input often closes it just after we start.
const STDIN_PATIENCE: Duration = Duration::from_millis(30);

/// Printed output up to this size is read once. More is checked in one pass and replayed in another.
const IN_MEMORY: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Miss {
    /// The candidates as they were read.
    pub document: Vec<u8>,
    pub rejected: Vec<Rejection>,
    /// Set when the cause is known without a comparison with the last run.
    pub reasons: Option<Vec<Reason>>,
    /// The record that would have been a hit, but for `--force` or `--check`.
    pub passed_over: Option<Box<Match>>,
}

impl Attempt<'_> {
    /// Restores the step's result if it can. It needs only the key, and a miss leaves no trace.
    pub fn hit(&self) -> Option<Report> {
        self.try_hit(&|_| None).ok()
    }

    pub(super) fn try_hit(&self, rewrite: Rewrite) -> Result<Report, Miss> {
        let document = self
            .reporter
            .unless_trouble(self.store.document(self.key))
            .unwrap_or_default();
        if document.is_empty() {
            return Err(Miss::default());
        }
        let (reason, passed_over) = match self.select(&document) {
            Ok(Verdict {
                matched: None,
                rejected,
                ..
            }) => {
                return Err(Miss {
                    document,
                    rejected,
                    ..Miss::default()
                });
            }
            Ok(Verdict {
                matched: Some(found),
                ..
            }) => match self.choices.reuse {
                Reuse::Force => (Cause::Forced.about("--force"), Some(found.into())),
                Reuse::Check => (Cause::Forced.about("--check"), Some(found.into())),
                Reuse::Allowed => match self.restore(&found, rewrite) {
                    Ok(exit) => return Ok(self.count_hit(&found, exit)),
                    Err(reason) => (reason, None),
                },
            },
            Err(reason) => (reason, None),
        };
        Err(Miss {
            document,
            rejected: Vec::new(),
            reasons: Some(vec![reason]),
            passed_over,
        })
    }

    pub(super) fn select(&self, document: &[u8]) -> Result<Verdict, Reason> {
        let now = clock::now();
        let outputs = if self.is_traced() {
            Vec::new()
        } else {
            survey::survey(self.files, self.declared)?
        };
        let mut fences = self.observed_fences();
        let lookup = Lookup {
            key: self.key,
            document,
            situation: self.situation,
            outputs: &outputs,
            fences: &fences.document,
            now,
        };
        let mut verdict = self.store.core.select(self.files, &lookup);
        let wants_stdin_closed = verdict
            .rejected
            .iter()
            .flat_map(|rejection| &rejection.reasons)
            .any(|reason| reason.is(Cause::StdinNotEmpty));
        if verdict.matched.is_none() && wants_stdin_closed && self.situation.stdin == Stdin::Idle {
            let situation = Situation {
                stdin: platform::stdin_state(STDIN_PATIENCE),
                ..self.situation
            };
            verdict = self.store.core.select(
                self.files,
                &Lookup {
                    situation,
                    ..lookup
                },
            );
        }
        // A store that was filled from a remote has had no miss to leave these.
        if let (Some(learned), Some(_)) = (&verdict.fences, &verdict.matched)
            && self.is_traced()
        {
            self.share_fences(learned);
        }
        fences.update(verdict.fences.take(), self.reporter);
        let mut trees = verdict.matched.iter().flat_map(|found| &found.record.trees);
        match trees.find_map(|tree| self.protected_output(&outputs, tree)) {
            Some(path) => Err(Cause::ModeChanged.about(path).because("it is read-only")),
            None => Ok(verdict),
        }
    }

    /// A file that restoring `tree` would make writable. `core` takes it for a hard link of ours; only a host can tell that it is not.
    fn protected_output(&self, outputs: &[Survey], tree: &OutputTree) -> Option<Path> {
        let survey = outputs.iter().find(|survey| survey.named == tree.named)?;
        let is_read_only = |mode: u32| mode & 0o222 == 0;
        let mut found = HashSet::new();
        for one in &survey.found {
            if one.stat.kind == Kind::File && is_read_only(one.stat.mode) {
                found.insert(&one.path);
            }
        }
        if found.is_empty() || self.may_have_linked() {
            return None;
        }
        // The stored run showed that it does not keep the modes of these.
        for deletion in &tree.deletions {
            found.remove(&deletion.path);
        }
        let outputs = tree.outputs.iter().filter(|output| {
            found.contains(&output.path)
                && output.made.mode().is_some_and(|mode| !is_read_only(mode))
        });
        outputs
            .map(|output| survey.base.join(&output.path))
            .find(|path| {
                platform::open_regular(&(self.resolve)(path))
                    .and_then(|(file, _)| platform::link_count(&file))
                    .is_ok_and(|names| names == 1)
            })
    }

    /// After an error nothing has been written or printed, so the step can still run.
    fn restore(&self, found: &Match, rewrite: Rewrite) -> Result<Exit, Reason> {
        let replay = Replay::open(self, &found.record.transcript)?;
        if !found.plans.is_empty() {
            // Dying between two renames would leave some outputs old and some new.
            let (restored, signal) = platform::uninterrupted(|| {
                // Without a claim the outputs are still right; only a step that runs beside us would not hear of them.
                let _claim = self
                    .store
                    .claim(found.plans.iter().map(|plan| (self.resolve)(&plan.base)));
                self.place_outputs(found, rewrite)
            });
            if let Some(signal) = signal {
                return Ok(Exit::Signal(signal));
            }
            restored.map_err(|error| match error {
                RestoreError::Damaged(_) => Cause::Damaged.reason().because(error),
                RestoreError::Failed(_) => Cause::RestoreFailed.reason().because(error),
            })?;
        }
        Ok(replay.print().map_or_else(
            |error| self.reporter.output_lost(&error),
            |()| Exit::SUCCESS,
        ))
    }

    fn place_outputs(&self, found: &Match, rewrite: Rewrite) -> Result<(), RestoreError> {
        let mut restore = Restore::new(&self.store.blobs);
        restore.spare_links();
        if self.is_traced() {
            self.stage_traced(&mut restore, found, rewrite)?;
        } else {
            for plan in &found.plans {
                restore.stage(&(self.resolve)(&plan.base), plan, self.choices.link)?;
            }
        }
        if restore.has_links() {
            self.reporter.unless_trouble(self.store.set_note(
                self.reporter.identity.id(),
                Note::Linked,
                &[],
            ));
        }
        Ok(restore.commit()?)
    }

    fn count_hit(&self, found: &Match, exit: Exit) -> Report {
        if !self
            .store
            .last_run_was(self.reporter.identity.id(), found.id)
        {
            // Neither the match nor a step that a summary vouched for lists the inputs.
            for whole in self
                .store
                .candidates(self.key)
                .intact
                .iter()
                .filter(|whole| whole.id == found.id)
            {
                self.remember(&whole.record.step, Some(found.id));
            }
        }
        self.reporter.hit(self.store, found, exit)
    }
}

/// A transcript whose blobs are open and intact.
struct Replay<'a> {
    transcript: &'a Transcript,
    /// stdout, then stderr.
    streams: [Box<dyn Read>; 2],
}

impl<'a> Replay<'a> {
    fn open(attempt: &Attempt, transcript: &'a Transcript) -> Result<Self, Reason> {
        let blobs = &attempt.store.blobs;
        let open = |blob: Option<Blob>| -> Option<Box<dyn Read>> {
            Some(match blob {
                None => Box::new(io::empty()),
                Some(blob) if blob.size <= IN_MEMORY => {
                    Box::new(io::Cursor::new(blobs.read(blob)?))
                }
                Some(blob) => Box::new(blobs.open(blob)?),
            })
        };
        let streams = open(transcript.stdout).zip(open(transcript.stderr));
        Ok(Self {
            transcript,
            streams: streams
                .ok_or_else(|| Cause::Damaged.reason().because("what the step printed"))?
                .into(),
        })
    }

    fn print(mut self) -> io::Result<()> {
        let mut buffer = Vec::new();
        for turn in &self.transcript.order {
            let mut rest = self.streams[turn.stream as usize]
                .by_ref()
                .take(turn.length);
            while rest.limit() > 0 {
                buffer.resize(rest.limit().min(128 << 10) as usize, 0);
                rest.read_exact(&mut buffer)?;
                platform::write_stream(turn.stream, &buffer)?;
            }
        }
        Ok(())
    }
}
