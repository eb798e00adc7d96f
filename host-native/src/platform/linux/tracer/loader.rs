//! The file that the kernel opens by itself to run a program: a script's interpreter, or the dynamic loader.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// The kernel reads this much of a program to choose how to run it.
const HEAD: usize = 256;
/// The size of a 64-bit program header.
const SEGMENT: usize = 56;

pub(super) enum Loader {
    Named(Vec<u8>),
    /// A static program, or a file that the kernel will refuse and a shell may then read.
    None,
    /// Built for another machine, so that it runs under an emulator if at all.
    Foreign,
}

pub(super) fn loader(program: &File) -> std::io::Result<Loader> {
    let mut head = [0; HEAD];
    let length = program.read_at(&mut head, 0)?;
    if let Some(line) = head[..length].strip_prefix(b"#!") {
        let line = line.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let name = line
            .split(|byte| b" \t\0".contains(byte))
            .find(|word| !word.is_empty());
        return Ok(name.map_or(Loader::None, |name| Loader::Named(name.to_vec())));
    }
    if !head.starts_with(b"\x7fELF") {
        return Ok(Loader::None);
    }
    // The header's class and machine, then where the program headers are and how many.
    if head[4] != 2 || number(&head[18..20]) != u64::from(super::filter::ARCH & 0xffff) {
        return Ok(Loader::Foreign);
    }
    let mut segments = vec![0; SEGMENT * number(&head[56..58]) as usize];
    program.read_exact_at(&mut segments, number(&head[32..40]))?;
    let Some(segment) = segments
        .chunks(SEGMENT)
        .find(|segment| number(&segment[..4]) == u64::from(libc::PT_INTERP))
    else {
        return Ok(Loader::None);
    };
    let mut name = vec![0; number(&segment[32..40]).min(libc::PATH_MAX as u64) as usize];
    program.read_exact_at(&mut name, number(&segment[8..16]))?;
    name.truncate(memchr::memchr(0, &name).unwrap_or(name.len()));
    Ok(Loader::Named(name))
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}
