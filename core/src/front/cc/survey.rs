//! Without a tracer: what the compiler says that it would do now.
//!
//! A list of the files that a compile read cannot show what it looked for and did not find. So each lookup asks the driver which
//! commands it would run, and has the preprocessor show what the source comes to. A hit needs both answers to be the same.

use memchr::memmem;

use super::context::Invocation;
use super::options::{self, matches};
use crate::base::{Cause, Digest, Fields, Reason, show};

/// Text that is in every build of one of the programs that do a compile themselves: gcc's driver, its compilers, clang, the GNU
/// assembler and objcopy. The last is in Apple's stand-ins, which only start the program that the commands name.
const SIGNATURES: [&str; 6] = [
    "cc1_options",
    "internal compiler error",
    "-cc1as",
    "GNU assembler",
    "add-gnu-debuglink",
    "libxcselect",
];

/// How preprocessed text without its spaces shows a file that no list of dependencies has.
const HIDDEN_READS: [&str; 4] = [
    ".incbin",
    ".include\"",
    ".include\\",
    "#pragmagccpch_preprocess",
];

/// What the driver printed for [`Invocation::question_of_commands`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Commands(pub Vec<u8>);

impl Commands {
    /// Each command is on a line that starts with a space.
    fn each(&self) -> impl Iterator<Item = Vec<Vec<u8>>> {
        let lines = self.0.split(|&byte| byte == b'\n');
        // Clang says this before a command that it would run itself.
        lines
            .filter(|line| line.starts_with(b" ") && !line.starts_with(b" ("))
            .map(|line| shlex::bytes::split(line).unwrap_or_else(|| vec![line.into()]))
    }

    fn are_of_clang(&self) -> bool {
        self.each().flatten().any(|word| word.starts_with(b"-cc1"))
    }

    /// The name or path of each program. It fails if one is told to read a file that is in no list, as a specs file may tell it.
    pub fn programs(&self) -> Result<Vec<Vec<u8>>, Reason> {
        let is_unlisted = |word: &Vec<u8>| {
            matches(options::READ_UNLISTED, word) || matches(options::LOAD_PLUGINS, word)
        };
        if let Some(option) = self.each().flatten().find(is_unlisted) {
            return Err(Cause::Unseen.about(show(&option)));
        }
        let programs = Vec::from_iter(self.each().filter_map(|words| words.into_iter().next()));
        match programs.is_empty() {
            true => Err(Cause::Unseen.about("the compiler")),
            false => Ok(programs),
        }
    }
}

/// Whether these are the bytes of a program that does its part of a compile itself. A wrapper may read and start anything.
pub fn is_real_tool(program: &[u8]) -> bool {
    SIGNATURES
        .iter()
        .any(|text| memmem::find(program, text.as_bytes()).is_some())
}

/// Whether a compile of this preprocessed text reads more files. Macros and joined strings may have hidden that in the source.
pub fn reads_more(text: &[u8]) -> bool {
    let mut joined = Vec::with_capacity(text.len());
    for byte in text.iter().filter(|byte| !byte.is_ascii_whitespace()) {
        match (byte, joined.last()) {
            (b'"', Some(b'"')) => drop(joined.pop()),
            _ => joined.push(byte.to_ascii_lowercase()),
        }
    }
    HIDDEN_READS
        .iter()
        .any(|word| memmem::find(&joined, word.as_bytes()).is_some())
}

impl Invocation<'_> {
    /// The arguments with which the driver only prints its commands. With `-save-temps`, those name no temporary file.
    pub fn question_of_commands(&self) -> impl Iterator<Item = &[u8]> {
        let own = ["-###", "-c", "-save-temps", "-o", "autocache.o"].map(str::as_bytes);
        self.compile.preprocessor_arguments().chain(own)
    }

    /// The arguments with which the preprocessor prints the text, the macros, and the file and line that each comes from.
    pub fn question_of_text<'q>(
        &'q self,
        commands: &Commands,
    ) -> impl Iterator<Item = &'q [u8]> + use<'q> {
        let given = self.compile.preprocessor_arguments();
        let kept =
            given.filter(|word| *word != b"-P" && !matches(options::SHAPE_PREPROCESSING, word));
        // Clang's commands show whether it would use a precompiled header.
        let precompiled = (!commands.are_of_clang()).then_some("-fpch-preprocess");
        kept.chain(
            ["-E", "-dD", "-Wno-error"]
                .into_iter()
                .chain(precompiled)
                .map(str::as_bytes),
        )
    }

    /// What a record holds of an answer. It is the same in every checkout, since the review decides whether a path reached the result.
    pub fn digest_of_survey(&self, texts: &[&[u8]]) -> Digest {
        let mut fields = Fields::default();
        for text in texts {
            fields.push(self.anchors().mark(text));
        }
        // There the PATH also decides which libraries a program loads.
        if self.platform.ends_with("windows") {
            fields.push(self.value_of(b"PATH").unwrap_or_default());
        }
        fields.digest("autocache 1 compiler survey")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_embedded_file_is_found_however_the_directive_is_spelled() {
        for text in [
            r#"asm(".inc" "bin \"a\"");"#,
            r#".INCLUDE"a""#,
            r#"asm(".include " "\"a\"");"#,
        ] {
            assert!(reads_more(text.as_bytes()), "{text}");
        }
        assert!(!reads_more(b"options.include = \"a\";"));
    }
}
