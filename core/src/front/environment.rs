//! Which variables a command sees, and which its key does.

use std::collections::BTreeSet;

use crate::base::pattern::{matches, matches_any};
use crate::record::{Part, label};
use crate::tools::MakeFlags;

/// These differ from shell to shell, and no build should depend on them.
const UNKEYED: &[&str] = &[
    "_",
    "ALACRITTY_WINDOW_ID",
    "AUTO_CACHE_*",
    "GNOME_TERMINAL_*",
    "GPG_TTY",
    "ITERM_SESSION_ID",
    "KITTY_PID",
    "KITTY_WINDOW_ID",
    "KONSOLE_DBUS_*",
    "MAKE_TERM*",
    "MAKEFLAGS",
    "MAKELEVEL",
    "MFLAGS",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "SSH_*",
    "STY",
    "TERM_SESSION_ID",
    "TMUX",
    "TMUX_PANE",
    "WEZTERM_PANE",
    "WINDOWID",
    "WT_SESSION",
    "XDG_SESSION_ID",
];
/// These change what many tools do, unasked: the locale, and `CI`, with which test runners are stricter.
const STRICT_KEYED: &[&str] = &["CI", "LANG", "LANGUAGE", "LC_*"];
/// An `autocache` inside the step needs its settings, and few programs start without the rest. The last three are Windows's.
const STRICT_UNKEYED: &[&str] = &[
    "AUTO_CACHE_*",
    "HOME",
    "PATH",
    "TMPDIR",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
];

/// These only say how many jobs may run at once or where fakeroot's server is, or are our own.
pub(super) const NEVER_MATTER: &str = "{CARGO_MAKEFLAGS,MAKEFLAGS,MFLAGS,FAKEROOTKEY,AUTO_CACHE_*}";
/// A toolchain finds programs and a place for scratch files with these, and the tracer sees what it finds.
pub(super) const LEAD_TO_FILES: &str = "{PATH,TMPDIR,TMP,TEMP}";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

/// The user's choices. Each name may be a pattern.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EnvironmentRules {
    /// The command sees only the locale, `CI`, a few unkeyed variables and what the two lists name.
    pub strict: bool,
    /// Seen by the command, and keyed, whatever any other rule says.
    pub keyed: Vec<String>,
    /// Seen by the command, and not keyed.
    pub ignored: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Keyed,
    Unkeyed,
    Hidden,
}

/// Says what is wrong with a name that the user gave for a variable, if anything is.
pub fn check_variable_name(name: &str) -> Result<(), &'static str> {
    if name.is_empty() || name.contains('=') {
        return Err("give the variable's name alone, and set its value in the environment");
    }
    Ok(())
}

impl EnvironmentRules {
    pub fn treatment(&self, name: &[u8]) -> Treatment {
        if matches_any(&self.keyed, name) {
            Treatment::Keyed
        } else if matches_any(&self.ignored, name)
            || matches_any(if self.strict { STRICT_UNKEYED } else { UNKEYED }, name)
        {
            Treatment::Unkeyed
        } else if self.strict && !matches_any(STRICT_KEYED, name) {
            Treatment::Hidden
        } else {
            Treatment::Keyed
        }
    }

    /// Whether the command sees a variable that is not in the key, and that the user did not ask to ignore.
    pub fn is_ambient(&self, name: &[u8]) -> bool {
        self.treatment(name) == Treatment::Unkeyed && !matches_any(&self.ignored, name)
    }

    /// What a make inside the step would inherit without its being in the key.
    pub fn make_flags<'a>(&self, environment: &'a [Variable]) -> MakeFlags<'a> {
        let value = |name: &[u8]| {
            let found = environment
                .iter()
                .find(|variable| variable.name == name && self.is_ambient(name));
            found.map_or(&[][..], |variable| &variable.value)
        };
        MakeFlags {
            flags: value(b"MAKEFLAGS"),
            level: value(b"MAKELEVEL"),
        }
    }

    /// The names of the variables that a watched step depends on if it may read any, in order.
    pub(super) fn all_that_matter<'a>(&self, environment: &'a [Variable]) -> Vec<&'a [u8]> {
        let mut names = Vec::from_iter(environment.iter().map(|one| &one.name[..]));
        names.retain(|name| {
            self.treatment(name) == Treatment::Keyed && !matches(NEVER_MATTER.as_bytes(), name)
        });
        names.sort_unstable();
        names
    }

    /// Whether the user has asked to leave a variable out of the key.
    pub fn ignores(&self, name: &[u8]) -> bool {
        matches_any(&self.ignored, name) && !matches_any(&self.keyed, name)
    }

    /// The keyed variables by name, after the rules themselves: a run that ignored a variable
    /// must not be a hit for one that merely has it unset.
    pub fn parts(&self, environment: &[Variable]) -> Vec<Part> {
        let mut parts = Vec::from_iter(self.strict.then(|| Part::option("--strict-env", [])));
        for (option, list) in [("--env", &self.keyed), ("--ignore-env", &self.ignored)] {
            for pattern in BTreeSet::from_iter(list) {
                parts.push(Part::option(option, pattern));
            }
        }
        let mut keyed = Vec::from_iter(environment);
        keyed.retain(|variable| self.treatment(&variable.name) == Treatment::Keyed);
        keyed.sort_by_key(|variable| &variable.name);
        for Variable { name, value } in keyed {
            parts.push(Part::secret(label::VARIABLE, name, value));
        }
        parts
    }
}
