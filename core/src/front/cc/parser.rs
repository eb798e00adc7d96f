//! Reads a gcc or clang command line, one argument at a time.

use std::ops::Range;

use super::arguments::{Argument, Compile, Language, file_name, mapped_prefix};
use super::not_understood;
use super::options::{self, matches};
use crate::base::Reason;

impl Compile {
    /// Reads the arguments that follow the compiler's name.
    pub fn parse(arguments: &[Vec<u8>]) -> Result<Self, Reason> {
        let mut parser = Parser::default();
        let mut rest = arguments.iter().map(Vec::as_slice);
        while let Some(argument) = rest.next() {
            parser.take(argument, &mut rest)?;
        }
        parser.finish()
    }
}

#[derive(Default)]
struct Parser<'a> {
    compile: Compile,
    source: Option<&'a [u8]>,
    object: Option<&'a [u8]>,
    /// The `-x` in force.
    language: Option<&'a [u8]>,
    wants_object: bool,
    wants_assembly: bool,
    wants_dependencies: bool,
    named_dependency_file: Option<&'a [u8]>,
    /// From `-Wp,-MD,FILE`.
    passed_dependency_file: Option<&'a [u8]>,
    diagnostics_file: Option<&'a [u8]>,
}

impl<'a> Parser<'a> {
    fn take(
        &mut self,
        argument: &'a [u8],
        rest: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), Reason> {
        let refuse = |why| not_understood(argument, why);
        let mut value = || rest.next().ok_or_else(|| refuse("lacks its value"));
        if argument == b"-" {
            return Err(refuse("reads the source from standard input"));
        }
        if !argument.starts_with(b"-") {
            return self.take_source(argument);
        }
        if argument == b"--serialize-diagnostics" {
            let file = value()?;
            self.diagnostics_file = Some(file);
            self.push(argument, None, true);
            self.push(file, Some(0..file.len()), true);
            return Ok(());
        }
        screen(argument)?;
        if matches(options::TAKE_A_VALUE, argument) {
            let value = value()?;
            match argument {
                b"-x" => self.language = Some(value),
                b"-Xpreprocessor" => screen_passed(Tool::Preprocessor, value)?,
                b"-Xassembler" => screen_passed(Tool::Assembler, value)?,
                b"-Xclang" => screen_passed(Tool::Clang, value)?,
                _ => {}
            }
            self.push(argument, None, false);
            self.push(value, None, false);
        } else if let Some(&option) =
            (options::TAKE_A_PATH.iter()).find(|option| argument.starts_with(option.as_bytes()))
        {
            let names_output = matches!(option, "-o" | "-MF" | "-MT" | "-MQ");
            let (holder, start) = if argument.len() == option.len() && !option.ends_with('=') {
                self.push(argument, None, names_output);
                (value()?, 0)
            } else {
                (argument, option.len())
            };
            self.push(holder, Some(start..holder.len()), names_output);
            let path = &holder[start..];
            let named_before = match option {
                "-o" => self.object.replace(path),
                "-MF" => self.named_dependency_file.replace(path),
                _ => None,
            };
            if named_before.is_some() {
                return Err(refuse("is given twice"));
            }
            if matches!(option, "-MT" | "-MQ") {
                self.compile.targets.push((path.to_vec(), option == "-MQ"));
            }
            if options::SEARCH.contains(&option) {
                self.compile.search_path.push(path.to_vec());
            }
        } else {
            self.take_flag(argument)?;
        }
        Ok(())
    }

    fn take_flag(&mut self, flag: &'a [u8]) -> Result<(), Reason> {
        let mut names_output = true;
        let mut path = None;
        match flag {
            b"-c" => self.wants_object = true,
            b"-S" => self.wants_assembly = true,
            b"-MD" | b"-MMD" => self.wants_dependencies = true,
            b"-MP" => {}
            _ => names_output = false,
        }
        if let Some(language) = flag.strip_prefix(b"-x") {
            self.language = Some(language);
        } else if let Some(passed) = flag.strip_prefix(b"-Wa,") {
            for option in passed.split(|&b| b == b',') {
                screen_passed(Tool::Assembler, option)?;
            }
        } else if let Some(passed) = flag.strip_prefix(b"-Wp,") {
            match passed.split(|&b| b == b',').collect::<Vec<_>>()[..] {
                [b"-MD" | b"-MMD", file] if self.passed_dependency_file.is_none() => {
                    self.passed_dependency_file = Some(file);
                    path = Some(flag.len() - file.len()..flag.len());
                    names_output = true;
                }
                ref parts => parts
                    .iter()
                    .try_for_each(|p| screen_passed(Tool::Preprocessor, p))?,
            }
        } else {
            path = mapped_prefix(flag);
        }
        self.push(flag, path, names_output);
        Ok(())
    }

    fn take_source(&mut self, source: &'a [u8]) -> Result<(), Reason> {
        let refuse = |why| not_understood(source, why);
        if self.source.replace(source).is_some() {
            return Err(refuse(
                "is a second input: only a compile of one source file is cached",
            ));
        }
        let language = match self.language {
            None | Some(b"none") => language_of_suffix(&source[stem(source).len()..]),
            Some(name) => language_named(name),
        };
        self.compile.language = language.ok_or_else(|| {
            refuse("is not C, C++ or assembly: only a compile is cached, not a link")
        })?;
        self.push(source, Some(0..source.len()), false);
        Ok(())
    }

    fn push(&mut self, text: &[u8], path: Option<Range<usize>>, names_output: bool) {
        let text = text.to_vec();
        self.compile.arguments.push(Argument {
            text,
            path,
            names_output,
        });
    }

    fn finish(self) -> Result<Compile, Reason> {
        let mut compile = self.compile;
        let Some(source) = self.source else {
            let first = compile.texts().next().unwrap_or_default();
            return Err(not_understood(first, "comes with no source file"));
        };
        let is_header = compile.language == Language::Header;
        if !(self.wants_object || self.wants_assembly || is_header) {
            return Err(not_understood(
                source,
                "is linked, as there is no -c or -S: only a compile is cached",
            ));
        }
        let name = stem(file_name(source));
        let suffix: &[u8] = match (self.wants_assembly, compile.find(&["-emit-llvm"])) {
            (false, None) => b".o",
            (true, None) => b".s",
            (false, Some(_)) => b".bc",
            (true, Some(_)) => b".ll",
        };
        compile.object = match self.object {
            Some(object) => object.to_vec(),
            None if is_header => [source, b".gch"].concat(),
            None => [name, suffix].concat(),
        };
        let beside = |suffix: &[u8]| [self.object.map_or(name, stem), suffix].concat();
        compile.dependency_file = match (self.passed_dependency_file, self.named_dependency_file) {
            (Some(file), named) if named.is_some() || self.wants_dependencies => {
                return Err(not_understood(file, "is one of two dependency files"));
            }
            (Some(file), _) => Some(file.to_vec()),
            _ if !self.wants_dependencies => None,
            (None, named) => Some(named.map_or_else(|| beside(b".d"), <[u8]>::to_vec)),
        };
        for (flags, suffix) in [
            (&["-gsplit-dwarf*"][..], ".dwo"),
            (&["--coverage", "-coverage", "-ftest-coverage"], ".gcno"),
            (&["-fstack-usage"], ".su"),
        ] {
            if compile.find(flags).is_some() {
                compile.side_outputs.push(beside(suffix.as_bytes()));
            }
        }
        compile
            .side_outputs
            .extend(self.diagnostics_file.map(<[u8]>::to_vec));
        let streams = ["", "-", "/dev/null", "/dev/std*", "/dev/fd/*", "/proc/*"];
        let is_stream = |path: &&[u8]| matches(&streams, path);
        if let Some(path) = compile.outputs().chain([source]).find(is_stream) {
            return Err(not_understood(path, "is a stream or a device, not a file"));
        }
        compile.source = source.to_vec();
        Ok(compile)
    }
}

fn screen(option: &[u8]) -> Result<(), Reason> {
    let why = if matches(options::DO_NOT_COMPILE, option) {
        "asks for no object: only a compile is cached"
    } else if matches(options::REPORT_ON_THE_RUN, option) {
        "reports on the run itself"
    } else if matches(options::WRITE_ELSEWHERE, option) {
        "uses files that the arguments do not name"
    } else if option.starts_with(b"--") && !matches(options::PLAIN_LONG, option) {
        "is not an option that autocache understands"
    } else {
        return Ok(());
    };
    Err(not_understood(option, why))
}

/// The tool to which the driver passes an option on.
#[derive(Clone, Copy)]
enum Tool {
    Preprocessor,
    Assembler,
    Clang,
}

fn screen_passed(tool: Tool, option: &[u8]) -> Result<(), Reason> {
    let is_in = |patterns| matches(patterns, option);
    let why = match tool {
        Tool::Preprocessor if !is_in(options::PLAIN_FOR_PREPROCESSOR) => {
            "is passed to the preprocessor directly"
        }
        Tool::Assembler if is_in(options::UNCLEAR_FOR_ASSEMBLER) => {
            "makes the assembler use other files"
        }
        Tool::Clang if is_in(options::UNCLEAR_FOR_CLANG) => {
            "is passed to clang's front end directly"
        }
        Tool::Clang => return screen(option),
        _ => return Ok(()),
    };
    Err(not_understood(option, why))
}

fn language_named(name: &[u8]) -> Option<Language> {
    Some(match name {
        b"c" | b"c++" | b"objective-c" | b"objective-c++" => Language::Source,
        b"c-header" | b"c++-header" | b"objective-c-header" | b"objective-c++-header" => {
            Language::Header
        }
        b"assembler-with-cpp" => Language::Assembly,
        b"assembler" | b"cpp-output" | b"c++-cpp-output" => Language::Preprocessed,
        _ => return None,
    })
}

fn language_of_suffix(suffix: &[u8]) -> Option<Language> {
    Some(match suffix {
        b".c" | b".cc" | b".cp" | b".cpp" | b".cxx" | b".c++" | b".C" | b".CPP" | b".m"
        | b".mm" | b".M" => Language::Source,
        b".h" | b".hh" | b".hpp" | b".hxx" | b".H" => Language::Header,
        b".S" => Language::Assembly,
        b".s" | b".i" | b".ii" => Language::Preprocessed,
        _ => return None,
    })
}

/// The path without the suffix of its last part.
fn stem(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    let suffix = memchr::memrchr(b'.', name).map_or(0, |dot| name.len() - dot);
    &path[..path.len() - suffix]
}
