//! CMake's and Meson's tests of the compiler. Each runs in a scratch folder with a new name, which is taken for its checkout.

use memchr::memmem;

use crate::base::Path;
use crate::base::pattern::matches;

/// Each such folder's parent, and a pattern for its own name.
const FOLDERS: [(&str, &str); 3] = [
    ("CMakeScratch", "TryCompile-*"),
    ("CMakeFiles", "CMakeTmp"),
    ("meson-private", "tmp*"),
];
/// CMake names a test's target with this and five random digits.
const TARGET: &[u8] = b"cmTC_";

pub fn is_probe_folder(folder: &Path) -> bool {
    let above = folder.parts().nth_back(1).unwrap_or_default();
    (FOLDERS.iter())
        .any(|(parent, name)| above == parent.as_bytes() && matches(name.as_bytes(), folder.name()))
}

/// The name that was made up for the test's target, if `arguments` have one.
pub(super) fn target_in(arguments: &[&[u8]]) -> Option<Vec<u8>> {
    arguments.iter().find_map(|word| {
        let name = word[memmem::find(word, TARGET)?..].get(..TARGET.len() + 5)?;
        (name[TARGET.len()..].iter().all(u8::is_ascii_hexdigit)).then(|| name.into())
    })
}
