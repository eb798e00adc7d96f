//! Copies what a run printed and wrote into a new entry, and searches those bytes for the checkout's path.

use std::collections::HashSet;
use std::time::Duration;

use autocache_core::base::{Cause, Digest, Location, Reason, Search};
use autocache_core::record::{Conditions, Made, OutputTree, Stdin, Stream, Transcript, Turn};
use autocache_core::tools::is_log;

use super::check::Workspace;
use crate::engine::Attempt;
use crate::store::{BlobWriter, NewEntry};

/// How often stdout and stderr may take turns. It bounds a record's size and our memory.
const MAX_TURNS: usize = 250_000;
/// How much printed text may be held in memory.
const MAX_HELD: u64 = 16 << 20;

/// The outputs and streams in which a search found something, by their names.
pub(crate) type Found = Vec<(String, Search)>;

pub struct Capture<'a> {
    workspace: &'a Workspace<'a>,
    /// A search that has seen nothing yet, if the result may be shared between checkouts.
    search: Option<Search>,
    /// stdout, then stderr.
    streams: [Option<(BlobWriter, Option<Search>)>; 2],
    order: Vec<Turn>,
    /// Each turn, while they are held back to be rewritten.
    held: Option<Vec<(Stream, Vec<u8>)>>,
    /// Once too much is held, it is stored as it was printed. Otherwise that is a failure.
    may_stop_holding: bool,
    size: u64,
    /// After a failure nothing more is captured.
    failure: Option<Reason>,
}

impl<'a> Capture<'a> {
    /// With a `location`, everything that is captured is searched for it.
    pub fn new(workspace: &'a Workspace, location: Option<&Location>) -> Self {
        Self {
            workspace,
            search: location.map(Location::search),
            streams: [None, None],
            order: Vec::new(),
            held: None,
            may_stop_holding: false,
            size: 0,
            failure: None,
        }
    }

    /// A capture that holds what is printed back, until [`Self::take_held`].
    pub(crate) fn holding(workspace: &'a Workspace, search: Search) -> Self {
        Self {
            search: Some(search),
            held: Some(Vec::new()),
            ..Self::new(workspace, None)
        }
    }

    /// A capture with its own `search`. If it `holds` what is printed, it does so only while that is not too much.
    pub(crate) fn searching(workspace: &'a Workspace, search: Search, holds: bool) -> Self {
        Self {
            held: holds.then(Vec::new),
            may_stop_holding: true,
            ..Self::holding(workspace, search)
        }
    }

    /// The turns that were held back. What is printed from now on is stored.
    pub(crate) fn take_held(&mut self) -> Vec<(Stream, Vec<u8>)> {
        let held = self.held.take();
        if held.is_some() {
            self.size = 0;
        }
        held.unwrap_or_default()
    }

    /// Takes the next bytes that the step printed. A failure shows in [`Self::finish`].
    pub fn print(&mut self, stream: Stream, bytes: &[u8]) {
        if self.failure.is_none()
            && let Err(reason) = self.try_print(stream, bytes)
        {
            (self.streams, self.failure) = ([None, None], Some(reason));
        }
    }

    fn try_print(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Reason> {
        let length = bytes.len() as u64;
        if let Some(held) = &mut self.held {
            match held.last_mut() {
                Some((last, text)) if *last == stream => text.extend_from_slice(bytes),
                _ => held.push((stream, bytes.into())),
            }
            self.size += length;
            return match self.size > MAX_HELD {
                true if self.may_stop_holding => (self.take_held().iter())
                    .try_for_each(|(stream, text)| self.try_print(*stream, text)),
                true => Err(Cause::TooLarge.reason().because(format_args!(
                    "the step printed more than {} MiB",
                    MAX_HELD >> 20
                ))),
                false => Ok(()),
            };
        }
        match self.order.last_mut() {
            Some(turn) if turn.stream == stream => turn.length += length,
            _ => self.order.push(Turn { stream, length }),
        }
        if self.order.len() > MAX_TURNS {
            return Err(Cause::TooManyTurns.about(MAX_TURNS));
        }
        self.grow(length)?;
        let Attempt {
            engine, reporter, ..
        } = self.workspace.attempt;
        let trouble = |error| reporter.trouble(error);
        let (writer, search) = match &mut self.streams[stream as usize] {
            Some(open) => open,
            closed => closed.insert((
                engine.store().blobs().writer().map_err(trouble)?,
                self.search.clone(),
            )),
        };
        search.iter_mut().for_each(|search| search.feed(bytes));
        writer.write(bytes).map_err(trouble)
    }

    fn grow(&mut self, bytes: u64) -> Result<(), Reason> {
        self.size = self.size.saturating_add(bytes);
        if self.size > self.workspace.attempt.engine.store().max_size() {
            return Err(Cause::TooLarge.reason());
        }
        Ok(())
    }

    /// The entry of a run that made `trees`, with copies of their files.
    ///
    /// `bind` is given the first output or stream that holds the checkout's path, and returns why other checkouts may not use the result.
    pub fn finish(
        self,
        trees: Vec<OutputTree>,
        stdin: Stdin,
        duration: Duration,
        bind: impl FnOnce(Option<String>) -> Option<Reason>,
    ) -> Result<NewEntry, Reason> {
        let bind = |found: Found| bind(found.into_iter().next().map(|(name, _)| name));
        self.finish_rewritten(trees, &[], (stdin, duration), bind)
    }

    /// As [`Self::finish`]. The files that `trees` give the digests in `rewritten` are stored as those bytes.
    pub(crate) fn finish_rewritten(
        mut self,
        trees: Vec<OutputTree>,
        rewritten: &[(Digest, Vec<u8>)],
        (stdin, duration): (Stdin, Duration),
        bind: impl FnOnce(Found) -> Option<Reason>,
    ) -> Result<NewEntry, Reason> {
        self.failure.take().map_or(Ok(()), Err)?;
        let Workspace {
            attempt,
            files,
            current,
            ..
        } = self.workspace;
        let trouble = |error| attempt.reporter.trouble(error);
        let (mut entry, mut found) = (attempt.new_entry(duration), Found::new());
        let mut searched = |search: Option<Search>, name: &dyn ToString| {
            if let Some(search) = search.filter(|search| {
                found.iter().all(|(_, earlier)| !earlier.covers(search)) && search.found()
            }) {
                found.push((name.to_string(), search));
            }
        };
        let mut printed = [None, None];
        for (index, open) in std::mem::take(&mut self.streams).into_iter().enumerate() {
            if let Some((writer, search)) = open {
                let staged = writer.finish(0o644).map_err(trouble)?;
                printed[index] = Some(staged.blob);
                entry.blobs.push(staged);
                searched(search, &["stdout", "stderr"][index]);
            }
        }
        let mut staged = HashSet::new();
        for (path, made) in trees.iter().flat_map(OutputTree::paths) {
            let mut search = self.search.clone().filter(|_| !is_log(path.as_bytes()));
            let mut inspect =
                |bytes: &[u8]| search.iter_mut().for_each(|search| search.feed(bytes));
            // Tools such as coverage writers name files after whole paths.
            if !path.is_absolute() {
                inspect(&[path.as_bytes(), b"\0"].concat());
            }
            match made {
                Made::File { blob, mode } if staged.insert(*blob) => {
                    self.grow(blob.size)?;
                    let blobs = attempt.engine.store().blobs();
                    let copy = match rewritten.iter().find(|(digest, _)| *digest == blob.digest) {
                        Some((_, bytes)) => {
                            inspect(bytes);
                            blobs.stage_bytes(bytes, *mode)
                        }
                        None => (blobs.stage_file(&files.resolve(&path), &mut inspect))
                            .map(|(copy, _)| copy),
                    };
                    let copy = copy.map_err(trouble)?;
                    if copy.blob != *blob {
                        return Err(Cause::OutputDisturbed.about(path));
                    }
                    entry.blobs.push(copy);
                }
                Made::Link(target) => inspect(target),
                Made::File { .. } | Made::Folder { .. } => {}
            }
            searched(search, &path);
        }
        let (kind, has_printed) = (attempt.reporter.identity.kind, !self.order.is_empty());
        let [stdout, stderr] = printed;
        entry.record.conditions =
            Conditions::of_run(kind, current, has_printed, stdin, bind(found));
        entry.record.transcript = Transcript {
            stdout,
            stderr,
            order: self.order,
        };
        entry.record.trees = trees;
        Ok(entry)
    }
}
