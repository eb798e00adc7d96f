//! Renders each `.md` file under one folder to an `.html` file under another.
//!
//! ```text
//! autocache plugin --out site markdown.wasm -- docs site
//! ```
//!
//! AutoCache caches the whole run. After an edit the plugin does run, and `render` finds every
//! page but the edited one in the cache.

#![cfg(target_arch = "wasm32")]

mod system;

use bindings::autocache::cache::parts;

#[allow(unsafe_code, reason = "the generated bindings")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "plugin" });

    use super::Markdown;
    wasip2::cli::command::export!(Markdown);
}

struct Markdown;

impl wasip2::exports::cli::run::Guest for Markdown {
    fn run() -> Result<(), ()> {
        let done = match &wasip2::cli::environment::get_arguments()[..] {
            [_, from, to] => render_folder(from, to),
            _ => Err("usage: markdown.wasm FROM TO".into()),
        };
        done.map_err(|message| system::complain(&message))
    }
}

fn render_folder(from: &str, to: &str) -> Result<(), String> {
    for entry in system::list(from)? {
        let source = format!("{from}/{}", entry.name);
        if entry.is_folder {
            let folder = format!("{to}/{}", entry.name);
            system::make_folder(&folder)?;
            render_folder(&source, &folder)?;
        } else if let Some(stem) = entry.name.strip_suffix(".md") {
            system::write(
                &format!("{to}/{stem}.html"),
                &render(system::read(&source)?),
            )?;
        }
    }
    Ok(())
}

/// The key is the page's Markdown. It leaves out the page's name, so a renamed page is reused. It need
/// not cover this code, because the host keeps entries apart by the plugin's digest.
fn render(markdown: Vec<u8>) -> Vec<u8> {
    let key = parts::key(std::slice::from_ref(&markdown));
    parts::get(&key).unwrap_or_else(|| {
        let mut html = String::new();
        let text = String::from_utf8_lossy(&markdown);
        pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&text));
        parts::put(&key, html.as_bytes());
        html.into_bytes()
    })
}
