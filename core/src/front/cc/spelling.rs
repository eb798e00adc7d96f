//! What one word of a command line means, and whether it keeps a compile from being cached.

use super::arguments::{Language, Product};
use super::options::{self, matches, not_understood};
use crate::base::Reason;

/// The usual name of the option with a value that `argument` spells, and where the value starts if it is joined.
pub(super) fn option_with_value(argument: &[u8]) -> Option<(&[u8], Option<usize>)> {
    for (long, short) in options::LONG_WITH_VALUE {
        match argument.strip_prefix(long.as_bytes()) {
            Some([]) => return Some((short.as_bytes(), None)),
            Some([b'=', ..]) => return Some((short.as_bytes(), Some(long.len() + 1))),
            _ => {}
        }
    }
    if matches(options::TAKE_A_VALUE, argument) {
        return Some((argument, None));
    }
    if matches(
        &["-serialize-diagnostics", "--serialize-diagnostics"],
        argument,
    ) {
        return Some((b"-serialize-diagnostics", None));
    }
    let mut names = options::TAKE_A_PATH.iter().chain(&["-MJ"]);
    let name = names.find(|name| argument.starts_with(name.as_bytes()))?;
    let is_joined = argument.len() > name.len() || name.ends_with('=');
    // Clang has other options that start with `-o`.
    (!matches(&["-object-file-name=*", "-objcmt-*"], argument))
        .then_some((name.as_bytes(), is_joined.then_some(name.len())))
}

pub(super) fn product_of(flag: &[u8]) -> Option<Product> {
    Some(match flag {
        b"-c" | b"--compile" => Product::Object,
        b"-S" | b"--assemble" => Product::Assembly,
        b"--analyze" => Product::Report,
        b"-emit-ast" => Product::SyntaxTree,
        b"-fsyntax-only" => Product::Diagnostics,
        b"--precompile" => Product::Module,
        b"-E" | b"--preprocess" | b"-M" | b"-MM" => Product::Text,
        _ => return None,
    })
}

pub(super) fn screen(option: &[u8]) -> Result<(), Reason> {
    let why = if matches(options::DO_NOT_COMPILE, option) {
        "makes no object file, and only compiles are cached"
    } else if matches(options::REPORT_ON_THE_RUN, option) {
        "prints timings or other facts that differ on every run"
    } else if matches(options::VARY_BETWEEN_RUNS, option) {
        "puts the time or a file's inode in the result"
    } else if matches(options::UNCLEAR, option) {
        "uses files in a way that autocache cannot follow"
    } else if option.starts_with(b"--") && !matches(options::PLAIN_LONG, option) {
        "is not an option that autocache understands"
    } else {
        return Ok(());
    };
    Err(not_understood(option, why))
}

/// gcc's module mapper may also be a program, a socket, a descriptor or a host.
pub(super) fn screen_mapper(subject: &[u8], mapper: &[u8]) -> Result<(), Reason> {
    if matches(&["|*", "=*", "<*"], mapper) || mapper.contains(&b':') {
        return Err(not_understood(
            subject,
            "names a module mapper that is not a file",
        ));
    }
    Ok(())
}

/// Clang takes a Windows target that names no other environment for Microsoft's.
pub(super) fn is_for_msvc(triple: &[u8]) -> bool {
    let last = triple
        .rsplit(|&byte| byte == b'-')
        .next()
        .unwrap_or_default();
    matches(&["msvc*", "windows", "win32"], last)
}

pub(super) fn language_named(name: &[u8]) -> Option<Language> {
    Some(match name {
        b"c" | b"c++" | b"objective-c" | b"objective-c++" | b"c++-module" => Language::Source,
        b"c-header" | b"c++-header" | b"objective-c-header" | b"objective-c++-header" => {
            Language::Header
        }
        b"assembler-with-cpp" => Language::Assembly,
        b"assembler" | b"cpp-output" | b"c++-cpp-output" | b"pcm" => Language::Preprocessed,
        _ => return None,
    })
}

pub(super) fn language_of_suffix(suffix: &[u8]) -> Option<Language> {
    Some(match suffix {
        b".c" | b".cc" | b".cp" | b".cpp" | b".cxx" | b".c++" | b".C" | b".CPP" | b".m"
        | b".mm" | b".M" | b".CC" | b".CXX" | b".cppm" | b".ccm" | b".cxxm" | b".c++m" => {
            Language::Source
        }
        b".h" | b".hh" | b".hpp" | b".hxx" | b".H" | b".hp" | b".h++" | b".HPP" | b".tcc" => {
            Language::Header
        }
        b".S" | b".sx" => Language::Assembly,
        b".s" | b".i" | b".ii" | b".mi" | b".mii" | b".pcm" => Language::Preprocessed,
        _ => return None,
    })
}
