//! Standard streams and open files as `wasi:io` streams. All are always ready.

use autocache_core::record::Stream;
use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::bindings::cli::{stderr, stdin, stdout};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use super::{Host, MAX_READ};
use crate::sandbox::Shared;
use crate::sandbox::fault::Fault;
use crate::sandbox::tree::Handle;

pub(super) enum Source {
    Stdin,
    File(Handle, u64),
}

pub(super) enum Sink {
    Standard(Stream),
    /// With no offset, it appends.
    File(Handle, Option<u64>),
}

struct Pipe<End> {
    system: Shared,
    end: End,
}

impl Host {
    pub(super) fn input(&mut self, end: Source) -> wasmtime::Result<Resource<DynInputStream>> {
        let system = self.system.clone();
        let pipe: DynInputStream = Box::new(Pipe { system, end });
        Ok(self.api.table.push(pipe)?)
    }

    pub(super) fn output(&mut self, end: Sink) -> wasmtime::Result<Resource<DynOutputStream>> {
        let system = self.system.clone();
        let pipe: DynOutputStream = Box::new(Pipe { system, end });
        Ok(self.api.table.push(pipe)?)
    }
}

impl From<Fault> for StreamError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Errno(errno) => Self::LastOperationFailed(errno.into()),
            Fault::Stop(error) => Self::Trap(error.into()),
        }
    }
}

#[async_trait]
impl<End: Send + 'static> Pollable for Pipe<End> {
    async fn ready(&mut self) {}
}

impl InputStream for Pipe<Source> {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 {
            return Ok(Bytes::new());
        }
        let mut buffer = vec![0; size.min(MAX_READ)];
        let mut system = self.system.lock();
        let count = match &mut self.end {
            Source::Stdin => system.streams.read(&mut buffer).map_err(Fault::from)?,
            Source::File(handle, offset) => {
                let count = system.tree.read(*handle, *offset, &mut buffer)?;
                *offset += count as u64;
                count
            }
        };
        buffer.truncate(count);
        if count == 0 {
            Err(StreamError::Closed)
        } else {
            Ok(buffer.into())
        }
    }
}

impl OutputStream for Pipe<Sink> {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut system = self.system.lock();
        match &mut self.end {
            Sink::Standard(stream) => system.print(*stream, &bytes)?,
            Sink::File(handle, offset) => {
                let end = system.tree.write(*handle, *offset, &bytes)?;
                *offset = offset.and(Some(end));
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_READ)
    }
}

impl stdin::Host for Host {
    fn get_stdin(&mut self) -> wasmtime::Result<Resource<DynInputStream>> {
        self.input(Source::Stdin)
    }
}

impl stdout::Host for Host {
    fn get_stdout(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.output(Sink::Standard(Stream::Stdout))
    }
}

impl stderr::Host for Host {
    fn get_stderr(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.output(Sink::Standard(Stream::Stderr))
    }
}
