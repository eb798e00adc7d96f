//! What a C library would do.

use std::ffi::CStr;

use wasip1::*;

pub const TOP: Fd = 3;

pub fn strings(
    sizes: unsafe fn() -> Result<(Size, Size), Errno>,
    get: unsafe fn(*mut *mut u8, *mut u8) -> Result<(), Errno>,
) -> Vec<String> {
    // SAFETY: the buffers have the sizes that were asked for, and are filled with C strings.
    unsafe {
        let (count, size) = sizes().unwrap();
        let (mut list, mut text) = (vec![std::ptr::null_mut(); count], vec![0; size]);
        get(list.as_mut_ptr(), text.as_mut_ptr()).unwrap();
        let string = |start: &*mut u8| CStr::from_ptr(start.cast()).to_string_lossy().into_owned();
        list.iter().map(string).collect()
    }
}

pub fn open(path: &str, how: Oflags, rights: Rights, flags: Fdflags) -> Result<Fd, Errno> {
    // SAFETY: the path is borrowed for the call.
    unsafe { path_open(TOP, LOOKUPFLAGS_SYMLINK_FOLLOW, path, how, rights, 0, flags) }
}

pub fn read_all(file: Fd) -> Result<Vec<u8>, Errno> {
    let (mut bytes, mut buffer) = (Vec::new(), vec![0; 50_000]);
    loop {
        let into = Iovec {
            buf: buffer.as_mut_ptr(),
            buf_len: buffer.len(),
        };
        // SAFETY: the buffer outlives the call.
        match unsafe { fd_read(file, &[into]) }? {
            0 => return Ok(bytes),
            count => bytes.extend(&buffer[..count]),
        }
    }
}

pub fn write_all(file: Fd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        let from = Ciovec {
            buf: bytes.as_ptr(),
            buf_len: bytes.len(),
        };
        // SAFETY: the buffer outlives the call.
        bytes = &bytes[unsafe { fd_write(file, &[from]) }?..];
    }
    Ok(())
}

/// Names as `ls -F` shows them, but in the order given. The small buffer cuts entries short.
pub fn list(path: &str) -> Result<Vec<String>, Errno> {
    let folder = open(path, OFLAGS_DIRECTORY, RIGHTS_FD_READ, 0)?;
    let (mut names, mut cookie, mut buffer) = (Vec::new(), 0, [0; 300]);
    loop {
        // SAFETY: the buffer outlives the call.
        let filled = unsafe { fd_readdir(folder, buffer.as_mut_ptr(), buffer.len(), cookie) }?;
        let mut rest = &buffer[..filled];
        while let Some((head, tail)) = rest.split_first_chunk::<24>()
            && let Some((name, tail)) = tail.split_at_checked(head[16].into())
        {
            let mark = match head[20] {
                3 => "/",
                4 => "",
                7 => "@",
                _ => "?",
            };
            if name != b"." && name != b".." {
                names.push(format!("{}{mark}", String::from_utf8_lossy(name)));
            }
            cookie = u64::from_le_bytes(head[..8].try_into().unwrap());
            rest = tail;
        }
        if filled < buffer.len() {
            return Ok(names);
        }
    }
}

pub fn sleep(seconds: u64) -> Result<(), Errno> {
    let clock = SubscriptionClock {
        id: CLOCKID_MONOTONIC,
        timeout: seconds * 1_000_000_000,
        precision: 0,
        flags: 0,
    };
    let subscription = Subscription {
        userdata: 0,
        u: SubscriptionU {
            tag: EVENTTYPE_CLOCK.raw(),
            u: SubscriptionUU { clock },
        },
    };
    let mut event = std::mem::MaybeUninit::uninit();
    // SAFETY: there is room for the one event.
    unsafe { poll_oneoff(&subscription, event.as_mut_ptr(), 1) }.map(drop)
}
