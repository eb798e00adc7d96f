//! Keeps the names of the object and the dependency file out of a compile's key and record.
//!
//! CMake names an object after the absolute path of its source when that lies outside the project's
//! folder, so two checkouts may agree in everything but where the result goes. A record names such
//! an output by its role, and each call says where that is.

use super::arguments::{Argument, Compile, file_name};
use super::context::Invocation;
use super::dependency_file::escape;
use super::options::matches;
use super::sharing::LINK_TIME;
use crate::digest::{Digest, Fields};
use crate::path::Path;
use crate::trace::Role;

/// In the order of [`Compile::outputs`].
const ROLES: [Role; 2] = [
    Role {
        file: b"\0<object>",
        folder: b"\0<object's folder>",
    },
    Role {
        file: b"\0<dependency file>",
        folder: b"\0<dependency file's folder>",
    },
];

impl Compile {
    /// The one target of the dependency rule, where gcc and clang are known to write it alike.
    pub fn target(&self) -> Option<Vec<u8>> {
        let (name, is_escaped) = match &self.targets[..] {
            [] => (&self.object, true),
            [(name, is_escaped)] => (name, *is_escaped),
            _ => return None,
        };
        let unusual: &[u8] = if is_escaped {
            b"\\:\t\r\n"
        } else {
            b"\\:\t\r\n "
        };
        let is_plain = !name.is_empty()
            && !name.starts_with(b"./")
            && !name.iter().any(|byte| unusual.contains(byte));
        let target = if is_escaped {
            escape(&Path::new(&name[..]))
        } else {
            name.clone()
        };
        (is_plain && self.find(&["-Wp,-M*"]).is_none()).then_some(target)
    }
}

impl Invocation<'_> {
    /// The role of each output, or none if their names may reach the result.
    pub fn roles(&self) -> &'static [Role] {
        let compile = self.compile;
        // gcc refuses to write over its source, which such a name cannot be.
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
        &ROLES[..if is_free {
            compile.outputs().count()
        } else {
            0
        }]
    }

    /// Where this call puts what a record names by a role.
    pub fn cast(&self, name: &Path) -> Option<Path> {
        let name = Some(name.as_bytes()).filter(|name| name.starts_with(b"\0<"))?;
        let (role, output) = ROLES
            .iter()
            .zip(self.compile.outputs())
            .find(|(role, _)| name == role.file || name == role.folder)?;
        let path = self.place.locate(output);
        // The final dot leads through a link.
        Some(if name == role.file {
            path
        } else {
            path.parent()?.join(".")
        })
    }

    /// How a reason spells each role, and this call's path for it.
    pub fn role_names(&self) -> Vec<(String, String)> {
        let roles = self.roles().iter();
        let roles = roles.flat_map(|role| [role.file, role.folder].map(Path::new));
        let name = |role: Path| {
            let path = self.cast(&role)?.to_string();
            Some((role.to_string(), path.trim_end_matches("/.").into()))
        };
        roles.filter_map(name).collect()
    }

    /// Stands for the names themselves, in a record whose dependency file could not be freed of them.
    pub fn names(&self) -> Digest {
        let mut fields = Fields::default();
        for Argument { text, .. } in self
            .compile
            .arguments
            .iter()
            .filter(|argument| argument.names_output)
        {
            fields.push(text);
        }
        Digest::from_bytes(fields.hash("autocache 1 output names"))
    }
}
