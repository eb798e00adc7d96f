//! Calls that the specification refuses. They expect a folder `out` that holds a file `file`.

use wasip1::*;

use crate::system::{TOP, open};

const CLOSED: Fd = 99;

pub fn call(name: &str) -> Result<(), Errno> {
    let folder = open("out", OFLAGS_DIRECTORY, 0, 0)?;
    let file = open("out/file", 0, RIGHTS_FD_READ | RIGHTS_FD_WRITE, 0)?;
    // SAFETY: no call is given a buffer, and each path is borrowed for the call.
    unsafe {
        match name {
            "seek-folder" => fd_seek(folder, 0, WHENCE_SET).map(drop),
            "tell-folder" => fd_tell(folder).map(drop),
            "allocate-folder" => fd_allocate(folder, 0, 1),
            "write-folder" => open("out", OFLAGS_DIRECTORY, RIGHTS_FD_WRITE, 0).map(drop),
            "climb" => path_filestat_get(folder, 0, "../out").map(drop),
            "seek-too-far" => {
                fd_seek(file, i64::MAX, WHENCE_SET)?;
                fd_seek(file, 1, WHENCE_CUR).map(drop)
            }
            "both-times" => fd_filestat_set_times(file, 0, 0, FSTFLAGS_MTIM | FSTFLAGS_MTIM_NOW),
            "both-times-by-path" => {
                path_filestat_set_times(TOP, 0, "out", 0, 0, FSTFLAGS_ATIM | FSTFLAGS_ATIM_NOW)
            }
            "open-flags" => open("out/file", 1 << 4, 0, 0).map(drop),
            "descriptor-flags" => fd_fdstat_set_flags(file, 1 << 5),
            "shut-closed" => sock_shutdown(CLOSED, SDFLAGS_RD),
            "shut-file" => sock_shutdown(file, SDFLAGS_RD),
            _ => core::arch::wasm32::unreachable(),
        }
    }
}
