//! What a crate's sources show of their use of a variable that holds a path.

use memchr::memmem;

use super::tokens::{is_word, tokens};
use crate::base::pattern::matches;

/// Whether each mention of the variable `name` in `source` is in `include!(concat!(env!("NAME"), …))` or the like.
pub(super) fn only_includes(source: &[u8], name: &[u8]) -> bool {
    let literal = [b"\"", name, b"\""].concat();
    if memmem::find(source, &literal).is_none() {
        return true;
    }
    let mut all = tokens(source);
    all.retain(|token| !matches!(*token, b"::" | b"core" | b"std"));
    // A function such as `env::var` gets the variable only when the program runs.
    let is_for_function = |at: usize| at > 1 && all[at - 1] == b"(" && is_word(all[at - 2][0]);
    let mut mentions = (0..all.len()).filter(|&at| all[at] == literal && !is_for_function(at));
    mentions.all(|at| {
        matches(
            b"include{,_str,_bytes}!(concat!(env!(",
            &all[at.saturating_sub(9)..at].concat(),
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_only_leads_to_a_file_is_told_from_one_that_is_kept() {
        let included = r#"/* env!("DIR") */ ::core::include_str!(concat!( std::env!("DIR"), "/a")); var("DIR");"#;
        assert!(only_includes(included.as_bytes(), b"DIR"));
        let kept = format!(r#"{included} const N: usize = env!("DIR").len();"#);
        assert!(!only_includes(kept.as_bytes(), b"DIR"));
    }
}
