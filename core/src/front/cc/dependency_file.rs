//! Makefile rules as gcc and clang write them, and the same rule for another checkout.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::base::{FOLDER_MARKER, Location, Path, ROOT_MARKER, envelope};
use crate::front::moved::MovedFolders;

const TEMPLATE: &str = "autocache 1 dependency file";

/// Which compiler wrote a file. gcc and clang break a long rule at different points.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Gcc,
    Clang,
}

/// Words keep their escapes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Rule {
    targets: Vec<ByteBuf>,
    prerequisites: Vec<ByteBuf>,
    /// The lines after the rule: with `-MP`, an empty rule for each header.
    lines: Vec<ByteBuf>,
}

impl Rule {
    fn parse(text: &[u8]) -> Option<Self> {
        let mut words: Vec<ByteBuf> = vec![ByteBuf::new()];
        let mut rest = text;
        let lines = loop {
            rest = match rest {
                [] => return None,
                [b'\n', lines @ ..] => break lines,
                [b'\\', b'\r', b'\n', rest @ ..]
                | [b'\\', b'\n', rest @ ..]
                | [b' ' | b'\r', rest @ ..] => {
                    words.push(ByteBuf::new());
                    rest
                }
                _ => {
                    let (taken, rest) = rest.split_at(if rest.starts_with(b"\\ ") { 2 } else { 1 });
                    words.last_mut()?.extend_from_slice(taken);
                    rest
                }
            };
        };
        words.retain(|word| !word.is_empty());
        let prerequisites =
            words.split_off(words.iter().position(|word| word.ends_with(b":"))? + 1);
        words.last_mut()?.pop();
        let lines = lines
            .split_inclusive(|&byte| byte == b'\n')
            .map(ByteBuf::from)
            .collect();
        Some(Self {
            targets: words,
            prerequisites,
            lines,
        })
    }

    fn map(&self, change: impl Fn(&[u8]) -> Vec<u8>) -> Self {
        let each = |words: &[ByteBuf]| {
            words
                .iter()
                .map(|word| ByteBuf::from(change(word)))
                .collect()
        };
        Self {
            targets: each(&self.targets),
            prerequisites: each(&self.prerequisites),
            lines: each(&self.lines),
        }
    }

    fn write(&self, family: Family) -> Vec<u8> {
        let (mut text, mut column) = (Vec::new(), 0);
        for (index, word) in self.targets.iter().chain(&self.prerequisites).enumerate() {
            let is_target = index < self.targets.len();
            // The word's width, the last column that it may reach, and how a new line starts.
            let (width, limit, indent, start) = match family {
                Family::Gcc => (word.len(), 72, " ", 1),
                Family::Clang if is_target => (word.len(), 73, "  ", 2),
                Family::Clang => (unescape(word).len(), 72, "  ", 3),
            };
            if index > 0 && column + width > limit {
                text.extend_from_slice(&[b" \\\n", indent.as_bytes()].concat());
                column = start;
            } else if index > 0 {
                text.push(b' ');
                column += 1;
            }
            text.extend_from_slice(word);
            column += width;
            if index + 1 == self.targets.len() {
                text.push(b':');
                column += 1;
            }
        }
        text.push(b'\n');
        text.extend(self.lines.iter().flatten());
        text
    }
}

pub(super) fn escape(path: &Path) -> Vec<u8> {
    let escaped = path.as_bytes().iter().flat_map(|&byte| match byte {
        b' ' | b'#' => [Some(b'\\'), Some(byte)],
        b'$' => [Some(b'$'), Some(byte)],
        _ => [None, Some(byte)],
    });
    escaped.flatten().collect()
}

fn unescape(mut word: &[u8]) -> Vec<u8> {
    let mut path = Vec::with_capacity(word.len());
    while let [b'\\', byte @ (b' ' | b'#' | b':' | b'\t'), rest @ ..]
    | [b'$', byte @ b'$', rest @ ..]
    | [byte, rest @ ..] = word
    {
        path.push(*byte);
        word = rest;
    }
    path
}

/// The files that the first rule in `text` depends on.
pub fn prerequisites(text: &[u8]) -> Option<Vec<Vec<u8>>> {
    Some(
        Rule::parse(text)?
            .prerequisites
            .iter()
            .map(|word| unescape(word))
            .collect(),
    )
}

/// A dependency file with markers for the root and the build folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// Where the file goes.
    pub path: Path,
    family: Family,
    rule: Rule,
}

/// Each marker with its escaped path, longest path first. The folder of `location` is the build folder, or else the root.
fn marked_paths(location: &Location) -> Vec<(&'static [u8], Vec<u8>)> {
    let mut all = vec![(ROOT_MARKER, escape(&location.root))];
    all.extend(
        (location.folder != location.root).then(|| (FOLDER_MARKER, escape(&location.folder))),
    );
    all.sort_by_key(|(_, path)| std::cmp::Reverse(path.len()));
    all
}

impl Template {
    /// `None` unless `text` can be made again byte for byte. A `target` is left out, for each call to supply.
    pub fn new(
        path: Path,
        text: &[u8],
        location: &Location,
        family: Family,
        target: Option<&[u8]>,
    ) -> Option<Self> {
        let marked_paths = marked_paths(location);
        let rule = Rule::parse(text)?.map(|word| {
            let marked = marked_paths.iter().find_map(|(marker, path)| {
                let rest = word
                    .strip_prefix(&path[..])
                    .filter(|rest| rest.starts_with(b"/"))?;
                Some([marker, rest].concat())
            });
            marked.unwrap_or_else(|| word.to_vec())
        });
        let targets = if target.is_some() {
            Vec::new()
        } else {
            rule.targets
        };
        let template = Self {
            path,
            family,
            rule: Rule { targets, ..rule },
        };
        (template.render(location, target) == text).then_some(template)
    }

    /// The same with stand-ins for the `moved` folders.
    pub fn hiding(self, moved: &MovedFolders) -> Self {
        let rule = (self.rule).map(|word| moved.hide(word).unwrap_or_else(|| word.into()));
        Self { rule, ..self }
    }

    /// The reverse of [`Self::hiding`].
    pub fn revealing(self, moved: &MovedFolders) -> Self {
        let rule = (self.rule).map(|word| moved.reveal(word).unwrap_or_else(|| word.into()));
        Self { rule, ..self }
    }

    /// Whether a path of `location` remains in the rule at a position where no marker could replace it.
    pub fn holds(&self, location: &Location) -> bool {
        Self::is_needed(&self.rule.write(self.family), location)
    }

    /// Whether a path of `location` appears in a dependency file.
    pub fn is_needed(text: &[u8], location: &Location) -> bool {
        let as_is = [&location.root, &location.folder].map(|path| path.as_bytes().to_vec());
        let mut all = marked_paths(location)
            .into_iter()
            .map(|(_, path)| path)
            .chain(as_is);
        all.any(|path| memchr::memmem::find(text, &path).is_some())
    }

    /// What the compiler would write in `location`.
    pub fn render(&self, location: &Location, target: Option<&[u8]>) -> Vec<u8> {
        let marked_paths = marked_paths(location);
        let mut rule = self.rule.map(|word| {
            let expanded = marked_paths
                .iter()
                .find_map(|(marker, path)| Some([path, word.strip_prefix(*marker)?].concat()));
            expanded.unwrap_or_else(|| word.to_vec())
        });
        if rule.targets.is_empty() {
            rule.targets.extend(target.map(ByteBuf::from));
        }
        rule.write(self.family)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        envelope::seal(TEMPLATE, self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        envelope::open(TEMPLATE, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::super::context::location_at;
    use super::*;

    #[test]
    fn escapes_are_read_and_empty_rules_are_not_prerequisites() {
        let text = b"a.o b.o: a\\ b.c \\\n x$$\\#.h\nx$$\\#.h:\n";
        assert_eq!(prerequisites(text).unwrap(), [&b"a b.c"[..], b"x$#.h"]);
        assert_eq!(prerequisites(b"no rule\n"), None);
    }

    #[test]
    fn another_checkout_gets_its_own_target_paths_and_line_breaks() {
        let text = b"a.o: /r/a.c /r/a.h\n/r/a.h:\n";
        let template = Template::new(
            Path::default(),
            text,
            &location_at("/r", "/r"),
            Family::Gcc,
            Some(b"a.o"),
        )
        .unwrap();
        let long = format!("/{} x", "l".repeat(30));
        let escaped = long.replace(' ', "\\ ");
        let rendered = template.render(&location_at(&long, &long), Some(b"b.o"));
        assert_eq!(
            String::from_utf8(rendered).unwrap(),
            format!("b.o: {escaped}/a.c \\\n {escaped}/a.h\n{escaped}/a.h:\n")
        );
    }

    #[test]
    fn what_cannot_be_rewritten_is_noticed() {
        let location = location_at("/r", "/r");
        let template = |text: &[u8]| {
            Template::new(Path::default(), text, &location, Family::Gcc, Some(b"a.o"))
        };
        assert_eq!(template(b"a.o:  /r/a.c\n"), None);
        assert_eq!(template(b"b.o: /r/a.c\n"), None);
        assert!(template(b"a.o: ../r/a.c\n").unwrap().holds(&location));
    }
}
