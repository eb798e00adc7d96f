//! Carries out each argument, such as `read a/b`, and prints its result or the error's name.

#![cfg(target_arch = "wasm32")]
#![allow(
    unsafe_code,
    reason = "every call of WASI is unsafe; each gets only live buffers"
)]

mod misuse;
mod system;

use system::{TOP, open, read_all, write_all};
use wasip1::*;

#[unsafe(no_mangle)]
extern "C" fn _start() {
    for order in &system::strings(args_sizes_get, args_get)[1..] {
        let words: Vec<&str> = order.split(' ').collect();
        let line = obey(&words).unwrap_or_else(|errno| Some(format!("{order}: {}", errno.name())));
        if let Some(line) = line {
            // A closed stdout is one of the things tested.
            let _ = write_all(1, format!("{line}\n").as_bytes());
        }
    }
}

fn obey(words: &[&str]) -> Result<Option<String>, Errno> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let number = |word: &str| word.parse::<u64>().unwrap();
    let replace = |path| open(path, OFLAGS_CREAT | OFLAGS_TRUNC, RIGHTS_FD_WRITE, 0);
    let read = |path| read_all(open(path, 0, RIGHTS_FD_READ, 0)?);
    // SAFETY: see the top of the file.
    unsafe {
        match *words {
            ["read", path] => return Ok(Some(text(read(path)?))),
            ["size", path] => {
                return Ok(Some(
                    path_filestat_get(TOP, LOOKUPFLAGS_SYMLINK_FOLLOW, path)?
                        .size
                        .to_string(),
                ));
            }
            ["stat", path] => return Ok(Some(format!("{:?}", path_filestat_get(TOP, 0, path)?))),
            ["time", path] => return Ok(Some(path_filestat_get(TOP, 0, path)?.mtim.to_string())),
            ["misuse", call] => misuse::call(call)?,
            ["ls", path] => return Ok(Some(system::list(path)?.join(" "))),
            ["readlink", path] => {
                let mut target = vec![0; 4096];
                let length = path_readlink(TOP, path, target.as_mut_ptr(), target.len())?;
                target.truncate(length);
                return Ok(Some(text(target)));
            }
            ["stdin"] => return Ok(Some(text(read_all(0)?))),
            ["say", line] => return Ok(Some(line.into())),
            ["env"] => {
                return Ok(Some(
                    system::strings(environ_sizes_get, environ_get).join(" "),
                ));
            }
            ["streams"] => {
                return Ok(Some(format!(
                    "{:?}",
                    [0, 1, 2].map(|fd| fd_fdstat_get(fd).map(|stat| stat.fs_filetype))
                )));
            }
            ["now"] => return Ok(Some(clock_time_get(CLOCKID_REALTIME, 0)?.to_string())),
            ["random"] => {
                let mut bytes = [0; 16];
                random_get(bytes.as_mut_ptr(), bytes.len())?;
                return Ok(Some(format!("{bytes:02x?}")));
            }
            ["warn", line] => write_all(2, format!("{line}\n").as_bytes())?,
            ["write", path, bytes] => write_all(replace(path)?, bytes.as_bytes())?,
            ["copy", from, to] => {
                let bytes = read(from)?;
                write_all(replace(to)?, &bytes)?;
            }
            ["append", path, bytes] => write_all(
                open(path, OFLAGS_CREAT, RIGHTS_FD_WRITE, FDFLAGS_APPEND)?,
                bytes.as_bytes(),
            )?,
            ["create", path] => drop(open(path, OFLAGS_CREAT | OFLAGS_EXCL, RIGHTS_FD_WRITE, 0)?),
            ["patch", path, offset, bytes] => {
                let file = open(path, 0, RIGHTS_FD_WRITE, 0)?;
                fd_seek(file, number(offset) as i64, WHENCE_SET)?;
                write_all(file, bytes.as_bytes())?;
            }
            ["resize", path, size] => {
                fd_filestat_set_size(open(path, 0, RIGHTS_FD_WRITE, 0)?, number(size))?
            }
            ["mkdir", path] => path_create_directory(TOP, path)?,
            ["rmdir", path] => path_remove_directory(TOP, path)?,
            ["rm", path] => path_unlink_file(TOP, path)?,
            ["mv", from, to] => path_rename(TOP, from, TOP, to)?,
            ["ln", target, path] => path_symlink(target, TOP, path)?,
            ["sleep", seconds] => system::sleep(number(seconds))?,
            ["exit", status] => proc_exit(number(status) as u32),
            ["spin"] => loop {
                std::hint::black_box(());
            },
            ["hog"] => loop {
                core::arch::wasm32::memory_grow::<0>(16);
            },
            ["flood"] => loop {
                let _ = write_all(1, &[b'.'; 1000]);
            },
            ["fill", path] => {
                let file = replace(path)?;
                loop {
                    let _ = write_all(file, &[b'.'; 1000]);
                }
            }
            ["litter", folder] => (0u64..)
                .for_each(|index| drop(path_create_directory(TOP, &format!("{folder}/{index}")))),
            _ => core::arch::wasm32::unreachable(),
        }
    }
    Ok(None)
}
