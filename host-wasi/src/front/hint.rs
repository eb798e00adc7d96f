//! Tells the user when a plugin was given a real path, which means something else in the sandbox.

use autocache::internal::core_path;
use autocache_core::base::{Path, show};

use crate::Plugin;
use crate::sandbox::{Access, Finished, Grants, Observed};

/// A warning, if the plugin and its user seem to disagree about where a grant is.
pub(super) fn misplaced(plugin: &Plugin, grants: &Grants, run: &Finished) -> Option<String> {
    absolute_path(plugin, grants, run).or_else(|| absolute_output(plugin, run))
}

/// For a failed run whose `--out` is an absolute path inside the current folder. The plugin cannot write there by a relative path.
fn absolute_output(plugin: &Plugin, run: &Finished) -> Option<String> {
    let current = dunce::canonicalize(&plugin.folder)
        .ok()
        .filter(|_| run.status != 0)?;
    let mut outputs = plugin
        .grants
        .iter()
        .filter(|grant| grant.access == Access::Write && grant.seen_as.is_none());
    let relative = outputs.find_map(|grant| grant.folder.strip_prefix(&current).ok())?;
    let relative = core_path(relative);
    Some(format!(
        "the plugin can write to an absolute --out only by that path; `--out {relative}` lets it use a relative one"
    ))
}

/// If an argument or a variable holds the real path of a grant, and the run failed or sought that path in vain.
fn absolute_path(plugin: &Plugin, grants: &Grants, run: &Finished) -> Option<String> {
    let values = plugin.variables.iter().map(|(_, value)| value);
    let words = Vec::from_iter(plugin.arguments.iter().chain(values));
    let mounts = grants.mounts().iter();
    let misleading = mounts.filter_map(|(seen_as, mount)| {
        let real = core_path(&mount.real);
        let in_guest = Path::new(real.as_bytes().strip_prefix(b"/")?);
        let is_absent = |path: Path| run.log.found.get(path.as_bytes()) == Some(&Observed::Absent);
        let is_in_vain = in_guest
            .ancestors()
            .chain([in_guest.clone()])
            .any(is_absent);
        let text = real.to_string();
        let holds_it = |word: &&String| word.ends_with(&text) || word.contains(&format!("{text}/"));
        let is_elsewhere = in_guest.as_bytes() != seen_as;
        (is_elsewhere && (run.status != 0 || is_in_vain) && words.iter().any(holds_it))
            .then_some((text, seen_as))
    });
    let (real, seen_as) = misleading.max_by_key(|(real, _)| real.len())?;
    Some(format!(
        "the plugin sees `{real}` as `/{}`; give it that path, or a relative one",
        show(seen_as)
    ))
}
