//! The guest's standard streams. Output is recorded and also passed on to this process's streams.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use autocache::internal::write_stream;
use autocache_core::record::Stream;

use super::fault::Errno;

/// What the guest did with this process's standard input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StdinUse {
    #[default]
    Untouched,
    FoundEmpty,
    Consumed,
}

#[derive(Default)]
pub(crate) struct Printed {
    bytes: Vec<u8>,
    /// For each run of consecutive writes to one stream: the stream, and where in `bytes` the run ends.
    ends: Vec<(Stream, usize)>,
    /// Why some output could not be passed on. The guest got this error too.
    pub lost: Option<std::io::Error>,
}

impl Printed {
    pub fn turns(&self) -> impl Iterator<Item = (Stream, &[u8])> {
        self.ends.iter().scan(0, |start, &(stream, end)| {
            Some((stream, &self.bytes[std::mem::replace(start, end)..end]))
        })
    }
}

pub(super) struct Streams {
    /// If set, the guest reads this instead of this process's standard input.
    given: Option<Cursor<Arc<[u8]>>>,
    pub stdin: StdinUse,
    pub printed: Printed,
}

impl Streams {
    pub fn new(given: Option<Arc<[u8]>>) -> Self {
        Self {
            given: given.map(Cursor::new),
            stdin: StdinUse::default(),
            printed: Printed::default(),
        }
    }

    /// Reads standard input. `buffer` must not be empty, or the read would look like the end of the input.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Errno> {
        let read = match &mut self.given {
            Some(given) => given.read(buffer),
            None => {
                let read = io::stdin().read(buffer);
                let used = if matches!(read, Ok(0)) {
                    StdinUse::FoundEmpty
                } else {
                    StdinUse::Consumed
                };
                self.stdin = self.stdin.max(used);
                read
            }
        };
        read.map_err(|error| Errno::from(&error))
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<(), Errno> {
        let printed = &mut self.printed;
        printed.bytes.extend_from_slice(bytes);
        printed.ends.pop_if(|(last, _)| *last == stream);
        printed.ends.push((stream, printed.bytes.len()));
        write_stream(stream, bytes).map_err(|error| Errno::from(&*printed.lost.insert(error)))
    }
}
