//! Reads a gcc or clang command line, one argument at a time.

use std::ops::Range;

use super::arguments::{Argument, Compile, Language, Product, mapped_prefix};
use super::options::{self, matches, not_understood};
use super::spelling::{
    is_for_msvc, language_named, language_of_suffix, option_with_value, product_of, screen,
    screen_mapper,
};
use crate::base::Reason;
use crate::base::file_name;

/// What a command line of gcc or clang asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// One source file becomes files, which is what `cc` caches.
    One,
    /// It has several sources, or a stream or a device in place of a file. It can be traced as a link is.
    Irregular,
    /// A link, or something that cannot be cached.
    Other,
}

impl Form {
    pub fn of(arguments: &[Vec<u8>]) -> Self {
        match Parser::read(arguments) {
            (Ok(_), None) => Self::One,
            // Only the review of one compile knows how these depend on files' times.
            (Ok(compile), Some(_)) => match compile
                .find(options::MODULES)
                .or(compile.find(&["-include-pch*"]))
            {
                None => Self::Irregular,
                Some(_) => Self::Other,
            },
            (Err(_), _) => Self::Other,
        }
    }
}

impl Compile {
    /// Reads the arguments that follow the compiler's name.
    pub fn parse(arguments: &[Vec<u8>]) -> Result<Self, Reason> {
        let (compile, irregularity) = Parser::read(arguments);
        irregularity.map_or(compile, Err)
    }
}

#[derive(Default)]
struct Parser<'a> {
    compile: Compile,
    source: Option<&'a [u8]>,
    object: Option<&'a [u8]>,
    /// The `-x` in force.
    language: Option<&'a [u8]>,
    product: Option<Product>,
    wants_dependencies: bool,
    named_dependency_file: Option<&'a [u8]>,
    /// From `-Wp,-MD,FILE`.
    passed_dependency_file: Option<&'a [u8]>,
    /// The first thing that makes it more than one plain compile.
    irregularity: Option<Reason>,
}

impl<'a> Parser<'a> {
    fn read(arguments: &'a [Vec<u8>]) -> (Result<Compile, Reason>, Option<Reason>) {
        let (mut parser, mut rest) = (Self::default(), arguments.iter().map(Vec::as_slice));
        while let Some(argument) = rest.next() {
            if let Err(reason) = parser.take(argument, &mut rest) {
                return (Err(reason), parser.irregularity);
            }
        }
        (parser.finish(), parser.irregularity)
    }

    fn note_irregular(&mut self, argument: &[u8], why: &str) {
        let why = format!(
            "{why}, which is cached only with `autocache` in front of the compiler or of the build"
        );
        (self.irregularity).get_or_insert_with(|| not_understood(argument, &why));
    }

    fn take(
        &mut self,
        argument: &'a [u8],
        rest: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), Reason> {
        let refuse = |why| not_understood(argument, why);
        let mut value = || rest.next().ok_or_else(|| refuse("lacks its value"));
        if argument == b"-" {
            self.note_irregular(argument, "reads the source from standard input");
            self.source = Some(argument);
            return Ok(());
        }
        if !argument.starts_with(b"-") {
            return self.take_source(argument);
        }
        let Some((option, joined)) = option_with_value(argument) else {
            return self.take_flag(argument);
        };
        let is_side_file_option = self.note_side_files(argument);
        let names_output = is_side_file_option
            || matches(
                &["-o", "-MF", "-MT", "-MQ", "-serialize-diagnostics"],
                option,
            );
        let (holder, start) = match joined {
            Some(start) => (argument, start),
            None => {
                self.push(argument, None, names_output);
                (value()?, 0)
            }
        };
        let is_path = options::TAKE_A_PATH
            .iter()
            .any(|name| name.as_bytes() == option)
            || option == b"-serialize-diagnostics";
        self.push(holder, is_path.then_some(start..holder.len()), names_output);
        let value = &holder[start..];
        match option {
            b"-o" if self.object.replace(value).is_some() => return Err(refuse("is given twice")),
            b"-MF" if self.named_dependency_file.replace(value).is_some() => {
                return Err(refuse("is given twice"));
            }
            b"-MT" | b"-MQ" => self
                .compile
                .targets
                .push((value.to_vec(), option == b"-MQ")),
            b"-MJ" | b"-serialize-diagnostics" => self.compile.side_outputs.push(value.to_vec()),
            b"-x" => self.language = Some(value),
            b"-Xpreprocessor" => self.pass_to_preprocessor(value)?,
            b"-Xassembler" => self.pass_to_assembler(value)?,
            b"--analyzer-output" if value.ends_with(b"html") => {
                return Err(refuse("writes a folder of reports"));
            }
            _ if matches(&["-Xclang", "-Xanalyzer", "-Xarch_*"], option) => {
                self.pass_to_clang(value)?
            }
            _ if matches(options::SEARCH, option) => self.compile.search_path.push(value.to_vec()),
            _ => {}
        }
        Ok(())
    }

    /// Returns whether `option` asks for side files.
    fn note_side_files(&mut self, option: &[u8]) -> bool {
        let asks = matches(options::WRITE_SIDE_FILES, option);
        if asks {
            self.compile
                .side_file_option
                .get_or_insert_with(|| option.to_vec());
        }
        asks
    }

    fn pass_to_preprocessor(&self, option: &[u8]) -> Result<(), Reason> {
        match matches(options::PLAIN_FOR_PREPROCESSOR, option) {
            true => Ok(()),
            false => Err(not_understood(
                option,
                "is passed to the preprocessor directly",
            )),
        }
    }

    fn pass_to_assembler(&mut self, option: &[u8]) -> Result<(), Reason> {
        let name = option
            .split(|&byte| byte == b'=')
            .next()
            .unwrap_or_default();
        let listing = name
            .strip_prefix(b"-a")
            .or(name.strip_prefix(b"--a"))
            .filter(|letters| letters.iter().all(|letter| b"cdghilmns".contains(letter)));
        if listing.is_some_and(|letters| letters.contains(&b'g')) {
            return Err(not_understood(option, "puts the time in the listing"));
        }
        if matches(options::UNCLEAR_FOR_ASSEMBLER, option) {
            return Err(not_understood(
                option,
                "is passed to the assembler directly",
            ));
        }
        if listing.is_some() || matches(&["--MD", "-MD"], name) {
            self.compile
                .side_file_option
                .get_or_insert_with(|| option.to_vec());
        }
        Ok(())
    }

    fn pass_to_clang(&mut self, option: &[u8]) -> Result<(), Reason> {
        if matches(options::UNCLEAR_FOR_CLANG, option) {
            return Err(not_understood(
                option,
                "is passed to clang's front end directly",
            ));
        }
        self.note_side_files(option);
        screen(option)
    }

    fn take_flag(&mut self, flag: &'a [u8]) -> Result<(), Reason> {
        screen(flag)?;
        if matches(&["-M", "-MM"], flag) {
            self.note_irregular(flag, "only lists the headers");
        }
        let product = product_of(flag);
        self.product = self.product.max(product);
        let wants_dependencies = matches(
            &[
                "-MD",
                "-MMD",
                "--write-dependencies",
                "--write-user-dependencies",
            ],
            flag,
        );
        self.wants_dependencies |= wants_dependencies;
        // A header unit has to be preprocessed as one.
        let asks_for_files = self.note_side_files(flag) && !flag.starts_with(b"-fmodule-header");
        let mut names_output = asks_for_files
            || product.is_some()
            || wants_dependencies
            || matches(&["-MP", "-fdeps-*"], flag);
        let mut path = None;
        if let Some(language) = flag.strip_prefix(b"-x") {
            self.language = Some(language);
        } else if let Some(file) = flag.strip_prefix(b"-fmodule-output=") {
            self.compile.side_outputs.push(file.to_vec());
        } else if let Some(mapper) = flag.strip_prefix(b"-fmodule-mapper=") {
            screen_mapper(flag, mapper)?;
        } else if let Some(option) = flag.strip_prefix(b"-Xclang=") {
            self.pass_to_clang(option)?;
        } else if let Some(passed) = flag.strip_prefix(b"-Wa,") {
            for option in passed.split(|&b| b == b',') {
                self.pass_to_assembler(option)?;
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
                    .try_for_each(|p| self.pass_to_preprocessor(p))?,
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
            self.note_irregular(source, "is a second input");
        }
        let language = match self.language {
            None | Some(b"none") => language_of_suffix(&source[stem(source).len()..]),
            Some(name) => language_named(name),
        };
        self.compile.language = language.ok_or_else(|| {
            refuse("is not C, C++ or assembly; links are not cached by `cc`, so run the build as `autocache make`")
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

    fn finish(&mut self) -> Result<Compile, Reason> {
        let mut compile = std::mem::take(&mut self.compile);
        let Some(source) = self.source else {
            let first = compile.texts().next().unwrap_or_default();
            return Err(not_understood(first, "comes with no source file"));
        };
        let is_header = compile.language == Language::Header;
        if self.product.is_none() && !is_header {
            return Err(not_understood(
                source,
                "is compiled and linked in one call; links are not cached by `cc`, so run the build as `autocache make`",
            ));
        }
        let name = stem(file_name(source));
        compile.product = self.product.unwrap_or_default();
        let suffix: &[u8] = match (compile.product, compile.find(&["-emit-llvm"])) {
            (Product::Object, Some(_)) => b".bc",
            (Product::Assembly, Some(_)) => b".ll",
            (Product::Assembly, None) => b".s",
            (Product::Report, _) => b".plist",
            (Product::SyntaxTree, _) => b".ast",
            (Product::Module, _) => b".pcm",
            _ => b".o",
        };
        compile.object = match self.object {
            Some(object) => object.to_vec(),
            None if compile.product == Product::Text => {
                let option = compile.find(&["-E", "--preprocess"]).unwrap_or_default();
                self.note_irregular(option, "writes to standard output");
                b"-".into()
            }
            None if is_header && compile.product <= Product::Assembly => [source, b".gch"].concat(),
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
        if let Some(target) = compile.triple().filter(|triple| is_for_msvc(triple))
            && compile.product == Product::Object
            && compile
                .find(&["-mno-incremental-linker-compatible"])
                .is_none()
        {
            return Err(not_understood(
                target,
                "puts the time in the object; -mno-incremental-linker-compatible leaves it out",
            ));
        }
        let streams = ["", "-", "/dev/null", "/dev/std*", "/dev/fd/*", "/proc/*"];
        let is_stream = |path: &&[u8]| matches(&streams, path);
        if let Some(path) = compile.outputs().chain([source]).find(is_stream) {
            self.note_irregular(path, "is a stream or a device");
        }
        compile.source = source.to_vec();
        Ok(compile)
    }
}

/// The path without the suffix of its last part.
pub(super) fn stem(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    let suffix = memchr::memrchr(b'.', name).map_or(0, |dot| name.len() - dot);
    &path[..path.len() - suffix]
}
