//! The program that a compile starts.

use super::arguments::file_name;
use super::options::matches;
use crate::base::{Digest, Path};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// gcc's or clang's own.
    Known,
    /// A script or another program. It may read any variable and add any argument.
    Opaque,
}

impl Driver {
    /// From the path of the program with no link in it, and its first bytes.
    pub fn of(real: &[u8], start: &[u8]) -> Self {
        let name = file_name(real);
        let name = name.strip_suffix(b".exe").unwrap_or(name);
        let mut words: Vec<&[u8]> = name.split(|&byte| byte == b'-').collect();
        words.pop_if(|version| version.first().is_some_and(u8::is_ascii_digit));
        let is_named = words
            .pop()
            .is_some_and(|word| matches(&["gcc", "g++", "cc", "c++", "clang", "clang++"], word));
        let is_program = [
            &b"\x7fELF"[..],
            b"MZ",
            b"\xcf\xfa\xed\xfe",
            b"\xca\xfe\xba\xbe",
        ]
        .iter()
        .any(|magic| start.starts_with(magic));
        // A target prefix such as `arm-none-eabi-` has two words or more. A single word, as in `afl-gcc`, means a wrapper.
        if is_program && is_named && words.len() != 1 {
            Self::Known
        } else {
            Self::Opaque
        }
    }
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
    fn only_the_real_drivers_are_known() {
        for (name, driver) in [
            ("/b/gcc", Driver::Known),
            ("/b/x86_64-linux-gnu-g++-12", Driver::Known),
            ("/b/clang-14", Driver::Known),
            ("arm-none-eabi-gcc", Driver::Known),
            ("/b/ccache", Driver::Opaque),
            ("/b/afl-gcc", Driver::Opaque),
            ("/b/nvcc", Driver::Opaque),
        ] {
            assert_eq!(Driver::of(name.as_bytes(), b"\x7fELF"), driver, "{name}");
            assert_eq!(Driver::of(name.as_bytes(), b"#!/b"), Driver::Opaque);
        }
    }
}
