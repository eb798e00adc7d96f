//! What a build's processes know of it. A host passes that on in a variable, which the preloaded library reads too.

use std::collections::BTreeSet;

use crate::base::Path;
use crate::base::pattern::matches;
use crate::front::rules::StepRule;
use crate::tools::{frequent_calls, interpreter_names, step_names};

/// A pattern that stands for more names than this is taken to match any.
const MOST_ALTERNATIVES: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Context {
    /// The nearest process above that may have a line in the log.
    pub parent: u32,
    pub library: Path,
    /// `autocache` itself.
    pub program: Path,
    /// It is empty outside a build.
    pub id: String,
    pub log: Path,
    /// The size at which the log takes no more steps.
    pub log_room: u64,
    /// The shared memory through which programs that are no steps send their lines for the log.
    pub mailbox: Path,
    /// The root of a step that is under it, and has none of its own.
    pub root: Path,
    /// The file of the innermost step that this is inside, if there is one.
    pub step: Path,
    /// The names that the library asks `autocache` about, except as `NAME/FIRST-ARGUMENT` is among them. Then those of the interpreters whose scripts it looks at.
    tools: Vec<u8>,
    interpreters: Vec<u8>,
    /// `autocache --check`: each step runs, and is compared with its stored result.
    pub is_checked: bool,
    /// It is inside a link, or a step of a Rust build. The library then tells the tracer of each question about the current folder, and
    /// `root` is the root of every step, since a build script runs in its package, which may be far from the project.
    pub is_watched: bool,
}

impl Context {
    pub fn new([library, program, log, root]: [Path; 4], rules: &[StepRule]) -> Self {
        let named = rules
            .iter()
            .filter(|rule| rule.cache != Some(false) && rule.package.is_none());
        let named =
            Vec::from_iter(named.filter_map(|rule| rule.program.as_ref()?.rsplit('/').next()));
        let is_named =
            |name: &str| (named.iter()).any(|it| matches(it.as_bytes(), name.as_bytes()));
        let calls = frequent_calls().filter(|(name, _)| !is_named(name));
        let calls = Vec::from_iter(calls.map(|(name, first)| format!("{name}/{first}")));
        let tools = named
            .iter()
            .copied()
            .chain(calls.iter().map(String::as_str));
        Self {
            log,
            root,
            tools: simple_patterns(tools.chain(step_names().map(|name| -> &str { name }))),
            interpreters: simple_patterns(interpreter_names()),
            ..Self::of_no_build([library, program])
        }
    }

    /// It has no log, and finds no steps.
    pub fn of_no_build([library, program]: [Path; 2]) -> Self {
        Self {
            library,
            program,
            ..Self::default()
        }
    }

    /// Otherwise it only has the library loaded, and an `autocache` under it works as it would anywhere else.
    pub fn affects_steps(&self) -> bool {
        !self.id.is_empty() || self.is_watched
    }

    /// For the programs that the process `parent` starts as a step, whose file is `step`.
    pub fn inside(&self, parent: u32, step: Path) -> Self {
        Self {
            parent,
            step,
            ..self.clone()
        }
    }

    /// The same, for programs that are only watched, and have no steps under them.
    pub fn without_steps(self) -> Self {
        Self {
            tools: Vec::new(),
            interpreters: Vec::new(),
            ..self
        }
    }

    /// The reverse of [`Self::field`].
    pub fn from_fields<'a>(field: impl Fn(&str) -> Option<&'a [u8]>) -> Option<Self> {
        let text = |name| str::from_utf8(field(name)?).ok();
        let path = |name| field(name).map(Path::new);
        Some(Self {
            parent: text("parent")?.parse().ok()?,
            library: path("library")?,
            program: path("program")?,
            id: text("id")?.into(),
            log: path("log")?,
            log_room: text("log_room")?.parse().ok()?,
            mailbox: path("mailbox")?,
            root: path("root")?,
            step: path("step")?,
            tools: field("tools")?.into(),
            interpreters: field("interpreters")?.into(),
            is_checked: !field("checked")?.is_empty(),
            is_watched: !field("watched")?.is_empty(),
        })
    }

    /// The text of the field that has this name.
    pub fn field(&self, name: &str) -> Option<Vec<u8>> {
        Some(match name {
            "parent" => self.parent.to_string().into(),
            "library" => self.library.as_bytes().into(),
            "program" => self.program.as_bytes().into(),
            "id" => self.id.as_bytes().into(),
            "log" => self.log.as_bytes().into(),
            "log_room" => self.log_room.to_string().into(),
            "mailbox" => self.mailbox.as_bytes().into(),
            "root" => self.root.as_bytes().into(),
            "step" => self.step.as_bytes().into(),
            "tools" => self.tools.clone(),
            "interpreters" => self.interpreters.clone(),
            "checked" => (if self.is_checked { "yes" } else { "" }).into(),
            "watched" => (if self.is_watched { "yes" } else { "" }).into(),
            _ => return None,
        })
    }
}

/// Patterns that have only `*` and `?`, with spaces between them. They match at least the names that `patterns` do.
fn simple_patterns<'a>(patterns: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut all = BTreeSet::new();
    for pattern in patterns {
        let (mut pending, mut turns) = (vec![pattern.replace('?', "*")], 0..MOST_ALTERNATIVES);
        while let Some(mut pattern) = pending.pop() {
            // The last opening brace starts a group that has no other in it.
            let group = |open, close| {
                pattern
                    .rfind(open)
                    .and_then(|at| Some(at..at + pattern[at..].find(close)?))
            };
            if pattern.contains('\\') || !pattern.is_ascii() {
                all.insert("*".into());
            } else if let Some(class) = group('[', ']') {
                pattern.replace_range(class.start..=class.end, "?");
                pending.push(pattern);
            } else if let Some(braces) = group('{', '}') {
                let (before, after) = (&pattern[..braces.start], &pattern[braces.end + 1..]);
                let choices = pattern[braces.start + 1..braces.end].split(',');
                match turns.next() {
                    Some(_) => {
                        pending.extend(choices.map(|choice| [before, choice, after].concat()))
                    }
                    None => pending.push("*".into()),
                }
            } else {
                all.insert(pattern);
            }
        }
    }
    Vec::from_iter(all).join(" ").into_bytes()
}
