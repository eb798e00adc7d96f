//! AutoCache's own variables: which exist, and which hold secrets.

use memchr::memmem;

use super::objects::{ENCRYPTION_PREFIX, SIGNING_PREFIX};

pub const PREFIX: &str = "AUTO_CACHE_";
pub const SIGNING_KEY: &str = "AUTO_CACHE_SIGNING_KEY";
pub const ENCRYPTION_KEY: &str = "AUTO_CACHE_ENCRYPTION_KEY";
pub const TOKEN: &str = "AUTO_CACHE_REMOTE_TOKEN";
pub const LOGIN: &str = "AUTO_CACHE_REMOTE_LOGIN";
/// Each has a second form, which ends in `_FILE` and holds a path.
pub const SECRETS: [&str; 4] = [SIGNING_KEY, ENCRYPTION_KEY, TOKEN, LOGIN];
/// Tells an `autocache` inside a step where the process that took the secrets out of the environment keeps them.
pub const HANDLE: &str = "AUTO_CACHE_HANDLE";

const SETTINGS: [&str; 18] = [
    "AUTO_CACHE_COMPRESS",
    "AUTO_CACHE_DEBUG",
    "AUTO_CACHE_DIR",
    "AUTO_CACHE_ENABLED",
    "AUTO_CACHE_ENCRYPTION_KEY_FILE",
    "AUTO_CACHE_FENCES",
    "AUTO_CACHE_LOCK_WAIT",
    "AUTO_CACHE_MAX_SIZE",
    "AUTO_CACHE_REMAP_PATHS",
    "AUTO_CACHE_REMOTE",
    "AUTO_CACHE_REMOTE_LOCK",
    "AUTO_CACHE_REMOTE_LOGIN_FILE",
    "AUTO_CACHE_REMOTE_READ_ONLY",
    "AUTO_CACHE_REMOTE_TIMEOUT",
    "AUTO_CACHE_REMOTE_TOKEN_FILE",
    "AUTO_CACHE_ROOT",
    "AUTO_CACHE_SIGNING_KEY_FILE",
    "AUTO_CACHE_TRUSTED_KEYS",
];
/// No user sets these.
const INTERNAL: [&str; 3] = [HANDLE, "AUTO_CACHE_TEST_CLOCK", "AUTO_CACHE_TEST_NO_LOG"];

/// The variables that a user may set.
pub fn documented() -> impl Iterator<Item = &'static str> {
    SETTINGS.into_iter().chain(SECRETS)
}

/// Whether `name` looks meant for us, and is not one that we read.
pub fn is_unknown(name: &[u8]) -> bool {
    let after = |start: &str| {
        let (head, rest) = name.split_at_checked(start.len())?;
        head.eq_ignore_ascii_case(start.as_bytes()).then_some(rest)
    };
    if after(PREFIX).is_some() {
        return !documented()
            .chain(INTERNAL)
            .any(|known| known.as_bytes() == name);
    }
    // The program's own name has no underscore, so this is an easy mistake. Other names with this start are not settings.
    after("AUTOCACHE_").is_some_and(|rest| {
        documented().any(|known| rest.eq_ignore_ascii_case(&known.as_bytes()[PREFIX.len()..]))
    })
}

/// The digits of each key in `text` that `autocache keygen` could have written.
pub(super) fn keys_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const DIGITS: usize = 64;
    // Every process looks at its whole environment, and most values are too short to be worth a search.
    let prefixes = [SIGNING_PREFIX, ENCRYPTION_PREFIX].into_iter();
    prefixes
        .filter(move |_| text.len() > DIGITS)
        .flat_map(move |prefix| memmem::find_iter(text, prefix).map(move |at| at + prefix.len()))
        .filter_map(move |start| text.get(start..start + DIGITS))
        .filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))
}

/// Whether no step may see this variable. A CI system often has one of our keys under a name of its own as well.
pub fn is_secret(name: &[u8], value: &[u8]) -> bool {
    SECRETS.iter().any(|secret| secret.as_bytes() == name) || keys_in(value).next().is_some()
}
