//! `.git` is a folder in a clone and a file in a worktree. Many tools look for it only to find the top of the project.

use super::accesses::Accesses;
use super::entry::Use;
use crate::tools::{Ask, Kind, Language};
use crate::trace::call::Act;
use crate::trace::visit::{Id, Role};

pub(super) const NAME: &[u8] = b".git";

/// The root, if it does not matter to the step what kind of thing its `.git` is. That is so if only installed Node and Python
/// code, make or a glob of sh or CMake can have asked, and nothing went inside.
pub(super) fn indifferent_root(accesses: &Accesses) -> Option<Id> {
    let (trace, entries) = (accesses.trace, &accesses.entries);
    let root = trace.nodes.find(&trace.location.root)?;
    let git = trace.nodes.child(root, NAME);
    let is_about_it = |one: &&Use| Some(one.id) == git || (one.id == root && one.does(Act::List));
    let is_indifferent = |one: &Use| {
        let only_looks = matches!(one.role, Role::End(act) if act.is_lookup() || one.id == root);
        let language = accesses.program(one).language;
        match language {
            Some(Language::Node | Language::Python) => only_looks,
            // A glob gives only names, and make's list of a folder has no more.
            Some(Language::Shell | Language::CMake) => one.id == root,
            _ => accesses.program(one).kind() == Some(Kind::Make) && one.id == root,
        }
    };
    let has_been_inside = |git| entries.iter().any(|it| it.is_reached && it.parent == git);
    let is_so = accesses.policy.is_relocatable
        && !accesses.has_ask(Ask::Repository)
        && !git.is_some_and(has_been_inside)
        && accesses.uses.iter().filter(is_about_it).all(is_indifferent);
    is_so.then_some(root)
}
