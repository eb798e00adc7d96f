//! The flags that the `remap_paths` setting adds to a compiler's command line.

use super::arguments::Language;
use super::build_top::BuildFolder;
use super::options::matches;
use super::parser::stem;
use super::prefix_maps::{Map, Use};
use super::spelling::language_of_suffix;
use crate::base::{Location, Path};
use crate::front::moved::MovedFolders;

/// What a folder with a made-up name becomes.
const MOVED: &str = "/external";

/// Modes of clang that have other options.
const OTHER_SYNTAX: &[&str] = &["-cc1*", "--driver-mode=cl"];

/// The first argument that is named like a source, for a command line that is not one plain compile.
pub fn likely_source(arguments: &[Vec<u8>]) -> Option<&[u8]> {
    let mut texts = arguments.iter().map(Vec::as_slice);
    let needs_preprocessor = |text: &[u8]| {
        language_of_suffix(&text[stem(text).len()..])
            .is_some_and(|language| language != Language::Preprocessed)
    };
    texts.find(|text| !text.starts_with(b"-") && needs_preprocessor(text))
}

/// Where among `arguments` the flags go: before the user's own maps, and after the words of a launcher.
pub fn remap_position(arguments: &[Vec<u8>]) -> usize {
    let is_option = |text: &Vec<u8>| matches!(text[..], [b'-' | b'@', ..]);
    let first = arguments.iter().position(is_option);
    first.unwrap_or(arguments.len())
}

/// The flags that hide `location`, wherever the maps among `arguments` leave it showing.
///
/// Response files are expanded in `arguments`.
pub fn remap_flags(
    location: &Location,
    build: Option<&BuildFolder>,
    moved: &MovedFolders,
    arguments: &[Vec<u8>],
) -> Vec<Vec<u8>> {
    if arguments.iter().any(|text| matches(OTHER_SYNTAX, text)) {
        return Vec::new();
    }
    let own: Vec<Map> = arguments.iter().filter_map(|text| Map::of(text)).collect();
    // In gcc a file map overrides a macro map, whichever comes last.
    let has_macro_map = own.iter().any(|map| map.only == Some(Use::Macro));
    // Clang warns of a macro map that it has no use for.
    let preprocesses =
        likely_source(arguments).is_some() || arguments.iter().any(|text| text.starts_with(b"-x"));
    let mut flags = Vec::new();
    let of_moved = moved
        .folders()
        .iter()
        .map(|it| (it.clone(), Path::new(MOVED)));
    for (old, new) in renames(location, build, arguments)
        .into_iter()
        .chain(of_moved)
    {
        let shows = |used| !own.iter().any(|map| map.rewrites(old.as_bytes(), used));
        let (in_debug, in_macros) = (shows(Use::Debug), shows(Use::Macro));
        let is_one_flag = in_debug && in_macros && !has_macro_map;
        for (option, is_wanted) in [
            ("-ffile-prefix-map", is_one_flag),
            ("-fdebug-prefix-map", !is_one_flag && in_debug),
            (
                "-fmacro-prefix-map",
                !is_one_flag && in_macros && preprocesses,
            ),
        ] {
            let pieces = [option.as_bytes(), old.as_bytes(), new.as_bytes()];
            flags.extend(is_wanted.then(|| pieces.join(&b'=')));
        }
    }
    flags
}

/// Each path to hide, and its new name. A path comes after those that it starts with, so that its map wins.
fn renames(
    location: &Location,
    build: Option<&BuildFolder>,
    arguments: &[Vec<u8>],
) -> Vec<(Path, Path)> {
    let mut hidden = vec![location.root.clone()];
    hidden.extend(build.map(|build| build.top.clone()));
    // Compilers record the current folder as `PWD` spells it.
    hidden.extend_from_slice(&location.root_aliases);
    if let Some(build) = build {
        let down = Path::new(location.folder.strip(&build.top).unwrap_or_default());
        hidden.extend(location.folder_aliases.iter().filter_map(|alias| {
            let climb = |above: Path, name| (above.name() == name).then(|| above.parent())?;
            down.parts().rev().try_fold(alias.clone(), climb)
        }));
    }
    let mut renames: Vec<(Path, Path)> = Vec::new();
    let mut add = |old: Path, new: Path| {
        // Compilers disagree on where an old path with `=` in it ends.
        let can_map = old.as_bytes() != b"/" && !old.as_bytes().contains(&b'=');
        if can_map && renames.iter().all(|(other, _)| *other != old) {
            let longer = |(other, _): &(Path, Path)| other.as_bytes().starts_with(old.as_bytes());
            let position = renames.iter().position(longer).unwrap_or(renames.len());
            renames.insert(position, (old, new));
        }
    };
    hidden.into_iter().for_each(|old| add(old, Path::new(".")));
    // The map of `build` would turn `builder.c` beside it into `.er.c`.
    if let Some(BuildFolder { top }) = build {
        for text in arguments.iter().filter(|text| Map::of(text).is_none()) {
            let Some(start) = memchr::memmem::find(text, top.as_bytes()) else {
                continue;
            };
            let rest = &text[start + top.as_bytes().len()..];
            let tail = rest.split(|&byte| byte == b'/').next().unwrap_or_default();
            let neighbour = Path::new([top.as_bytes(), tail].concat());
            if let Some(name) = neighbour.strip(&location.root)
                && !text.starts_with(b"-D")
            {
                add(neighbour.clone(), Path::new(".").join(name));
            }
        }
    }
    renames
}
