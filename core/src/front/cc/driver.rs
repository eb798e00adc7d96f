//! The program that a compile starts.

use super::options::{matches, not_understood};
use crate::base::{Digest, Path, Reason, file_name, show};
use crate::tools::{Kind, kind_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// gcc's or clang's own.
    Known,
    /// A script or another program. It may read any variable and add any argument.
    Opaque,
}

/// Text that is in every build of each driver: two of gcc's specs, and a variable and a mode of clang's.
const SIGNATURES: [[&str; 2]; 2] = [
    ["cc1_options", "invoke_as"],
    ["CCC_OVERRIDE_OPTIONS", "-cc1as"],
];
/// How a spec reads a variable.
pub(super) const SPEC_GETENV: &str = "%:getenv(";

impl Driver {
    /// Whether the program at this path, which has no link in it, is named as the real drivers are.
    pub fn is_named(real: &[u8]) -> bool {
        // A target prefix such as `arm-none-eabi-` has two words or more. A single word, as in `afl-gcc`, means a wrapper.
        kind_of(real) == Some(Kind::Driver) && words_of(real).len() != 2
    }

    /// Whether a link to `autocache` with this name stands for a compiler, as `gcc` and `x86_64-linux-gnu-g++-12` do.
    pub fn is_link_name(name: &[u8]) -> bool {
        let word = show(words_of(name).pop().unwrap_or_default());
        let word = word.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        ["cc", "c++", "g++", "clang"]
            .iter()
            .any(|end| word.ends_with(end))
    }

    /// From all the bytes of a program that is named like a driver.
    pub fn of(program: &[u8]) -> Self {
        let magics = [
            &b"\x7fELF"[..],
            b"MZ",
            b"\xcf\xfa\xed\xfe",
            b"\xca\xfe\xba\xbe",
        ];
        let has = |text: &str| memchr::memmem::find(program, text.as_bytes()).is_some();
        // Some cross compilers are built with specs that read variables of their own.
        if magics.iter().any(|magic| program.starts_with(magic))
            && SIGNATURES
                .iter()
                .any(|texts| texts.iter().all(|text| has(text)))
            && !has(SPEC_GETENV)
        {
            Self::Known
        } else {
            Self::Opaque
        }
    }

    /// Refuses a name under which clang reads Microsoft's arguments and response files.
    pub fn check_name(called: &[u8]) -> Result<(), Reason> {
        match words_of(called).pop() {
            Some(b"cl") => Err(not_understood(called, "takes Microsoft's arguments")),
            _ => Ok(()),
        }
    }
}

/// The words of a program's name, without a version or the threads that Debian's MinGW adds.
pub(super) fn words_of(path: &[u8]) -> Vec<&[u8]> {
    let name = file_name(path);
    let name = name.strip_suffix(b".exe").unwrap_or(name);
    let mut words: Vec<&[u8]> = name.split(|&byte| byte == b'-').collect();
    words.pop_if(|threads| matches(&["posix", "win32"], threads));
    words.pop_if(|version| version.first().is_some_and(u8::is_ascii_digit));
    words
}

#[derive(Debug, Clone)]
pub struct Compiler {
    /// The name that it was called by.
    pub name: Vec<u8>,
    /// Where that name led. Its other programs and its headers are found from there.
    pub path: Path,
    pub digest: Digest,
    pub driver: Driver,
    /// Where PATH leads for each of the compile's `helper_programs` that it has.
    pub helpers: Vec<Path>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_may_have_any_drivers_name() {
        for name in [
            "cc",
            "gcc12",
            "clang++-14.0",
            "x86_64-w64-mingw32-g++-posix",
            "gcc.exe",
        ] {
            assert!(Driver::is_link_name(name.as_bytes()), "{name}");
        }
        for name in ["autocache", "autocache-0.2", "gcc-ar"] {
            assert!(!Driver::is_link_name(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn only_the_real_drivers_are_known() {
        for name in [
            "/b/gcc",
            "/b/x86_64-linux-gnu-g++-12",
            "/b/clang-14",
            "arm-none-eabi-gcc",
        ] {
            assert!(Driver::is_named(name.as_bytes()), "{name}");
        }
        for name in ["/b/ccache", "/b/afl-gcc", "/b/nvcc"] {
            assert!(!Driver::is_named(name.as_bytes()), "{name}");
        }
        for (program, driver) in [
            ("\x7fELF cc1_options invoke_as", Driver::Known),
            (
                "\x7fELF cc1_options invoke_as %:getenv(SDK /include)",
                Driver::Opaque,
            ),
            ("\x7fELF CCC_OVERRIDE_OPTIONS", Driver::Opaque),
            ("#!/bin/sh cc1_options invoke_as", Driver::Opaque),
        ] {
            assert_eq!(Driver::of(program.as_bytes()), driver, "{program}");
        }
    }
}
