//! The file that the kernel opens by itself to run a program: a script's interpreter, or the dynamic loader.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use object::elf::{ELFMAG, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian, ReadCache};

/// The kernel reads this much of a program to choose how to run it.
const HEAD: usize = 256;

#[derive(Clone)]
pub(super) enum Loader {
    Named(Vec<u8>),
    /// A static program, or a file that the kernel will refuse and a shell may then read.
    None,
    /// Built for another machine, so that it runs under an emulator if at all.
    Foreign,
}

pub(super) fn loader(program: &File) -> io::Result<Loader> {
    let mut head = [0; HEAD];
    let length = program.read_at(&mut head, 0)?;
    if let Some(line) = head[..length].strip_prefix(b"#!") {
        let line = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let name = line
            .split(|byte| b" \t\0".contains(byte))
            .find(|word| !word.is_empty());
        return Ok(name.map_or(Loader::None, |name| Loader::Named(name.to_vec())));
    }
    if !head.starts_with(&ELFMAG) {
        return Ok(Loader::None);
    }
    let is_ours = |header: &&FileHeader64<_>| {
        u32::from(header.e_machine(LittleEndian)) == super::filter::ARCH & 0xffff
    };
    let file = &ReadCache::new(program);
    let Some(header) = FileHeader64::parse(file).ok().filter(is_ours) else {
        return Ok(Loader::Foreign);
    };
    let segments = header
        .program_headers(LittleEndian, file)
        .map_err(io::Error::other)?;
    let name =
        (segments.iter()).find_map(|segment| segment.interpreter(LittleEndian, file).ok()?);
    Ok(name.map_or(Loader::None, |name| Loader::Named(name.into())))
}
