//! Windows. It has no modes but a read-only bit, and no signals but Ctrl-C.

pub(crate) mod files;
#[cfg(feature = "command")]
pub(crate) mod process;

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

use cap_std::fs::Dir;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};

pub(crate) use self::files::file_system;

/// `None` leaves a dead process's files to be swept by their age.
pub(crate) fn process_namespace() -> Option<u64> {
    None
}

/// What tells this machine from the others, if `folder`, which has no link in it, is on a share.
pub(crate) fn machine_on_network(folder: &std::path::Path) -> Option<Vec<u8>> {
    let name = std::env::var_os("COMPUTERNAME").unwrap_or_default();
    let is_share = files::path_to_bytes(&folder.canonicalize().ok()?).starts_with(b"/UNC/");
    is_share.then(|| name.into_encoded_bytes())
}

/// There are no reflinks here, so this always returns the empty file that `create` makes.
pub(crate) fn clone_or_create(
    _source: &File,
    _folder: &Dir,
    _name: &str,
    create: impl FnOnce() -> io::Result<File>,
) -> io::Result<(File, bool)> {
    Ok((create()?, false))
}

#[allow(unsafe_code)]
pub(super) fn parent_of(pid: u32) -> Option<u32> {
    let mut entry = PROCESSENTRY32W {
        dwSize: size_of::<PROCESSENTRY32W>() as u32,
        ..Default::default()
    };
    // SAFETY: the snapshot is a valid handle that we own, and `entry` states its own size.
    unsafe {
        let snapshot = Some(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0))
            .filter(|handle| *handle != INVALID_HANDLE_VALUE)?;
        let snapshot = OwnedHandle::from_raw_handle(snapshot);
        let mut found = Process32FirstW(snapshot.as_raw_handle(), &mut entry);
        while found != 0 && entry.th32ProcessID != pid {
            found = Process32NextW(snapshot.as_raw_handle(), &mut entry);
        }
        (found != 0).then_some(entry.th32ParentProcessID)
    }
}
