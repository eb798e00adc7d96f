//! The table of descriptors, and the calls that take one.

use autocache_core::record::Stream;

use super::Call;
use crate::sandbox::fault::{Errno, Outcome};
use crate::sandbox::grants::Kind;
use crate::sandbox::tree::{Entry, Handle, Listed, Stat};

const MAX_OPEN: usize = 1 << 16;

const FROM_START: u32 = 0;
pub(super) const FROM_HERE: u32 = 1;
const FROM_END: u32 = 2;

const APPEND: u32 = 1;
/// How many flags a descriptor can have.
pub(super) const DESCRIPTOR_FLAGS: u32 = 5;
const LAST_ADVICE: u32 = 5;

pub(super) const RIGHT_TO_READ: u64 = 1 << 1;
pub(super) const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 28) - 1;
/// Reading, writing, seeking, telling, allocating and resizing cannot be done to a folder. The right to resize by path is left out
/// too, since a guest that is told of it expects that it can give it up.
const FILE_RIGHTS: u64 =
    RIGHT_TO_READ | RIGHT_TO_WRITE | 1 << 2 | 1 << 5 | 1 << 8 | 1 << 19 | 1 << 22;

/// Refuses a set of flags that has more than the first `known` bits.
pub(super) fn check_flags(flags: u32, known: u32) -> Outcome<()> {
    Ok((flags >> known == 0).then_some(()).ok_or(Errno::Invalid)?)
}

/// Each of the two times is either given or taken from the clock, not both.
pub(super) fn check_time_flags(flags: u32) -> Outcome<()> {
    if flags & flags >> 1 & 0b101 != 0 {
        return Err(Errno::Invalid.into());
    }
    check_flags(flags, 4)
}

pub(super) enum Descriptor {
    Stdin,
    Output(Stream),
    Opened(Opened),
}

pub(super) struct Opened {
    handle: Handle,
    position: u64,
    flags: u32,
    is_preopened: bool,
    listed: Option<Listed>,
}

pub(super) struct Descriptors(Vec<Option<Descriptor>>);

impl Default for Descriptors {
    fn default() -> Self {
        let top = Opened {
            is_preopened: true,
            ..Opened::new(Handle::TOP, 0)
        };
        Self(vec![
            Some(Descriptor::Stdin),
            Some(Descriptor::Output(Stream::Stdout)),
            Some(Descriptor::Output(Stream::Stderr)),
            Some(Descriptor::Opened(top)),
        ])
    }
}

impl Opened {
    fn new(handle: Handle, flags: u32) -> Self {
        Self {
            handle,
            position: 0,
            flags,
            is_preopened: false,
            listed: None,
        }
    }
}

impl Descriptors {
    pub fn get(&mut self, fd: u32) -> Result<&mut Descriptor, Errno> {
        self.0
            .get_mut(fd as usize)
            .and_then(Option::as_mut)
            .ok_or(Errno::BadDescriptor)
    }

    pub fn handle(&mut self, fd: u32) -> Result<Handle, Errno> {
        Ok(self.opened(fd, Errno::BadDescriptor)?.handle)
    }

    pub fn add(&mut self, handle: Handle, flags: u32) -> Result<usize, Errno> {
        let fd = self.0.iter().take_while(|slot| slot.is_some()).count();
        if fd >= MAX_OPEN {
            return Err(Errno::TooManyOpen);
        }
        self.0.resize_with(self.0.len().max(fd + 1), || None);
        self.0[fd] = Some(Descriptor::Opened(Opened::new(handle, flags)));
        Ok(fd)
    }

    fn opened(&mut self, fd: u32, if_stream: Errno) -> Result<&mut Opened, Errno> {
        match self.get(fd)? {
            Descriptor::Opened(opened) => Ok(opened),
            _ => Err(if_stream),
        }
    }

    fn check_preopened(&mut self, fd: u32) -> Result<(), Errno> {
        let is_preopened = self.opened(fd, Errno::BadDescriptor)?.is_preopened;
        is_preopened.then_some(()).ok_or(Errno::BadDescriptor)
    }
}

impl Call<'_> {
    pub fn no_effect(&mut self, fd: u32) -> Outcome<()> {
        self.descriptors.get(fd)?;
        Ok(())
    }

    /// For a call that no open descriptor supports.
    pub fn refuse(&mut self, fd: u32, errno: Errno) -> Outcome<()> {
        self.descriptors.get(fd)?;
        Err(errno.into())
    }

    pub fn advise(&mut self, fd: u32, advice: u32) -> Outcome<()> {
        self.file(fd)?;
        Ok((advice <= LAST_ADVICE)
            .then_some(())
            .ok_or(Errno::Invalid)?)
    }

    /// The handle of a descriptor that has a position: neither a stream nor a folder.
    fn file(&mut self, fd: u32) -> Outcome<Handle> {
        let handle = self.descriptors.opened(fd, Errno::NotSeekable)?.handle;
        match self.system.tree.kind(handle.node) {
            Kind::Folder => Err(Errno::BadDescriptor.into()),
            _ => Ok(handle),
        }
    }

    pub fn fd_close(&mut self, fd: u32) -> Outcome<()> {
        self.descriptors.get(fd)?;
        self.descriptors.0[fd as usize] = None;
        Ok(())
    }

    pub fn fd_renumber(&mut self, fd: u32, to: u32) -> Outcome<()> {
        self.descriptors.get(fd)?;
        self.descriptors.get(to)?;
        self.descriptors.0[to as usize] = self.descriptors.0[fd as usize].take();
        Ok(())
    }

    pub fn fd_prestat_get(&mut self, fd: u32, result: u32) -> Outcome<()> {
        self.descriptors.check_preopened(fd)?;
        // A folder, whose name is one byte long.
        Ok(self.memory.put_words(result, &[1 << 32])?)
    }

    pub fn fd_prestat_dir_name(&mut self, fd: u32, buffer: u32, len: u32) -> Outcome<()> {
        self.descriptors.check_preopened(fd)?;
        if len == 0 {
            return Err(Errno::NameTooLong.into());
        }
        Ok(self.memory.put(buffer, b"/")?)
    }

    /// A standard stream is of unknown type, so that no guest behaves differently on a terminal.
    pub fn fd_fdstat_get(&mut self, fd: u32, result: u32) -> Outcome<()> {
        let words = match self.descriptors.get(fd)? {
            Descriptor::Stdin => [0, RIGHT_TO_READ, 0],
            Descriptor::Output(_) => [0, RIGHT_TO_WRITE, 0],
            Descriptor::Opened(Opened { handle, flags, .. }) => {
                let kind = self.system.tree.kind(handle.node);
                let lacking = match kind {
                    Kind::Folder => FILE_RIGHTS,
                    _ => {
                        (u64::from(!handle.can_read) * RIGHT_TO_READ)
                            | (u64::from(!handle.can_write) * RIGHT_TO_WRITE)
                    }
                };
                let head = file_type(kind) | u64::from(*flags as u16) << 16;
                [head, ALL_RIGHTS & !lacking, ALL_RIGHTS]
            }
        };
        Ok(self.memory.put_words(result, &words)?)
    }

    pub fn fd_fdstat_set_flags(&mut self, fd: u32, flags: u32) -> Outcome<()> {
        check_flags(flags, DESCRIPTOR_FLAGS)?;
        if let Descriptor::Opened(opened) = self.descriptors.get(fd)? {
            opened.flags = flags;
        }
        Ok(())
    }

    pub fn fd_filestat_get(&mut self, fd: u32, result: u32) -> Outcome<()> {
        let stat = match self.descriptors.get(fd)? {
            Descriptor::Opened(opened) => self.system.tree.stat(opened.handle.node)?,
            _ => Stat {
                kind: Kind::Special,
                inode: 0,
                size: 0,
                modified: 0,
            },
        };
        self.put_stat(result, &stat)
    }

    pub fn put_stat(&mut self, at: u32, stat: &Stat) -> Outcome<()> {
        let (device, links) = (1, 1);
        let fields = [device, stat.inode, file_type(stat.kind), links, stat.size];
        let times = [stat.modified; 3];
        Ok(self.memory.put_words(at, &[&fields[..], &times].concat())?)
    }

    pub fn fd_filestat_set_size(&mut self, fd: u32, size: u64) -> Outcome<()> {
        self.system.tree.resize(self.descriptors.handle(fd)?, size)
    }

    pub fn fd_allocate(&mut self, fd: u32, offset: u64, len: u64) -> Outcome<()> {
        let handle = self.file(fd)?;
        let size = self.system.tree.size(handle.node)?;
        self.system
            .tree
            .resize(handle, size.max(offset.saturating_add(len)))
    }

    pub fn fd_seek(&mut self, fd: u32, offset: i64, whence: u32, result: u32) -> Outcome<()> {
        self.file(fd)?;
        let opened = self.descriptors.opened(fd, Errno::NotSeekable)?;
        let base = match whence {
            FROM_START => 0,
            FROM_HERE => opened.position,
            FROM_END => self.system.tree.size(opened.handle.node)?,
            _ => return Err(Errno::Invalid.into()),
        };
        let position = base.checked_add_signed(offset);
        let position = position.filter(|&position| i64::try_from(position).is_ok());
        opened.position = position.ok_or(Errno::Invalid)?;
        Ok(self.memory.put_words(result, &[opened.position])?)
    }

    pub fn fd_read(&mut self, fd: u32, buffers: u32, count: u32) -> Outcome<usize> {
        let buffers = self.memory.buffers(buffers, count)?;
        Ok(match self.descriptors.get(fd)? {
            Descriptor::Stdin => match buffers.iter().find(|(_, len)| *len > 0) {
                Some(&(at, len)) => self.system.streams.read(self.memory.bytes_mut(at, len)?)?,
                None => 0,
            },
            Descriptor::Output(_) => return Err(Errno::BadDescriptor.into()),
            &mut Descriptor::Opened(Opened {
                handle, position, ..
            }) => {
                let done = self.read_at(handle, position, &buffers)?;
                self.descriptors.opened(fd, Errno::BadDescriptor)?.position += done as u64;
                done
            }
        })
    }

    pub fn fd_pread(&mut self, fd: u32, buffers: u32, count: u32, offset: u64) -> Outcome<usize> {
        let handle = self.file(fd)?;
        self.read_at(handle, offset, &self.memory.buffers(buffers, count)?)
    }

    fn read_at(&mut self, handle: Handle, offset: u64, buffers: &[(u32, u32)]) -> Outcome<usize> {
        let mut done = 0;
        for &(at, len) in buffers {
            let buffer = self.memory.bytes_mut(at, len)?;
            let position = offset + done as u64;
            done += self.system.tree.read(handle, position, buffer)?;
        }
        Ok(done)
    }

    pub fn fd_write(&mut self, fd: u32, buffers: u32, count: u32) -> Outcome<usize> {
        let descriptor = self.descriptors.get(fd)?;
        let mut done = 0;
        for (at, len) in self.memory.buffers(buffers, count)? {
            let data = self.memory.bytes(at, len)?;
            match descriptor {
                Descriptor::Stdin => return Err(Errno::BadDescriptor.into()),
                Descriptor::Output(stream) => self.system.print(*stream, data)?,
                Descriptor::Opened(opened) => {
                    let offset = (opened.flags & APPEND == 0).then_some(opened.position);
                    opened.position = self.system.tree.write(opened.handle, offset, data)?;
                }
            }
            done += data.len();
        }
        Ok(done)
    }

    pub fn fd_pwrite(&mut self, fd: u32, buffers: u32, count: u32, offset: u64) -> Outcome<usize> {
        let handle = self.file(fd)?;
        let mut end = offset;
        for (at, len) in self.memory.buffers(buffers, count)? {
            let data = self.memory.bytes(at, len)?;
            end = self.system.tree.write(handle, Some(end), data)?;
        }
        Ok((end - offset) as usize)
    }

    pub fn fd_readdir(&mut self, fd: u32, buffer: u32, len: u32, cookie: u64) -> Outcome<usize> {
        let opened = self.descriptors.opened(fd, Errno::BadDescriptor)?;
        let (tree, node) = (&mut self.system.tree, opened.handle.node);
        let listed = match opened.listed.take().filter(|_| cookie != 0) {
            Some(listed) => opened.listed.insert(listed),
            None => opened.listed.insert(tree.open_listing(node)?),
        };
        let dots = [(".", node), ("..", tree.parent(node)?)].map(|(name, node)| Entry {
            name: name.into(),
            kind: Kind::Folder,
            inode: tree.inode(node),
        });
        let mut bytes = Vec::new();
        for (next, entry) in (1..)
            .zip(dots.iter().chain(&listed.entries))
            .skip(cookie as usize)
        {
            if bytes.len() >= len as usize {
                break;
            }
            let words = [
                next,
                entry.inode,
                entry.name.len() as u64 | file_type(entry.kind) << 32,
            ];
            bytes.extend(words.into_iter().flat_map(u64::to_le_bytes));
            bytes.extend(&entry.name);
        }
        // A full buffer, its last entry cut short, tells the guest that there is more.
        bytes.truncate(len as usize);
        self.memory.put(buffer, &bytes)?;
        Ok(bytes.len())
    }
}

fn file_type(kind: Kind) -> u64 {
    match kind {
        Kind::Special => 0,
        Kind::Folder => 3,
        Kind::File => 4,
        Kind::Link => 7,
    }
}
