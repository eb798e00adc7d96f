//! Restores a record: puts its outputs in place, and prints what the step printed.

use std::io::{self, Read};
use std::path::PathBuf;

use autocache_core::base::{Cause, Digest, Reason};
use autocache_core::front::rust;
use autocache_core::lookup::Match;
use autocache_core::record::{Blob, Exit, Transcript};
use autocache_core::trace;

use super::check::Workspace;
use crate::engine::Attempt;
use crate::platform;
use crate::process::output_lost;
use crate::store::{Blobs, Hint, LinkMode, Restore, RestoreError};

/// Printed output up to this size is read once. More is checked in one pass and replayed in another.
const IN_MEMORY: u64 = 4 << 20;

/// Turns a stored artifact into the absolute path and the bytes of a file. `None` if it is damaged.
pub type Render<'a> = &'a dyn Fn(&[u8]) -> Option<(PathBuf, Vec<u8>)>;

pub(crate) type Rewrite<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

/// What a hit writes in place of what was stored.
pub(crate) struct Rewritten<'a> {
    /// The bytes for each of these blobs.
    pub files: Vec<(Digest, Vec<u8>)>,
    /// It is given all that one stream printed in one turn.
    pub printed: Option<Rewrite<'a>>,
}

impl Workspace<'_> {
    /// After an error nothing has been written or printed, so the step can still run.
    pub fn restore(&self, found: &Match, render: Render) -> Result<Exit, Reason> {
        self.restore_rewritten(found, render, None)
    }

    pub(crate) fn restore_rewritten(
        &self,
        found: &Match,
        render: Render,
        rewritten: Option<&Rewritten>,
    ) -> Result<Exit, Reason> {
        let store = self.attempt.engine.store();
        let replay = Replay::open(store.blobs(), &found.record.transcript)?;
        if !found.plans.is_empty() {
            // Dying between two renames would leave some outputs old and some new.
            let (restored, signal) = platform::uninterrupted(|| {
                // If the claim fails the outputs are still right, but a step that runs beside us does not hear of them.
                let _claim = store.locks().claim(
                    found
                        .plans
                        .iter()
                        .map(|plan| self.files.resolve(&plan.base)),
                );
                self.restore_outputs(found, render, rewritten.map_or(&[], |all| &all.files))
            });
            if let Some(signal) = signal {
                return Ok(Exit::Signal(signal));
            }
            restored.map_err(|error| match error {
                RestoreError::Damaged(_) => Cause::Damaged.reason().because(error),
                RestoreError::Failed(_) => Cause::RestoreFailed.reason().because(error),
            })?;
        }
        self.bequeath(Ok(&found.record));
        platform::tracer::outer::look_away();
        Ok(replay.print(rewritten).map_or_else(
            |error| output_lost(self.attempt.reporter, &error),
            |()| found.record.exit(),
        ))
    }

    fn restore_outputs(
        &self,
        Match { record, plans, .. }: &Match,
        render: Render,
        rewritten: &[(Digest, Vec<u8>)],
    ) -> Result<(), RestoreError> {
        let Attempt {
            engine, reporter, ..
        } = self.attempt;
        let memory = |digest| Some(&rewritten.iter().find(|(stored, _)| *stored == digest)?.1[..]);
        let mut restore = Restore::from_sources(Some(engine.store().blobs()), Some(&memory));
        if !reporter.identity.kind.ignores_hard_links() {
            restore.protect_shared_files();
        }
        // A dependency file comes first, since make would rebuild an object that is older than it.
        for artifact in &record.artifacts {
            let file = engine
                .store()
                .blobs()
                .read(artifact.blob)
                .and_then(|stored| render(&stored));
            let (path, bytes) =
                file.ok_or_else(|| RestoreError::Damaged(artifact.name.clone().into()))?;
            restore.stage_bytes(&path, &bytes, artifact.mode)?;
        }
        for plan in plans {
            let base = self.files.resolve(&plan.base);
            // Only declared outputs are detached before a run, and a hard link's read-only mode would break any
            // observation of the old file. So a traced output is linked only if it is declared and replaced unseen.
            let may_link = || {
                let mut declared = self.declared.outputs.iter();
                declared.any(|output| base.starts_with(self.files.resolve(output)))
                    && trace::is_replaced(record, &plan.base)
            };
            let link = match engine.link() {
                LinkMode::Hard if rust::can_share_space(record, &plan.base) => LinkMode::Unchanged,
                LinkMode::Hard if self.is_traced() && !may_link() => LinkMode::Auto,
                chosen => chosen,
            };
            restore.stage(&base, plan, link)?;
        }
        if restore.stage_blobs()? {
            reporter.unless_trouble(engine.store().hints().set(
                reporter.identity.id(),
                Hint::Linked,
                &[],
            ));
        }
        restore.commit()
    }
}

/// A transcript whose blobs are open and intact.
struct Replay<'a> {
    transcript: &'a Transcript,
    /// stdout, then stderr.
    streams: [Box<dyn Read>; 2],
}

impl<'a> Replay<'a> {
    fn open(blobs: &Blobs, transcript: &'a Transcript) -> Result<Self, Reason> {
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

    fn print(mut self, rewritten: Option<&Rewritten>) -> io::Result<()> {
        let mut buffer = Vec::new();
        for turn in &self.transcript.order {
            let mut rest = self.streams[turn.stream as usize]
                .by_ref()
                .take(turn.length);
            if let Some(printed) = rewritten.and_then(|it| it.printed) {
                buffer.clear();
                rest.read_to_end(&mut buffer)?;
                platform::write_stream(turn.stream, &printed(&buffer))?;
                continue;
            }
            while rest.limit() > 0 {
                buffer.resize(rest.limit().min(128 << 10) as usize, 0);
                rest.read_exact(&mut buffer)?;
                platform::write_stream(turn.stream, &buffer)?;
            }
        }
        Ok(())
    }
}
