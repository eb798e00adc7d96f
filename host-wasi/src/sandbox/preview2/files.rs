//! `wasi:filesystem`, on the guest's tree.
//!
//! The bindings name `wasmtime-wasi`'s own types for descriptors and listings. But a resource is only
//! an index into a table, so we keep our own types at those indexes.

use autocache_core::base::Links;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::p2::bindings::sync::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::process::datetime;
use super::streams::{Sink, Source};
use super::{Host, MAX_READ};
use crate::sandbox::fault::{Errno, Fault, Outcome};
use crate::sandbox::grants::Kind;
use crate::sandbox::tree::{Handle, Listed, NodeId, Open, Tree};

type Fd = Resource<Descriptor>;

impl Host {
    fn keep<Ours: Send + 'static, Theirs: 'static>(
        &mut self,
        value: Ours,
    ) -> wasmtime::Result<Resource<Theirs>> {
        Ok(Resource::new_own(self.api.table.push(value)?.rep()))
    }

    fn handle(&self, fd: &Fd) -> FsResult<Handle> {
        Ok(*self.api.table.get(&Resource::new_borrow(fd.rep()))?)
    }

    fn node(&self, fd: &Fd) -> FsResult<NodeId> {
        Ok(self.handle(fd)?.node)
    }

    /// Calls `action` with the folder that is open as `fd` and a path relative to that folder.
    fn at_path<T>(
        &self,
        fd: &Fd,
        path: &str,
        action: impl FnOnce(&mut Tree, NodeId, &[u8]) -> Outcome<T>,
    ) -> FsResult<T> {
        let from = self.node(fd)?;
        Ok(action(&mut self.system.lock().tree, from, path.as_bytes())?)
    }

    fn find(&self, fd: &Fd, flags: PathFlags, path: &str) -> FsResult<NodeId> {
        let links = follow(flags);
        self.at_path(fd, path, |tree, from, path| tree.find(from, path, links))
    }

    fn stat_of(&self, node: NodeId) -> FsResult<DescriptorStat> {
        let stat = self.system.lock().tree.stat(node)?;
        Ok(DescriptorStat {
            type_: file_type(stat.kind),
            link_count: 1,
            size: stat.size,
            data_access_timestamp: Some(datetime(stat.modified)),
            data_modification_timestamp: Some(datetime(stat.modified)),
            status_change_timestamp: Some(datetime(stat.modified)),
        })
    }

    /// C libraries use this as the inode number.
    fn hash_of(&self, node: NodeId) -> MetadataHashValue {
        let lower = self.system.lock().tree.inode(node);
        MetadataHashValue { lower, upper: 0 }
    }
}

impl preopens::Host for Host {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        Ok(vec![(self.keep(Handle::TOP)?, "/".into())])
    }
}

impl types::Host for Host {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<types::ErrorCode> {
        Ok(error.downcast()?.into())
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<types::ErrorCode>> {
        let errno = self.api.table.get(&error)?.downcast_ref::<Errno>();
        Ok(errno.map(|&errno| ErrorCode::from(errno).into()))
    }
}

impl types::HostDescriptor for Host {
    fn open_at(
        &mut self,
        fd: Fd,
        lookup: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let open = Open {
            follow: follow(lookup),
            create: how.contains(OpenFlags::CREATE),
            exclusive: how.contains(OpenFlags::EXCLUSIVE),
            truncate: how.contains(OpenFlags::TRUNCATE),
            folder: how.contains(OpenFlags::DIRECTORY),
            read: flags.contains(DescriptorFlags::READ),
            write: flags.contains(DescriptorFlags::WRITE),
        };
        let handle = self.at_path(&fd, &path, |tree, from, path| tree.open(from, path, open))?;
        self.keep(handle).map_err(FsError::trap)
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        let fd = Resource::<Handle>::new_own(fd.rep());
        self.api.table.delete(fd)?;
        Ok(())
    }

    fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        let handle = self.handle(&fd)?;
        let is_folder = self.system.lock().tree.kind(handle.node) == Kind::Folder;
        let flags = [
            (handle.can_read, DescriptorFlags::READ),
            (handle.can_write, DescriptorFlags::WRITE),
            (is_folder, DescriptorFlags::MUTATE_DIRECTORY),
        ];
        let set = flags.into_iter().filter(|(is_set, _)| *is_set);
        Ok(set.fold(DescriptorFlags::empty(), |all, (_, flag)| all | flag))
    }

    fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(file_type(self.system.lock().tree.kind(self.node(&fd)?)))
    }

    fn is_same_object(&mut self, one: Fd, other: Fd) -> wasmtime::Result<bool> {
        Ok(self.node(&one)? == self.node(&other)?)
    }

    fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        self.stat_of(self.node(&fd)?)
    }

    fn stat_at(&mut self, fd: Fd, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        self.stat_of(self.find(&fd, flags, &path)?)
    }

    fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        Ok(self.hash_of(self.node(&fd)?))
    }

    fn metadata_hash_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(self.hash_of(self.find(&fd, flags, &path)?))
    }

    fn read(&mut self, fd: Fd, len: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let wanted = len.min(MAX_READ as u64) as usize;
        let mut buffer = vec![0; wanted];
        let file = self.handle(&fd)?;
        let count = self.system.lock().tree.read(file, offset, &mut buffer)?;
        buffer.truncate(count);
        Ok((buffer, count < wanted))
    }

    fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let file = self.handle(&fd)?;
        self.system.lock().tree.write(file, Some(offset), &bytes)?;
        Ok(bytes.len() as u64)
    }

    fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.system.lock().tree.resize(self.handle(&fd)?, size)?)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let handle = self.handle(&fd)?;
        if self.system.lock().tree.kind(handle.node) == Kind::Folder {
            return Err(ErrorCode::IsDirectory.into());
        }
        self.input(Source::File(handle, offset))
            .map_err(FsError::trap)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.output(Sink::File(self.handle(&fd)?, Some(offset)))
            .map_err(FsError::trap)
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.output(Sink::File(self.handle(&fd)?, None))
            .map_err(FsError::trap)
    }

    fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let mut listed = self.system.lock().tree.open_listing(self.node(&fd)?)?;
        listed.entries.reverse();
        self.keep(listed).map_err(FsError::trap)
    }

    fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        text(self.at_path(&fd, &path, Tree::read_link)?)
    }

    fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at_path(&fd, &path, Tree::make_folder)
    }

    fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at_path(&fd, &path, Tree::remove_folder)
    }

    fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        self.at_path(&fd, &path, Tree::remove_file)
    }

    fn rename_at(&mut self, fd: Fd, path: String, to_fd: Fd, to: String) -> FsResult<()> {
        let old = (self.node(&fd)?, path.as_bytes());
        let new = (self.node(&to_fd)?, to.as_bytes());
        Ok(self.system.lock().tree.rename(old, new)?)
    }

    fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        self.at_path(&fd, &path, |tree, from, path| {
            tree.make_link(target.as_bytes(), from, path)
        })
    }

    fn link_at(&mut self, _: Fd, _: PathFlags, _: String, _: Fd, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    fn set_times(&mut self, _: Fd, _: NewTimestamp, _: NewTimestamp) -> FsResult<()> {
        Ok(())
    }

    fn set_times_at(
        &mut self,
        fd: Fd,
        flags: PathFlags,
        path: String,
        _: NewTimestamp,
        _: NewTimestamp,
    ) -> FsResult<()> {
        self.find(&fd, flags, &path).map(drop)
    }

    fn advise(&mut self, _: Fd, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }

    fn sync(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }

    fn sync_data(&mut self, _: Fd) -> FsResult<()> {
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for Host {
    fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let stream = Resource::<Listed>::new_borrow(stream.rep());
        let Some(entry) = self.api.table.get_mut(&stream)?.entries.pop() else {
            return Ok(None);
        };
        Ok(Some(DirectoryEntry {
            type_: file_type(entry.kind),
            name: text(entry.name)?,
        }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        let stream = Resource::<Listed>::new_own(stream.rep());
        self.api.table.delete(stream)?;
        Ok(())
    }
}

fn follow(flags: PathFlags) -> Links {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) {
        Links::Follow
    } else {
        Links::Keep
    }
}

fn text(bytes: Vec<u8>) -> FsResult<String> {
    String::from_utf8(bytes).map_err(|_| ErrorCode::IllegalByteSequence.into())
}

fn file_type(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Folder => DescriptorType::Directory,
        Kind::Link => DescriptorType::SymbolicLink,
        Kind::Special => DescriptorType::Unknown,
    }
}

impl From<Fault> for FsError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Errno(errno) => ErrorCode::from(errno).into(),
            Fault::Stop(error) => Self::trap(error),
        }
    }
}

impl From<Errno> for ErrorCode {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::Access => Self::Access,
            Errno::BadDescriptor => Self::BadDescriptor,
            Errno::Busy => Self::Busy,
            Errno::Exists => Self::Exist,
            Errno::BadAddress | Errno::Invalid => Self::Invalid,
            Errno::Io | Errno::TooManyOpen => Self::Io,
            Errno::IsFolder => Self::IsDirectory,
            Errno::Loop => Self::Loop,
            Errno::NameTooLong => Self::NameTooLong,
            Errno::NotFound => Self::NoEntry,
            Errno::NotFolder => Self::NotDirectory,
            Errno::NotEmpty => Self::NotEmpty,
            Errno::NotSocket | Errno::Unsupported => Self::Unsupported,
            Errno::NotPermitted => Self::NotPermitted,
            Errno::Pipe => Self::Pipe,
            Errno::ReadOnly => Self::ReadOnly,
            Errno::NotSeekable => Self::InvalidSeek,
        }
    }
}
