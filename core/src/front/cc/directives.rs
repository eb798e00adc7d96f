//! Tells a header that only defines macros, such as `config.h`, from one that holds code.

/// The directives that put nothing into an object.
const SILENT: [&str; 8] = [
    "define",
    "undef",
    "if",
    "el",
    "endif",
    "include",
    "error",
    "pragmaonce",
];

/// Whether `text` is only comments and directives that put nothing into an object. In doubt it is not.
pub(super) fn is_only_directives(text: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(text) else {
        return false;
    };
    let text = text.replace("\r\n", "\n").replace("\\\n", "");
    // Trigraphs, raw strings, and line ends that compilers read in different ways.
    let unclear = ["??", "R\"", "\r", "\\ ", "\\\t"];
    if unclear.iter().any(|sign| text.contains(sign)) {
        return false;
    }
    without_comments(&text).is_some_and(|text| {
        text.lines().all(|line| {
            let line: String = line.split_whitespace().collect();
            let is_silent = |rest: &str| SILENT.iter().any(|name| rest.starts_with(name));
            line.is_empty() || line.strip_prefix('#').is_some_and(is_silent)
        })
    })
}

/// Literals go too. `None` if a comment or a literal does not end.
fn without_comments(mut rest: &str) -> Option<String> {
    let mut kept = String::new();
    while let Some(first) = rest.chars().next() {
        rest = if let Some(comment) = rest.strip_prefix("/*") {
            comment.split_once("*/")?.1
        } else if rest.starts_with("//") {
            let end = rest.find('\n').unwrap_or(rest.len());
            // C90 has no such comments, so there a `/*` in one would count.
            (!rest[..end].contains("/*")).then_some(&rest[end..])?
        } else if matches!(first, '"' | '\'') {
            kept.push(first);
            let (literal, after) = rest[1..].split_once(first)?;
            (!literal.contains('\n') && !literal.ends_with('\\')).then_some(after)?
        } else {
            kept.push(first);
            &rest[first.len_utf8()..]
        };
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_found_wherever_it_hides() {
        for (text, expected) in [
            (
                "/* a\n b */\n#pragma once\n# define A \\\n \"/*\" // b\n",
                true,
            ),
            ("#define A \"/*\"\nint a;\n/* */", false),
            ("/* */ int a;", false),
            ("#line 1\n", false),
            ("\"text\"", false),
        ] {
            assert_eq!(is_only_directives(text.as_bytes()), expected, "{text}");
        }
    }
}
