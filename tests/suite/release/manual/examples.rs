//! Finds the commands that a page shows.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// The languages of blocks that hold no commands. An unknown one is an error, so that none is passed over by mistake.
const NOT_COMMANDS: &[&str] = &[
    "c",
    "cmake",
    "dockerfile",
    "json",
    "make",
    "nginx",
    "rust",
    "text",
    "toml",
    "ts",
    "wit",
    "yaml",
];

#[derive(Debug, PartialEq)]
pub struct Example {
    pub command: String,
    /// What it prints, if its block shows any output.
    pub shown: Option<String>,
}

pub fn find(markdown: &str) -> Vec<Example> {
    let (mut examples, mut block) = (Vec::new(), String::new());
    let mut kind = CodeBlockKind::Indented;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(started)) => (kind, block) = (started, String::new()),
            Event::Text(text) => block += &text,
            Event::End(TagEnd::CodeBlock) => examples.extend(match language(&kind, &block) {
                "sh" => script(&block),
                "console" => session(&block),
                other => {
                    let known = NOT_COMMANDS.contains(&other);
                    assert!(known, "is a block of {other:?} to be run?\n{block}");
                    Vec::new()
                }
            }),
            _ => {}
        }
    }
    examples
}

/// An indented block is commands if it starts with one, and is not a synopsis.
fn language<'a>(kind: &'a CodeBlockKind, block: &str) -> &'a str {
    match (kind, block.split(' ').next()) {
        (CodeBlockKind::Fenced(info), _) => info.split(',').next().unwrap(),
        (_, Some("$")) => "console",
        (_, Some("autocache" | "cargo" | "make" | "npm")) if !block.contains('[') => "sh",
        _ => "text",
    }
}

/// Lines, with those that a backslash joins as one.
fn lines(block: &str) -> Vec<String> {
    block
        .replace("\\\n", "")
        .lines()
        .map(String::from)
        .collect()
}

fn script(block: &str) -> Vec<Example> {
    let commands = lines(block).into_iter();
    let commands = commands.filter(|line| !line.is_empty() && !line.starts_with('#'));
    commands
        .map(|command| Example {
            command,
            shown: None,
        })
        .collect()
}

fn session(block: &str) -> Vec<Example> {
    let lines = lines(block);
    let shows_output = lines.iter().any(|line| !line.starts_with("$ "));
    let mut examples: Vec<Example> = Vec::new();
    for line in lines {
        if let Some(command) = line.strip_prefix("$ ") {
            examples.push(Example {
                command: command.into(),
                shown: shows_output.then(String::new),
            });
        } else {
            let last = examples
                .last_mut()
                .expect("a console block starts with `$ `");
            *last.shown.get_or_insert_default() += &format!("{line}\n");
        }
    }
    examples
}

/// Whether `printed` is what is `shown`, in which `…` stands for anything.
pub fn matches(shown: &str, printed: &str) -> bool {
    fn fits(shown: &str, printed: &str) -> bool {
        let Some((start, rest)) = shown.split_once('…') else {
            return shown == printed;
        };
        printed.strip_prefix(start).is_some_and(|printed| {
            (0..=printed.len()).any(|cut| printed.get(cut..).is_some_and(|end| fits(rest, end)))
        })
    }
    fits(shown.trim_end(), printed.trim_end())
}

#[test]
fn commands_are_found_in_every_kind_of_block() {
    let page = "1. A list\n\n   ```sh\n   a \\\n   b\n   ```\n\nText\n\n    autocache c\n\nText\n\n    \
        autocache [D]\n\n```console\n$ e\n$ f\ng\n```\n```toml\nh = 1\n```";
    let found: Vec<_> = find(page)
        .into_iter()
        .map(|one| (one.command, one.shown))
        .collect();
    let expected = [
        ("a b", None),
        ("autocache c", None),
        ("e", Some("")),
        ("f", Some("g\n")),
    ];
    assert_eq!(
        found,
        expected.map(|(command, shown)| (command.into(), shown.map(String::from)))
    );
}

#[test]
#[should_panic = "to be run?"]
fn a_block_of_an_unknown_language_is_not_passed_over() {
    find("```bash\nautocache stats\n```");
}

#[test]
fn only_an_ellipsis_matches_other_text() {
    assert!(matches("took … ms\n…\nend\n", "took 12 ms\na\nb\nend\n"));
    assert!(!matches("took … ms\n", "took 12 s\n"));
    assert!(!matches("hit\n", "hit\nand more\n"));
    assert!(!matches("", "a warning\n"));
}
