//! Finds a mistyped variable, which may have been meant to turn on signatures or encryption.

use autocache_core::remote::variables::{documented, is_unknown};

use crate::platform::shared::BUILD_VARIABLE;

/// Names the first variable that looks like one of ours and is not, with the nearest that is.
pub(super) fn variable() -> Option<String> {
    let mut names = std::env::vars_os().map(|(name, _)| match cfg!(windows) {
        true => name.to_ascii_uppercase(),
        false => name,
    });
    let name = names.find(|name| name != BUILD_VARIABLE && is_unknown(name.as_encoded_bytes()))?;
    let name = name.to_string_lossy();
    let upper = name.to_ascii_uppercase();
    let nearest = documented().min_by_key(|known| strsim::damerau_levenshtein(&upper, known))?;
    Some(format!(
        "the variable {name} is not a setting; the nearest is {nearest}"
    ))
}
