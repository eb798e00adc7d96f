//! Keeps the names of the object and the dependency file out of a compile's key and record.
//!
//! CMake names an object after the absolute path of its source when that lies outside the project's
//! folder, so two checkouts may agree in everything but where the result goes. A record names such
//! an output by a placeholder, and each call supplies the real path.

use super::arguments::Compile;
use super::context::Invocation;
use super::dependency_file::escape;
use super::options::matches;
use super::sharing::LINK_TIME;
use crate::base::{Digest, Fields, Path, file_name};
use crate::record::{Step, label};
use crate::trace::Placeholder;

/// In the order of [`Compile::outputs`].
const PLACEHOLDERS: [Placeholder; 2] = [
    Placeholder {
        file: b"\0<object>",
        folder: b"\0<object's folder>",
    },
    Placeholder {
        file: b"\0<dependency file>",
        folder: b"\0<dependency file's folder>",
    },
];

/// Replaces an output's name in an argument of the key.
pub(super) const IN_KEY: &[u8] = b"<output>";

/// Whether the key of `step` leaves out the names of its outputs.
pub(crate) fn has_placeholders(step: &Step) -> bool {
    let mut parts = step.context.iter();
    parts.any(|part| part.label == label::ARGUMENT && part.value.ends_with(IN_KEY))
}

/// Whether `path` is the placeholder for an output file.
pub(crate) fn is_placeholder(path: &Path) -> bool {
    PLACEHOLDERS
        .iter()
        .any(|placeholder| placeholder.file == path.as_bytes())
}

impl Compile {
    /// The one target of the dependency rule, where gcc and clang are known to write it alike.
    pub fn target(&self) -> Option<Vec<u8>> {
        let (name, is_escaped) = match &self.targets[..] {
            [] => (&self.object, true),
            [(name, is_escaped)] => (name, *is_escaped),
            _ => return None,
        };
        let is_unusual = |byte: &u8| b"\\:\t\r\n".contains(byte) || (*byte == b' ' && !is_escaped);
        let is_plain = !name.is_empty() && !name.starts_with(b"./") && !name.iter().any(is_unusual);
        let target = if is_escaped {
            escape(&Path::new(&name[..]))
        } else {
            name.clone()
        };
        (is_plain && self.find(&["-Wp,-M*"]).is_none()).then_some(target)
    }
}

impl Invocation<'_> {
    /// The placeholder of each output, or none if the outputs' names may affect the result.
    pub fn placeholders(&self) -> &'static [Placeholder] {
        let compile = self.compile;
        // gcc refuses to overwrite its source. That cannot happen if only the output is named like an object.
        let is_object = |name: &[u8]| matches(&["*.o", "*.obj"], name);
        // CodeView, unlike DWARF, records the object's name.
        let is_for_windows = self.platform.ends_with("windows")
            || compile
                .find(&["-gcodeview*", "*-msvc", "*-windows"])
                .is_some();
        let is_free = is_object(&compile.object)
            && !is_object(&compile.source)
            && compile.side_outputs.is_empty()
            && !is_for_windows
            && compile.find(LINK_TIME).is_none()
            && compile.dependency_file.as_ref().is_none_or(|file| {
                file_name(file) != file_name(&compile.object) && compile.target().is_some()
            })
            && self.never_shared().is_none();
        let count = compile.outputs().count();
        &PLACEHOLDERS[..if is_free { count } else { 0 }]
    }

    /// This call's path for the placeholder `name`.
    pub fn real_path(&self, name: &Path) -> Option<Path> {
        if let Some(path) = self.moved.reveal(name.as_bytes()) {
            return Some(Path::new(path));
        }
        let name = Some(name.as_bytes()).filter(|name| name.starts_with(b"\0<"))?;
        let (placeholder, output) = PLACEHOLDERS
            .iter()
            .zip(self.compile.outputs())
            .find(|(placeholder, _)| name == placeholder.file || name == placeholder.folder)?;
        let path = self.location.locate(output);
        // The final `.` makes `stat` follow the folder's path if that is a link.
        Some(if name == placeholder.file {
            path
        } else {
            path.parent()?.join(".")
        })
    }

    /// Each placeholder as a miss reason shows it, with this call's path for it.
    pub fn placeholder_names(&self) -> Vec<(String, String)> {
        let placeholders = self.placeholders().iter();
        let placeholders = placeholders
            .flat_map(|placeholder| [placeholder.file, placeholder.folder].map(Path::new));
        let name = |placeholder: Path| {
            let path = self.real_path(&placeholder)?.to_string();
            Some((placeholder.to_string(), path.trim_end_matches("/.").into()))
        };
        (placeholders.filter_map(name))
            .chain(self.shown_build_names())
            .chain(self.moved.shown())
            .collect()
    }

    /// A hash of the outputs' names. A record observes it if the names could not be taken out of its dependency file.
    pub fn names(&self) -> Digest {
        let mut fields = Fields::default();
        let naming = self.compile.arguments.iter().filter(|one| one.names_output);
        fields.push_all(naming.map(|argument| &argument.text));
        fields.digest("autocache 1 output names")
    }
}
