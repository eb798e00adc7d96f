//! Descriptors beyond the standard three that a step is handed, as by `3<file` or `<(command)`.

use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use autocache_core::base::Cause;
use autocache_core::tools::MakeFlags;
use autocache_core::trace::Recording;
use serde::{Deserialize, Serialize};

use super::tracee::{Tracee, inheritable_descriptors};

/// Keeps the filter within the kernel's limit of 4,096 instructions.
const MOST: usize = 64;

/// Each with its device and inode. Most steps never use theirs, so only a use keeps a step from being stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Inherited {
    handed: Vec<(RawFd, (u64, u64))>,
    /// The files that a shell has set aside, each with the size that it had then.
    set_aside: BTreeMap<PathBuf, u64>,
}

fn identity(path: &str) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl Inherited {
    pub(super) fn find(recording: &mut Recording, make_flags: MakeFlags) -> io::Result<Self> {
        let us = Tracee(std::process::id());
        let handed = inheritable_descriptors()?
            .into_iter()
            .filter(|&number| number > 2);
        let mut found: Vec<_> = handed
            .filter_map(|number| Some((number, identity(&us.descriptor_link(number))?)))
            .collect();
        // A cargo under make or cargo passes the job server on under new numbers, and leaves the old ones open.
        let job_server = job_server(make_flags)
            .into_iter()
            .map(|number| us.descriptor_link(number));
        let harmless = Vec::from_iter(
            job_server
                .chain(["/dev/null".into()])
                .filter_map(|path| identity(&path)),
        );
        found.retain(|(_, file)| !harmless.contains(file));
        if found.len() > MOST {
            recording.refuse(
                Cause::Untraceable.about(format_args!("inherited more than {MOST} open files")),
            );
            found.clear();
        }
        // Opening `/dev/stdin` again reads a file without moving the offset that shows it was read.
        let stdin = fs::metadata(us.descriptor_link(0))
            .ok()
            .filter(fs::Metadata::is_file);
        for (device, inode) in found
            .iter()
            .map(|&(_, file)| file)
            .chain(stdin.map(|file| (file.dev(), file.ino())))
        {
            recording.inherit(device, inode);
        }
        Ok(Self {
            handed: found,
            set_aside: BTreeMap::new(),
        })
    }

    pub(super) fn descriptors(&self) -> Vec<RawFd> {
        self.handed.iter().map(|&(number, _)| number).collect()
    }

    /// Whether a descriptor is still the one that the step was handed, and not another with its number.
    pub(super) fn holds(&self, tracee: Tracee, number: RawFd) -> bool {
        let handed = self.handed.iter().find(|(handed, _)| *handed == number);
        handed.is_some_and(|&(_, file)| identity(&tracee.descriptor_link(number)) == Some(file))
    }

    /// Lets a shell keep a copy of a descriptor, which the filter does not watch, if it can give no data. That is so of the lock of
    /// `flock` and of the log of `time -o`. Whether the step wrote through the copy shows in the file's size.
    pub(super) fn set_aside(&mut self, tracee: Tracee, number: RawFd) -> bool {
        let link = tracee.descriptor_link(number);
        let appends = || {
            let flags = tracee.field(&format!("fdinfo/{number}"), "flags");
            let flags = flags.and_then(|flags| i32::from_str_radix(&flags, 8).ok());
            flags.is_some_and(|flags| {
                flags & (libc::O_ACCMODE | libc::O_APPEND) == libc::O_WRONLY | libc::O_APPEND
            })
        };
        match (fs::metadata(&link), fs::read_link(&link)) {
            (Ok(file), Ok(path))
                if self.holds(tracee, number)
                    && file.is_file()
                    && (file.len() == 0 || appends()) =>
            {
                self.set_aside.entry(path).or_insert(file.len());
                true
            }
            _ => false,
        }
    }

    /// The files that were set aside, and that the step may have written to.
    pub(super) fn written(&self) -> impl Iterator<Item = &PathBuf> {
        let is_same =
            |path: &PathBuf, size: u64| path.metadata().is_ok_and(|now| now.len() == size);
        (self.set_aside.iter())
            .filter_map(move |(path, &size)| (!is_same(path, size)).then_some(path))
    }
}

/// make's pipe of job tokens, which says nothing about a result.
fn job_server(flags: MakeFlags) -> Vec<RawFd> {
    let is_pipe = |number: &RawFd| {
        fs::read_link(format!("/proc/self/fd/{number}")).is_ok_and(|target| !target.is_absolute())
    };
    flags.job_server_descriptors().filter(is_pipe).collect()
}
