//! The Rust interface: each declaration that `cargo doc` shows.
//!
//! Rustdoc's JSON needs a nightly compiler, so this reads its HTML.

use std::collections::BTreeSet;
use std::fs;

use xtask::cargo;
use xtask::process::Run;

use super::assert_snapshot;
use crate::harness::World;

/// The traits that a compiler adds by itself, and that callers rely on.
const AUTO_TRAITS: [&str; 2] = [" Send for ", " Sync for "];

#[test]
fn the_crates() {
    let world = World::new();
    let docs = world.path("doc");
    // `cargo doc` would check every dependency again, wasmtime among them. `cargo test --doc` gives
    // rustdoc the ones that are built, and without `--test` rustdoc writes pages.
    let script = r#"for word; do shift; [ "$word" = --test ] || set -- "$@" "$word"; done
        exec rustdoc "$@" -Dwarnings --out-dir "$PAGES""#;
    world.top().write_script("rustdoc", script);
    cargo::command(&["test", "--workspace", "--doc"])
        .env("RUSTDOC", world.path("rustdoc"))
        .env("PAGES", &docs)
        .read()
        .unwrap();
    // The examples and the guests have no doctests, but their comments must give no warning either.
    cargo::command(&["doc", "--no-deps", "--lib", "--examples"])
        .args(
            ["-lib", "-component", "-example-*", "-test-*"].map(|end| format!("-pautocache{end}")),
        )
        .env("RUSTDOCFLAGS", "-Dwarnings")
        .read()
        .unwrap();
    for name in ["autocache", "autocache_core", "autocache_wasi"] {
        let read = |page: &str| fs::read_to_string(docs.join(name).join(page)).unwrap();
        let index = read("all.html");
        let lists = between(&index, r#"<ul class="all-items">"#, "</ul>");
        let pages = lists.flat_map(|list| between(list, r#"href=""#, r#"""#));
        let items: String = pages.map(|page| item(&read(page)) + "\n").collect();
        assert_snapshot(name, &format!("crate {name}\n\n{items}"));
    }
}

/// An item's declaration, then its own methods, then the traits that it implements, each sorted.
fn item(page: &str) -> String {
    let declaration = between(page, r#"<pre class="rust item-decl">"#, "</pre>").next();
    let headers = |part: &str, level: &str| -> BTreeSet<String> {
        let (start, end) = (
            format!(r#"<{level} class="code-header">"#),
            format!("</{level}>"),
        );
        between(part, &start, &end).map(one_line).collect()
    };
    let mut lines = vec![text(declaration.expect("a declaration"))];
    let own = section(page, "implementations");
    lines.extend(headers(own, "h3"));
    lines.extend(
        headers(own, "h4")
            .iter()
            .map(|method| format!("    {method}")),
    );
    for name in ["trait-implementations", "implementors"] {
        lines.extend(headers(section(page, name), "h3"));
    }
    let automatic = headers(section(page, "synthetic-implementations"), "h3").into_iter();
    lines.extend(automatic.filter(|line| AUTO_TRAITS.iter().any(|name| line.contains(name))));
    // The compiler's own, which no stable code can name.
    lines.retain(|line| !line.contains("StructuralPartialEq"));
    lines.join("\n") + "\n"
}

/// From the heading with this id to the next of the page's own. A heading in a doc comment has no such class.
fn section<'a>(page: &'a str, id: &str) -> &'a str {
    let start = format!(r#"<h2 id="{id}" class="section-header">"#);
    let rest = page.split_once(&start).map_or("", |(_, rest)| rest);
    rest.split(r#"section-header">"#).next().unwrap()
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    let parts = text.split(start).skip(1);
    parts.filter_map(move |part| Some(part.split_once(end)?.0))
}

fn text(html: &str) -> String {
    let html = html
        .replace("</div>", "\n")
        .replace(r#"<div class="where">"#, "\n");
    // A long declaration has a button to fold it.
    let buttons: Vec<_> = between(&html, "<summary", "</summary>").collect();
    let html = buttons
        .iter()
        .fold(html.clone(), |html, button| html.replace(button, ">"));
    let text: String = format!(">{html}")
        .split('<')
        .filter_map(|part| Some(part.split_once('>')?.1))
        .collect();
    [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&quot;", "\""),
        ("&amp;", "&"),
        (" ⓘ", ""),
    ]
    .iter()
    .fold(text, |text, (entity, sign)| text.replace(entity, sign))
    .trim_end()
    .into()
}

fn one_line(html: &str) -> String {
    let words = text(html).split_whitespace().collect::<Vec<_>>().join(" ");
    words
        .replace("( ", "(")
        .replace(", )", ")")
        .trim_end_matches(',')
        .into()
}
