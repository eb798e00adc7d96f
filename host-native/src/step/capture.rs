//! Copies what a run printed and wrote into staged blobs, and watches those bytes for the checkout's path.

use std::path::PathBuf;
use std::time::Duration;

use autocache_core::outputs::{Made, OutputTree};
use autocache_core::path::Path;
use autocache_core::place::{Place, PlaceSearch};
use autocache_core::reason::{Cause, Reason};
use autocache_core::record::{
    Binding, Blob, Conditions, Record, Situation, Stdin, Stream, Transcript, Turn,
};

use super::{Attempt, Reporter};
use crate::error::CacheError;
use crate::store::{BlobWriter, Draft, StagedBlob, Store};

/// How often stdout and stderr may take turns. It bounds a record's size and our memory.
const MAX_TURNS: usize = 250_000;
const STREAMS: [(Stream, &str); 2] = [(Stream::Stdout, "stdout"), (Stream::Stderr, "stderr")];

pub struct Capture<'a> {
    store: &'a Store,
    reporter: &'a Reporter,
    /// A search that has seen nothing yet, if the place matters.
    search: Option<PlaceSearch>,
    streams: [Option<(BlobWriter, Option<PlaceSearch>)>; 2],
    size: u64,
    /// After the first failure, only that is kept.
    captured: Result<Captured, Reason>,
}

#[derive(Debug, Default)]
pub struct Captured {
    pub transcript: Transcript,
    pub blobs: Vec<StagedBlob>,
    /// The first output or stream that holds the place's path.
    pub place_shows_in: Option<String>,
}

impl<'a> Capture<'a> {
    /// With a `place`, everything that is captured is searched for it.
    pub fn new(store: &'a Store, reporter: &'a Reporter, place: Option<&Place>) -> Self {
        Self {
            store,
            reporter,
            search: place.map(Place::search),
            streams: [None, None],
            size: 0,
            captured: Ok(Captured::default()),
        }
    }

    /// Takes the next bytes that the step printed. A failure shows in [`Self::finish`].
    pub fn print(&mut self, stream: Stream, bytes: &[u8]) {
        if let Err(reason) = self.try_print(stream, bytes) {
            (self.streams, self.captured) = ([None, None], Err(reason));
        }
    }

    fn try_print(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Reason> {
        let Ok(Captured { transcript, .. }) = &mut self.captured else {
            return Ok(());
        };
        match transcript.order.last_mut() {
            Some(turn) if turn.stream == stream => turn.length += bytes.len() as u64,
            _ => transcript.order.push(Turn {
                stream,
                length: bytes.len() as u64,
            }),
        }
        if transcript.order.len() > MAX_TURNS {
            return Err(Cause::TooManyTurns.about(MAX_TURNS));
        }
        self.grow(bytes.len() as u64)?;
        let trouble = |error: CacheError| self.reporter.trouble(error);
        let (writer, search) = match &mut self.streams[stream as usize] {
            Some(open) => open,
            closed => closed.insert((
                self.store.blobs.writer().map_err(trouble)?,
                self.search.clone(),
            )),
        };
        search.iter_mut().for_each(|search| search.feed(bytes));
        writer.write(bytes).map_err(trouble)
    }

    fn grow(&mut self, bytes: u64) -> Result<(), Reason> {
        self.size = self.size.saturating_add(bytes);
        if self.size > self.store.max_size {
            Err(Cause::TooLarge.reason())
        } else {
            Ok(())
        }
    }

    /// The record of a command that made `trees`. If the place shows in what it left, it is bound to that place.
    pub(crate) fn draft(
        self,
        attempt: &Attempt,
        trees: Vec<OutputTree>,
        stdin: Stdin,
        duration: Duration,
    ) -> Result<Draft, Reason> {
        let Situation { streams, place, .. } = attempt.situation;
        let captured = self.finish(&trees, attempt.resolve)?;
        let is_silent = captured.transcript.order.is_empty();
        let conditions = Conditions {
            streams: Some(if is_silent {
                streams.at_any_width()
            } else {
                streams
            }),
            stdin,
            binding: captured.place_shows_in.map(|name| Binding {
                place,
                reason: Cause::OtherCheckout.about(name),
            }),
        };
        let record = Record {
            conditions,
            trees,
            transcript: captured.transcript,
            ..attempt.record(duration)
        };
        Ok(Draft {
            record,
            blobs: captured.blobs,
        })
    }

    /// Ends the transcript, and stages the files that `trees` name.
    pub fn finish(
        mut self,
        trees: &[OutputTree],
        resolve: &dyn Fn(&Path) -> PathBuf,
    ) -> Result<Captured, Reason> {
        let mut captured = std::mem::replace(&mut self.captured, Ok(Captured::default()))?;
        for ((stream, name), open) in STREAMS.into_iter().zip(std::mem::take(&mut self.streams)) {
            let Some((writer, search)) = open else {
                continue;
            };
            let staged = writer
                .finish(0o644)
                .map_err(|error| self.reporter.trouble(error))?;
            let slot = if stream == Stream::Stdout {
                &mut captured.transcript.stdout
            } else {
                &mut captured.transcript.stderr
            };
            *slot = Some(staged.blob);
            captured.blobs.push(staged);
            captured.note(search, || name.into());
        }
        let mut staged = std::collections::HashSet::<Blob>::new();
        for (path, made) in trees.iter().flat_map(|tree| {
            tree.outputs
                .iter()
                .map(|output| (tree.named.join(&output.path), &output.made))
        }) {
            let mut search = self.search.clone();
            let mut inspect =
                |bytes: &[u8]| search.iter_mut().for_each(|search| search.feed(bytes));
            // Tools such as coverage writers name files after whole paths.
            inspect(if path.is_absolute() {
                b""
            } else {
                path.as_bytes()
            });
            inspect(b"\0");
            match made {
                Made::File { blob, .. } if staged.insert(*blob) => {
                    self.grow(blob.size)?;
                    let (copy, _) = self
                        .store
                        .blobs
                        .stage_file(&resolve(&path), &mut inspect)
                        .map_err(|error| self.reporter.trouble(error))?;
                    if copy.blob != *blob {
                        return Err(Cause::OutputDisturbed.about(path));
                    }
                    captured.blobs.push(copy);
                }
                Made::Link(target) => inspect(target),
                Made::File { .. } | Made::Folder { .. } => {}
            }
            captured.note(search, || path.to_string());
        }
        Ok(captured)
    }
}

impl Captured {
    fn note(&mut self, search: Option<PlaceSearch>, name: impl FnOnce() -> String) {
        if search.is_some_and(|search| search.found()) {
            self.place_shows_in.get_or_insert_with(name);
        }
    }
}
