//! The part of `compile_commands.json` that a linter's run on some sources uses.

use serde_json::Value;

use super::row::Trait;
use super::table::row_named;
use crate::base::{Location, Path, file_name};

pub(crate) const COMPILE_COMMANDS: &[u8] = b"compile_commands.json";

/// The absolute paths that may be the sources of the command `words`. There are none unless it uses only their entries.
pub(crate) fn linted_sources(words: &[Vec<u8>], location: &Location) -> Vec<Path> {
    let row = row_named(file_name(&words[0]));
    let own = words[1..].iter().take_while(|word| *word != b"--");
    let is_unclear = |word: &Vec<u8>| word.starts_with(b"@");
    if !row.is_some_and(|row| row.has(Trait::UsesOwnCompileCommands))
        || words.iter().any(is_unclear)
    {
        return Vec::new();
    }
    let operands = own
        .zip(words)
        .filter(|(word, before)| !word.starts_with(b"-") && !matches!(&before[..], b"-p" | b"--p"));
    Vec::from_iter(operands.map(|(word, _)| location.absolute(&location.locate(word))))
}

/// The entries for files that are named like one of `sources`, since a link may lead to the same file by another path.
///
/// `None` unless each source has an entry. Without one, the linter borrows the command of the file that is most like it.
pub(crate) fn entries_for(text: &[u8], sources: &[Path]) -> Option<Vec<u8>> {
    let mut entries: Vec<Value> = serde_json::from_slice(text).ok()?;
    let file_of = |entry: &Value| {
        let [folder, file] = ["directory", "file"].map(|key| entry[key].as_str().map(Path::new));
        match file? {
            file if file.is_absolute() => Some(file),
            file => Some(folder?.join(file)),
        }
    };
    // One entry that the linter cannot read makes it refuse them all.
    let is_sound = |entry: &Value| {
        entry.as_object().is_some_and(|fields| {
            fields.iter().all(|(key, value)| match &key[..] {
                "arguments" => value.is_array(),
                key => {
                    value.is_string() && ["directory", "file", "command", "output"].contains(&key)
                }
            })
        }) && entry["directory"].is_string()
            && (entry["command"].is_string() || entry["arguments"].is_array())
    };
    let files: Vec<Path> = entries.iter().map(file_of).collect::<Option<_>>()?;
    let has_entry = |source: &Path| files.iter().any(|file| file.tidy() == *source);
    (entries.iter().all(is_sound) && sources.iter().all(has_entry)).then_some(())?;
    let mut files = files.iter();
    entries.retain(|_| {
        (files.next()).is_some_and(|file| sources.iter().any(|it| it.name() == file.name()))
    });
    serde_json::to_vec(&entries).ok()
}
