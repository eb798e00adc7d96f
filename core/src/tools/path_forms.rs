//! How known tools let a path shape a text, other than by being in it: they wrap it, pad it, sort it or hash it.

use memchr::memmem;

use crate::base::file_name;

/// `config.status` cuts a value into pieces of this many characters. For a macro, its name counts too.
const AUTOCONF_WIDTH: usize = 148;
/// CMake moves a long command into a script or a response file. On Linux that starts at about twice this length.
const SHORT_COMMAND: usize = 30_000;

/// What a piece of text needs if it is to have other paths in it, and still be what the tool would write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    AtMost(usize),
    AtLeast(usize),
    SameLength,
    /// The tool cut it into pieces, perhaps in the middle of a path.
    Never,
}

pub(crate) type Pieces = Vec<(Vec<u8>, Fit)>;

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// The text from the first `"` after `word` to the next.
fn quoted_after<'t>(line: &'t [u8], word: &str) -> Option<&'t [u8]> {
    let rest = &line[memmem::find(line, word.as_bytes())?..];
    rest.split(|&byte| byte == b'"').nth(1)
}

/// The pieces of the output at `path` whose length counts.
pub(crate) fn fits_in_file(path: &[u8], text: &[u8]) -> Pieces {
    match file_name(path) {
        b"config.status" => values_of_autoconf(text),
        b"cmake_install.cmake" => run_paths(text),
        b"build.ninja" | b"link.txt" | b"flags.make" => commands(text),
        _ => Vec::new(),
    }
}

/// CMake fills the paragraphs of a warning, and indents them by two spaces.
pub(crate) fn fits_in_printed(text: &[u8]) -> Pieces {
    let from_warning = lines(text).skip_while(|line| memmem::find(line, b"CMake ").is_none());
    let filled =
        from_warning.filter(|line| matches!(line, [b' ', b' ', next, ..] if *next != b' '));
    Vec::from_iter(filled.map(|line| (line.into(), Fit::SameLength)))
}

/// A value is written as `S["name"]="text"`. A backslash after that carries it on to a line with another quoted text.
fn values_of_autoconf(text: &[u8]) -> Pieces {
    let (mut values, mut lines) = (Vec::new(), lines(text));
    while let Some(line) = lines.next() {
        if !matches!(line, [b'S' | b'D', b'[', b'"', ..]) {
            continue;
        }
        let (mut value, mut fit) = (line.to_vec(), Fit::AtMost(AUTOCONF_WIDTH));
        while value.ends_with(b"\"\\")
            && let Some([b'"', more @ ..]) = lines.next()
        {
            value.splice(value.len() - 2.., more.iter().copied());
            fit = Fit::Never;
        }
        values.push((value, fit));
    }
    values
}

/// The parts of one command have no empty line between them.
fn commands(text: &[u8]) -> Pieces {
    let all = Vec::from_iter(lines(text));
    let fitted = |command: Vec<u8>| match command.len() {
        ..=SHORT_COMMAND => (command, Fit::AtMost(SHORT_COMMAND)),
        _ => (command, Fit::SameLength),
    };
    let paragraphs = all.split(|line| line.is_empty());
    Vec::from_iter(paragraphs.map(|lines| fitted(lines.join(&b'\n'))))
}

/// The absolute paths in an output of CMake's that has them in their sorted order, as it has its inputs and what a glob found.
pub(crate) fn sorted_paths<'t>(path: &[u8], text: &'t [u8]) -> impl Iterator<Item = &'t [u8]> {
    let is_sorted = matches!(
        file_name(path),
        b"build.ninja" | b"Makefile.cmake" | b"DependInfo.cmake"
    );
    let text = if is_sorted { text } else { b"" };
    let words = text.split(|byte| byte.is_ascii_whitespace() || *byte == b'"');
    words.filter(|word| word.starts_with(b"/"))
}

/// CMake pads a program's run path with colons until the one that it gets when it is installed fits in its place.
fn run_paths(text: &[u8]) -> Pieces {
    let [old, new] = ["OLD_RPATH", "NEW_RPATH"]
        .map(|word| lines(text).filter_map(move |it| quoted_after(it, word)));
    let mut pieces = Vec::new();
    for (old, new) in old.zip(new).filter(|(_, new)| !new.is_empty()) {
        let fit = match old.ends_with(b"::") {
            true => Fit::SameLength,
            false => Fit::AtLeast(new.len()),
        };
        pieces.extend([(old.into(), fit), (new.into(), Fit::SameLength)]);
    }
    pieces
}

/// Whether [`hashed_texts`] has a use for the output at `path`.
pub(crate) fn has_hashed_texts(path: &[u8]) -> bool {
    matches!(file_name(path), b"build.make" | b"cmake_install.cmake")
}

/// The texts of which CMake may have written the MD5 hash elsewhere: each place that it installs to, and each rule of a makefile.
/// A wrong guess only leaves a hash unexplained.
pub(crate) fn hashed_texts(text: &[u8]) -> Vec<Vec<u8>> {
    let places = lines(text).filter_map(|line| quoted_after(line, "DESTINATION"));
    let places = places.map(|it| it.strip_prefix(b"${CMAKE_INSTALL_PREFIX}/").unwrap_or(it));
    let top = lines(text).find_map(|line| line.strip_prefix(b"CMAKE_BINARY_DIR = "));
    let all = Vec::from_iter(lines(text));
    let recipes = all.split(|line| !line.starts_with(b"\t"));
    let rules = recipes
        .filter_map(|recipe| hashed_rules(recipe, top?))
        .flatten();
    places.map(Vec::from).chain(rules).collect()
}

/// The folder in which a recipe runs and then its commands, and the same for a rule there that has no commands.
fn hashed_rules<'t>(recipe: &[&'t [u8]], mut folder: &'t [u8]) -> Option<[Vec<u8>; 2]> {
    let mut commands = Vec::new();
    for line in recipe.iter().filter(|line| !line.starts_with(b"\t@")) {
        let mut command = &line[1..];
        if let Some(rest) = command.strip_prefix(b"cd ")
            && let Some(end) = memmem::find(rest, b" && ")
        {
            (folder, command) = (&rest[..end], &rest[end + 4..]);
        }
        commands.extend_from_slice(command);
    }
    (!commands.is_empty()).then(|| [[folder, &commands].concat(), folder.into()])
}
