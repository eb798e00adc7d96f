//! Text that names the anchors, and that a hit rewrites for its own: what a step printed, and rustc's dependency file.

use super::anchors::{Anchor, Anchors};
use crate::base::{Path, mark_paths};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Text {
    Printed,
    DependencyFile,
}

impl Text {
    /// Cuts `text` into pieces, each with whether a space in a path has a backslash before it there. rustc escapes only sources.
    fn pieces(self, text: &[u8]) -> impl Iterator<Item = (&[u8], bool)> {
        text.split_inclusive(|&byte| byte == b'\n')
            .flat_map(move |line| {
                let sources = match self == Self::Printed || line.starts_with(b"#") {
                    true => line.len(),
                    false => memchr::memmem::find(line, b": ").unwrap_or_default(),
                };
                [(&line[..sources], false), (&line[sources..], true)]
            })
    }
}

impl Anchors {
    /// How each anchor is written. The longest comes first.
    fn written(&self, escapes: bool) -> Vec<(Anchor, Path)> {
        let spelled = self
            .paths()
            .filter(|&(anchor, path)| self.spelled(anchor) == Some(path));
        let write = |(anchor, path): (Anchor, &Path)| match escapes {
            true => (anchor, Path::new(path.to_string().replace(' ', "\\ "))),
            false => (anchor, path.clone()),
        };
        spelled.map(write).collect()
    }

    /// `text` with markers for the anchors. A NUL of its own is doubled.
    pub fn to_template(&self, kind: Text, text: &[u8]) -> Vec<u8> {
        let mut template = Vec::with_capacity(text.len());
        let forms = [false, true].map(|escapes| self.written(escapes));
        for (line, escapes) in kind.pieces(text) {
            let written = &forms[usize::from(escapes)];
            let paths =
                Vec::from_iter(written.iter().map(|(anchor, path)| (path, anchor.marker())));
            let pieces = Vec::from_iter(line.split(|&byte| byte == 0));
            template.extend(mark_paths(&pieces.join(&[0, 0][..]), &paths));
        }
        template
    }

    /// The reverse of [`Self::to_template`].
    pub fn render(&self, kind: Text, template: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(template.len());
        let forms = [false, true].map(|escapes| self.written(escapes));
        for (mut line, escapes) in kind.pieces(template) {
            let written = &forms[usize::from(escapes)];
            while let Some(at) = memchr::memchr(0, line) {
                text.extend_from_slice(&line[..at]);
                let mut anchors = written.iter();
                let found = anchors.find(|(anchor, _)| line[at..].starts_with(anchor.marker()));
                let (length, real) = found.map_or((2, &[0][..]), |(anchor, path)| {
                    (anchor.marker().len(), path.as_bytes())
                });
                text.extend_from_slice(real);
                line = line.get(at + length..).unwrap_or_default();
            }
            text.extend_from_slice(line);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchors(root: &str) -> Anchors {
        let root = Path::new(root);
        Anchors::new(
            [(Anchor::Target, root.join("target")), (Anchor::Root, root)],
            Path::clone,
        )
    }

    #[test]
    fn a_template_is_rendered_as_the_tool_would_write_it_in_another_checkout() {
        let (one, other) = (anchors("/one"), anchors("/an other"));
        let moved = |kind, text: &str| {
            let template = one.to_template(kind, text.as_bytes());
            assert_eq!(one.render(kind, &template), text.as_bytes());
            String::from_utf8(other.render(kind, &template)).unwrap()
        };
        assert_eq!(
            moved(
                Text::DependencyFile,
                "/one/target/a.d: /one/a.rs\n# env-dep:OUT=/one/target\n"
            ),
            "/an other/target/a.d: /an\\ other/a.rs\n# env-dep:OUT=/an other/target\n"
        );
        assert_eq!(
            moved(Text::Printed, "\0root \0 x=/one/a /ones x/one"),
            "\0root \0 x=/an other/a /ones x/one"
        );
    }
}
