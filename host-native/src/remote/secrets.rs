//! Our own secrets, which no step may see and every `autocache` inside a step still needs.
//!
//! The command takes them out of its environment as it starts, keeps them in memory, and leaves a handle in their place. A
//! process with that handle asks for them only when it stores a result or needs the remote, so a local hit never does.

use std::env;
use std::ffi::{OsStr, OsString};
use std::sync::OnceLock;

use autocache_core::remote::variables::{self, HANDLE};

use crate::platform::vault;

/// Names and values. Of two with one name, the first counts.
pub type Secrets = Vec<(String, Vec<u8>)>;

/// What the command took out of its environment, or what the helper was sent. A program that embeds the library holds none,
/// since its environment is its own.
static HELD: OnceLock<Secrets> = OnceLock::new();

fn text_of(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    match cfg!(windows) {
        true => name.to_ascii_uppercase(),
        false => name.into(),
    }
}

/// The secrets in the environment, and then its handle.
fn in_environment() -> Secrets {
    let all = env::vars_os().map(|(name, value)| (text_of(&name), value.into_encoded_bytes()));
    let secrets = all.filter(|(name, value)| variables::is_secret(name.as_bytes(), value));
    let handle = env::var_os(HANDLE).map(|handle| (HANDLE.into(), handle.into_encoded_bytes()));
    secrets.chain(handle).collect()
}

/// Takes the secrets out of the environment. Call it before any thread starts.
#[cfg(feature = "command")]
#[allow(unsafe_code)]
pub fn withhold() {
    let found = in_environment();
    if found.iter().all(|(name, _)| name == HANDLE) {
        return;
    }
    for (name, _) in &found {
        // SAFETY: there is no other thread.
        unsafe {
            vault::erase_variable(name);
            // The steps of a build have to see a mistyped name too, so that they leave the remote alone.
            if variables::is_unknown(name.as_bytes()) {
                env::set_var(name, "mistyped");
            }
        }
    }
    let bytes = serde_json::to_vec(&found).expect("secrets are plain data");
    // A handle that leads nowhere keeps inner steps from using the remote without the secrets.
    let handle = vault::keep(bytes).unwrap_or_else(|_| "lost".into());
    // SAFETY: a thread that the vault has started does not read the environment.
    unsafe { env::set_var(HANDLE, handle) };
    HELD.get_or_init(|| found);
}

/// Whether the handle in the environment works only while this process runs.
#[cfg(feature = "command")]
pub(crate) fn are_kept_here() -> bool {
    HELD.get().is_some()
}

/// For the helper, before it looks at any secret.
pub fn receive(secrets: Secrets) {
    HELD.get_or_init(|| secrets);
}

/// Puts what its last item leads to in place of that item, for as long as that is a handle.
fn follow_handles(mut secrets: Secrets) -> Result<Secrets, String> {
    while let Some((_, handle)) = secrets.pop_if(|(name, _)| name == HANDLE) {
        let bytes = vault::read(&String::from_utf8_lossy(&handle)).ok();
        let outer = bytes.and_then(|bytes| serde_json::from_slice::<Secrets>(&bytes).ok());
        let outer = outer.ok_or(
            "its secrets are with the `autocache` that started this build or step, which has ended or cannot be reached from here",
        )?;
        // A script that passes a hidden variable on under one of our names gives that an empty value.
        secrets.retain(|(name, value)| {
            !value.is_empty() || outer.iter().all(|(other, _)| other != name)
        });
        secrets.extend(outer);
    }
    Ok(secrets)
}

/// This process's secrets, and then those of each `autocache` around it. An error means that some are out of reach.
pub(super) fn all() -> Result<Secrets, String> {
    follow_handles(HELD.get().cloned().unwrap_or_else(in_environment))
}

/// A variable's value, whether or not it was taken out of the environment.
pub fn variable(name: &str) -> Option<Vec<u8>> {
    if !variables::SECRETS.contains(&name) {
        return env::var_os(name).map(OsString::into_encoded_bytes);
    }
    let mut secrets = all().ok()?.into_iter();
    secrets.find_map(|(own, value)| (own == name).then_some(value))
}
