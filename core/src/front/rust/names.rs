//! What people call a step of a Rust build, and the crates that it depends on.

use super::key::{Invocation, Work};
use crate::base::pattern::matches;
use crate::base::{Cause, Path, Reason, show};

/// Says that a crate changed, where `reason` says that of its file.
pub fn name_dependency(reason: &mut Reason) {
    let file = Path::new(reason.subject.as_bytes());
    let is_crate = reason.is(Cause::FileChanged)
        && reason.subject.starts_with("<target>/")
        && matches(b"lib*-*.{rlib,rmeta,so}", file.name());
    let stem = file.name().split(|&byte| byte == b'-').next();
    if let Some(name) = stem
        .and_then(|stem| stem.strip_prefix(b"lib"))
        .filter(|_| is_crate)
    {
        *reason = Cause::DependencyChanged.about(show(name));
    }
}

/// The name of the step that made the file which a `reason` of the step called `name` is about.
pub(crate) fn made_by(name: &str, reason: &Reason) -> Option<String> {
    let mut folders = reason
        .subject
        .strip_prefix("<target>/")
        .into_iter()
        .flat_map(|rest| rest.split('/'));
    let package = folders
        .find(|name| *name == "build")
        .and_then(|_| folders.next()?.rsplit_once('-'));
    match package {
        _ if reason.is(Cause::DependencyChanged) => Some(reason.subject.clone()),
        Some((package, _)) if name == format!("{package} (build script run)") => reason
            .is(Cause::ToolChanged)
            .then(|| format!("{package} (build script)")),
        Some((package, _)) => reason
            .is(Cause::FileChanged)
            .then(|| format!("{package} (build script run)")),
        None => None,
    }
}

impl Invocation<'_> {
    /// What stays the same when a setting changes, and cargo renames the outputs: the name, the kind of work, and the folder of the profile.
    pub fn lasting_name(&self) -> String {
        let is_of_cargo = |folder: &Path| matches(b"{deps,build,examples}", folder.name());
        let folder = self.main_output().ancestors().find(is_of_cargo);
        let mut emits = self.arguments().into_iter().flat_map(|all| all.emits());
        let is_linked = emits.any(|(kind, _)| kind == b"link");
        let is_linted = self.program.name().starts_with(b"clippy");
        format!(
            "{} {is_linked} {is_linted} {}",
            self.name(),
            folder.unwrap_or_default()
        )
    }

    /// A library is called as the crates that use it call it. Anything else says what it is.
    pub fn name(&self) -> String {
        let package = || show(self.variable(b"CARGO_PKG_NAME").unwrap_or_default());
        let Work::Crate(arguments) = self.work else {
            return format!("{} (build script run)", package());
        };
        let name = show(&arguments.crate_name());
        if name.starts_with("build_script_") {
            format!("{} (build script)", package())
        } else if arguments.has_switch("--test") {
            format!("{name} (test)")
        } else if arguments.values("--crate-type").all(|kind| kind == b"bin") {
            format!("{name} (bin)")
        } else {
            name
        }
    }
}
