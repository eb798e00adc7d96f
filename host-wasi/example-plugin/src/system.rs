//! Files through WASI's own interfaces. A plugin built for `wasm32-wasip2` can use `std::fs` instead.

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

pub struct Entry {
    pub name: String,
    pub is_folder: bool,
}

/// Does `work` with the sandbox's one folder, `/`, and a path relative to it.
fn at<T>(
    path: &str,
    work: impl FnOnce(&Descriptor, &str) -> Result<T, ErrorCode>,
) -> Result<T, String> {
    let (top, _) = preopens::get_directories()
        .pop()
        .ok_or("no folder was granted")?;
    work(&top, path.trim_start_matches('/')).map_err(|error| format!("{path}: {}", error.name()))
}

pub fn list(path: &str) -> Result<Vec<Entry>, String> {
    at(path, |top, path| {
        let folder = top.open_at(
            PathFlags::SYMLINK_FOLLOW,
            path,
            OpenFlags::DIRECTORY,
            DescriptorFlags::READ,
        )?;
        let stream = folder.read_directory()?;
        let mut entries = Vec::new();
        while let Some(entry) = stream.read_directory_entry()? {
            let is_folder = entry.type_ == DescriptorType::Directory;
            entries.push(Entry {
                name: entry.name,
                is_folder,
            });
        }
        Ok(entries)
    })
}

pub fn read(path: &str) -> Result<Vec<u8>, String> {
    at(path, |top, path| {
        let file = top.open_at(
            PathFlags::SYMLINK_FOLLOW,
            path,
            OpenFlags::empty(),
            DescriptorFlags::READ,
        )?;
        let mut bytes = Vec::new();
        loop {
            let (more, is_end) = file.read(1 << 16, bytes.len() as u64)?;
            bytes.extend(more);
            if is_end {
                return Ok(bytes);
            }
        }
    })
}

pub fn write(path: &str, bytes: &[u8]) -> Result<(), String> {
    at(path, |top, path| {
        let how = OpenFlags::CREATE | OpenFlags::TRUNCATE;
        let file = top.open_at(PathFlags::SYMLINK_FOLLOW, path, how, DescriptorFlags::WRITE)?;
        let mut done = 0;
        while done < bytes.len() {
            done += file.write(&bytes[done..], done as u64)? as usize;
        }
        Ok(())
    })
}

pub fn make_folder(path: &str) -> Result<(), String> {
    at(path, |top, path| match top.create_directory_at(path) {
        Err(ErrorCode::Exist) => Ok(()),
        made => made,
    })
}

pub fn complain(message: &str) {
    let line = format!("markdown: {message}\n");
    // If stderr is closed, the exit status still reports the failure.
    let _ = std::io::Write::write_all(&mut wasip2::cli::stderr::get_stderr(), line.as_bytes());
}
