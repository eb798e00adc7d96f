//! The man page, made from the help. The arguments of `plugin` belong to another program, and
//! the help is the one place where all of clap's definitions meet.

use super::{DOCUMENTS, VERSION};
use crate::help::Page;

/// In clap's long layout, an entry's description is on lines of its own, indented by this.
const DESCRIPTION_INDENT: &str = "          ";

/// The page whose tables describe the variables.
const SETTINGS: &str = include_str!("../../../docs/reference/settings.md");

/// `pages` are those of [`crate::help::pages`].
pub fn page(pages: &[Page]) -> String {
    let about = pages[0].text.lines().next().unwrap_or_default();
    let mut lines = vec![
        format!(r#".TH AUTOCACHE 1 "" "AutoCache {VERSION}""#),
        ".SH NAME".into(),
        format!(r"autocache \- {}", escape(about)),
        ".SH SYNOPSIS".into(),
    ];
    lines.extend(pages[0].text.lines().skip(1).filter_map(markup));
    for page in &pages[1..] {
        lines.push(format!(".SH {}", page.command.to_uppercase()));
        lines.extend(page.text.lines().filter_map(markup));
    }
    lines.push(".SH ENVIRONMENT".into());
    lines.extend(SETTINGS.lines().filter_map(variable));
    lines.push(".SH SEE ALSO".into());
    lines.push(format!(
        "Settings files and exit statuses are in the manual, in {DOCUMENTS}."
    ));
    lines.join("\n") + "\n"
}

/// The entry for a row of a table, if the row is about a variable. Its last cell is the meaning.
fn variable(row: &str) -> Option<String> {
    let cells = Vec::from_iter(row.strip_prefix('|')?.split_terminator('|').map(str::trim));
    let name = cells
        .iter()
        .take(2)
        .find(|cell| cell.starts_with("`AUTO_CACHE_"))?;
    let mut meaning = cells.last()?.replace('[', "");
    while let Some((before, link)) = meaning.split_once("](") {
        meaning = [before, link.split_once(')')?.1].concat();
    }
    Some(format!(
        ".TP\n\\fB{}\\fR\n{}",
        escape(name.trim_matches('`')),
        escape(&meaning)
    ))
}

/// One line of help, in roff.
fn markup(line: &str) -> Option<String> {
    let text = escape(line.trim());
    Some(if line.trim().is_empty() {
        return None;
    } else if let Some(usage) = line.strip_prefix("Usage: ") {
        format!(".PP\n\\fB{}\\fR", escape(usage))
    } else if line.starts_with(DESCRIPTION_INDENT) {
        format!(".br\n{text}")
    } else if line.starts_with(' ') {
        match text.split_once("  ") {
            Some((entry, about)) => format!(".TP\n\\fB{entry}\\fR\n\\&{}", about.trim()),
            None => format!(".TP\n\\fB{text}\\fR"),
        }
    } else if let Some(heading) = line.strip_suffix(':') {
        format!(".SS {heading}")
    } else {
        format!(".PP\n{text}")
    })
}

/// The `\&` keeps a dot or a quote at the start from being read as a request.
fn escape(text: &str) -> String {
    let text = text.replace('\\', r"\e").replace('-', r"\-");
    format!(r"\&{}", text.replace('`', r"\(ga"))
}
