//! The shared memory in which a step's processes log calls that only read. `finder/call_log.h` writes it, and has the same layout.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

use autocache_core::check::Fence;
use autocache_core::trace::Logged;
use rustix::fs::{MemfdFlags, Statx, ftruncate, major, memfd_create, minor};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::platform::linux::from_statx;
use crate::platform::shared::{
    DESCRIPTOR_BITS, LARGEST_LOGGED, LOG_DEVICES, LOG_ENTRIES, LOGGED_STATX, LOGGED_TEXT,
    PROCESS_BITS,
};

/// One call.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Entry {
    /// The number that its process was given when it joined.
    pub caller: u32,
    pub number: i32,
    /// The first, the third and the fourth.
    pub arguments: [i32; 3],
    folder_length: u16,
    name_length: u16,
    found: [u8; LOGGED_STATX],
    text: [u8; LOGGED_TEXT],
}

impl Entry {
    /// The call's name, and what the process found. There is none if something has written over the log.
    pub(super) fn contents(&self) -> Option<(&[u8], Logged<'_>)> {
        let (folder, rest) = self.text.split_at_checked(self.folder_length.into())?;
        let mut bytes = [0; size_of::<Statx>()];
        bytes[..LOGGED_STATX].copy_from_slice(&self.found);
        // SAFETY: the structure holds only integers.
        let found: Statx = unsafe { std::mem::transmute(bytes) };
        let found = (found.stx_mask != 0).then(|| from_statx(&found));
        let name = rest.get(..self.name_length.into())?;
        Some((name, Logged { folder, found }))
    }

    /// The call as the filter would have shown it, with some address for the name.
    pub(super) fn as_system_call(&self) -> libc::seccomp_data {
        let [first, third, fourth] = self.arguments.map(|argument| argument as u64);
        libc::seccomp_data {
            nr: self.number,
            arch: super::filter::ARCH,
            instruction_pointer: 0,
            args: [first, 1, third, fourth, 0, 0],
        }
    }
}

#[repr(C, align(512))]
struct Slot {
    published: AtomicU64,
    entry: UnsafeCell<Entry>,
}

#[repr(C, align(64))]
struct Counter(AtomicU64);

#[repr(C)]
struct Shared {
    place: AtomicU64,
    settled_before: AtomicI64,
    devices: [AtomicU64; LOG_DEVICES],
    head: Counter,
    tail: Counter,
    slots: [Slot; LOG_ENTRIES],
}

pub(super) struct Log {
    shared: NonNull<Shared>,
    /// Processes open it through `/proc`.
    _file: OwnedFd,
    place: u64,
    /// The first ticket that has not been tried.
    next: u64,
    /// The tickets before it whose entries were not yet published, in order.
    pending: VecDeque<u64>,
}

impl Log {
    pub(super) fn new() -> io::Result<Self> {
        let file = memfd_create("autocache", MemfdFlags::CLOEXEC)?;
        let descriptor = file.as_raw_fd() as u64;
        if descriptor >> DESCRIPTOR_BITS != 0 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let (size, access) = (size_of::<Shared>(), ProtFlags::READ | ProtFlags::WRITE);
        ftruncate(&file, size as u64)?;
        // SAFETY: this makes a new mapping, at an address that the kernel chooses.
        let address = unsafe { mmap(null_mut(), size, access, MapFlags::SHARED, &file, 0)? };
        let log = Self {
            shared: NonNull::new(address.cast()).ok_or(io::ErrorKind::OutOfMemory)?,
            _file: file,
            place: u64::from(std::process::id()) << DESCRIPTOR_BITS | descriptor,
            next: 0,
            pending: VecDeque::new(),
        };
        log.shared().place.store(log.place, Release);
        Ok(log)
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it stays mapped until the drop, any bytes are a valid value, and each field may change under a reference.
        unsafe { self.shared.as_ref() }
    }

    /// The answer to a process that asks to join, and whose entries are to have the number `caller`.
    pub(super) fn invitation(&self, caller: usize) -> Option<i64> {
        let shifted = i64::try_from(caller)
            .ok()?
            .checked_mul(1 << (PROCESS_BITS + DESCRIPTOR_BITS));
        Some(shifted? | self.place as i64)
    }

    /// Lets processes log their calls on files that are on one of these `devices`, and were last written well before `now`.
    pub(super) fn allow(&self, devices: &[u64], now: i64) {
        let time = Fence::settled_before(now, LARGEST_LOGGED);
        self.shared().settled_before.store(time, Relaxed);
        for (slot, &device) in self.shared().devices.iter().zip(devices) {
            slot.store(
                u64::from(major(device)) << 32 | u64::from(minor(device)),
                Relaxed,
            );
        }
    }

    /// Hands over every entry that has been published. Each thread's come in order. It never waits for one that is being
    /// written, since its process may have been stopped or killed.
    pub(super) fn drain(&mut self, mut take: impl FnMut(&Entry)) {
        // It is read first, so a thread that has one of these tickets has published all its earlier entries.
        let head = self.shared().head.0.load(Acquire);
        let end = head.clamp(self.next, self.oldest() + LOG_ENTRIES as u64);
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(self.next..end);
        pending.retain(|&ticket| {
            let slot = &self.shared().slots[ticket as usize % LOG_ENTRIES];
            let is_published = slot.published.load(Acquire) == ticket + 1;
            if is_published {
                // SAFETY: no process writes the slot again until the tail has passed it.
                take(&unsafe { slot.entry.get().read_volatile() });
            }
            !is_published
        });
        (self.pending, self.next) = (pending, end);
        self.shared().tail.0.store(self.oldest(), Release);
    }

    fn oldest(&self) -> u64 {
        self.pending.front().copied().unwrap_or(self.next)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // SAFETY: no reference to the mapping outlives `self`.
        let _ = unsafe { munmap(self.shared.as_ptr().cast(), size_of::<Shared>()) };
    }
}
