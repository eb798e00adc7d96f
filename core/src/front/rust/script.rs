//! Follows a path through a build script's source, to see whether the script looks into its text.
//!
//! Nearly every script reads `OUT_DIR`, and only joins names to it. A search of the result finds a path that was copied, but not its
//! length, its hash or its last name. This follows values by their names, whatever the scope, so it errs towards a yes.

use std::collections::BTreeMap;

use memchr::memmem;

use super::tokens::{is_word, tokens};
use crate::base::pattern::matches;

/// Methods whose answer depends on the path's text.
const LOOK_INTO: &str = "{len,*bytes,chars,char_indices,encode_*,hash,components,iter,count,*split*,replace*,to_*case,contains,starts_with,ends_with,find,rfind,matches,get,cmp,eq,trim_*matches}";
/// These do too, unless the script itself joined the last name on.
const TAKE_THE_NAME: &str = "{file_name,file_stem,file_prefix,extension}";
/// Methods whose answer is about a file, or is the part of the path that is the same everywhere.
const LEAVE_THE_PATH: &str = "{exists,try_exists,is_*,*metadata,read_dir,strip_prefix}";
/// Calls that return the path which they are given.
const RETURN_THE_PATH: &str =
    "{from,new,format,concat,Some,Ok,canonicalize,absolute,join,unwrap_or}";
/// Calls that boil their argument down.
const DIGEST: &str = "{*hash*,*digest*,*sum,crc*,*encode*,update,compute}";

/// What a value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    /// A path whose last name the script chose.
    Beneath,
    Folder,
}

type Names<'a> = BTreeMap<&'a [u8], Value>;

pub(super) struct Script<'a> {
    tokens: Vec<&'a [u8]>,
    /// For an opening bracket, the one that closes it. For any other token, the innermost bracket that is open before it.
    partners: Vec<usize>,
}

fn is(token: &[u8], pattern: &str) -> bool {
    is_word(token.first().copied().unwrap_or_default()) && matches(pattern.as_bytes(), token)
}

fn is_variable(token: &[u8]) -> bool {
    is(token, "[a-z_]*") && !is(token, "{_,let,mut,if,while,ref,match,self,const,static}")
}

impl<'a> Script<'a> {
    pub(super) fn new(source: &'a [u8]) -> Self {
        let tokens = tokens(source);
        let (mut partners, mut open) = (vec![tokens.len(); tokens.len()], Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match (*token, open.last().copied()) {
                (b"(" | b"[" | b"{", _) => open.push(at),
                (b")" | b"]" | b"}", Some(start)) => {
                    (partners[start], partners[at]) = (at, start);
                    open.pop();
                }
                (_, Some(start)) => partners[at] = start,
                _ => {}
            }
        }
        Self { tokens, partners }
    }

    fn token(&self, at: usize) -> &'a [u8] {
        self.tokens.get(at).copied().unwrap_or_default()
    }

    fn partner(&self, at: usize) -> usize {
        self.partners.get(at).copied().unwrap_or(at)
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        self.tokens.contains(&word.as_bytes())
    }

    /// `start` is a function that returns the path, or the string literal that names its variable.
    pub(super) fn looks_into(&self, start: &[u8]) -> bool {
        let mentions = self.tokens.iter().filter(|token| **token == start);
        let mut names = Names::from_iter(mentions.map(|token| (*token, Value::Folder)));
        loop {
            let known = names.clone();
            for (at, token) in self.tokens.iter().enumerate() {
                let is_formatted = |name: &[u8]| {
                    let mut mentions = memmem::find_iter(token, name);
                    mentions.any(|at| {
                        token[..at].ends_with(b"{")
                            && matches!(token.get(at + name.len()), Some(b'}' | b':'))
                    })
                };
                let value = match token[0] {
                    b'"' if *token != start => known
                        .iter()
                        .find(|(name, _)| is_formatted(name))
                        .map(|(_, value)| value),
                    _ => known
                        .get(token)
                        .filter(|_| self.token(at.wrapping_sub(1)) != b"fn"),
                };
                if value.is_some_and(|&value| self.follow(at, value, *token == start, &mut names)) {
                    return true;
                }
            }
            if names == known {
                return false;
            }
        }
    }

    /// Follows the value at one token to the end of its expression, and adds the `names` that it gets. True if it is looked into.
    fn follow(&self, at: usize, mut value: Value, is_start: bool, names: &mut Names<'a>) -> bool {
        let mut names_variable = is_start && self.token(at).starts_with(b"\"");
        let mut next = if self.token(at + 1) == b"(" {
            self.partner(at + 1) + 1
        } else {
            at + 1
        };
        let mut name = |token: &'a [u8], value: Value| {
            let known = names.entry(token).or_insert(value);
            *known = value.max(*known);
        };
        loop {
            let open = self.partner(next);
            match self.token(next) {
                b"?" => next += 1,
                b"[" | b"==" | b"!=" => return true,
                b"." => {
                    let method = self.token(next + 1);
                    let mut later = next + 2..self.tokens.len();
                    let open =
                        later.find(|&at| self.token(next + 2) != b"::" || self.token(at) == b"(");
                    let Some(open) = open.filter(|&open| self.token(open) == b"(") else {
                        return false;
                    };
                    let turns_slashes =
                        method == b"replace" && self.token(open + 1).contains(&b'\\');
                    if is(method, TAKE_THE_NAME) || is(method, LEAVE_THE_PATH) {
                        return is(method, TAKE_THE_NAME) && value == Value::Folder;
                    } else if is(method, LOOK_INTO) && !turns_slashes {
                        return true;
                    } else if is(method, "{parent,ancestors}") {
                        value = Value::Folder;
                    } else if method == b"join" {
                        value = Value::Beneath;
                    }
                    if self.token(open + 1) == b"|" && !is(method, "{*or_else,map_err}") {
                        name(self.token(open + 2), value);
                    }
                    next = self.partner(open) + 1;
                }
                b")" | b"," if self.token(open) == b"(" => {
                    let before = open.wrapping_sub(1);
                    let callee =
                        self.token(before.wrapping_sub(usize::from(self.token(before) == b"!")));
                    if is(callee, DIGEST) {
                        return true;
                    }
                    let is_passed_on = std::mem::take(&mut names_variable)
                        || !is(callee, "*")
                        || is(callee, RETURN_THE_PATH);
                    if !is_passed_on {
                        self.parameters(callee).for_each(|one| name(one, value));
                        return false;
                    }
                    next = self.partner(open) + 1;
                }
                _ => {
                    self.receivers(next)
                        .into_iter()
                        .for_each(|one| name(one, value));
                    return false;
                }
            }
        }
    }

    /// The parameters of the script's own functions of this name.
    fn parameters(&self, function: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let definitions =
            (1..self.tokens.len()).filter(move |&at| self.tokens[at - 1..=at] == [b"fn", function]);
        let lists =
            definitions.filter_map(|at| (at..self.tokens.len()).find(|&at| self.token(at) == b"("));
        let inside = lists.flat_map(|open| open..self.partner(open));
        inside
            .filter(|&at| self.token(at + 1) == b":")
            .map(|at| self.token(at))
    }

    /// The names that get the value of the expression which ends before the token `end`: variables, a field, or the function that returns it.
    fn receivers(&self, end: usize) -> Vec<&'a [u8]> {
        let mut found = Vec::new();
        if self.token(end) == b"{" {
            // The arms of a `match`.
            let arms = (end..self.partner(end))
                .filter(|&at| is(self.token(at), "{Ok,Some}") && self.token(at + 4) == b"=>");
            found.extend(arms.map(|at| self.token(at + 2)));
        }
        let (mut at, mut is_pattern) = (end.min(self.tokens.len()), false);
        while at > 0 && !matches!(self.token(at - 1), b";" | b"," | b"{" | b"(" | b"[") {
            at -= 1;
            match self.token(at) {
                b"=" | b":" => is_pattern = true,
                b"}" if is_pattern => break,
                b")" | b"]" | b"}" => {
                    let open = self.partner(at).min(at);
                    found.extend((open..at).filter(|_| is_pattern).map(|at| self.token(at)));
                    at = open;
                }
                token if is_pattern => found.push(token),
                _ => {}
            }
        }
        if !is_pattern && self.token(end) == b"}" {
            let open = self.partner(end).min(end);
            let mut heading = (0..open)
                .rev()
                .take_while(|&at| !matches!(self.token(at), b";" | b"{" | b"}"));
            match heading.find(|&at| self.token(at) == b"fn") {
                Some(at) => found.push(self.token(at + 1)),
                None if open < end && self.token(open.wrapping_sub(1)) != b"}" => {
                    found.extend(self.receivers(open))
                }
                None => {}
            }
        }
        found.retain(|token| is_variable(token));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn looks_into(source: &str) -> bool {
        let source = source
            .replace("DIR", r#"env::var("OUT_@").unwrap()"#)
            .replace('@', "DIR");
        Script::new(source.as_bytes()).looks_into(b"\"OUT_DIR\"")
    }

    #[test]
    fn a_path_that_only_leads_to_files_is_not_looked_into() {
        for source in [
            r#"fn main() { let out = PathBuf::from(DIR); fs::write(out.join("a.rs"), text.len().to_string()).unwrap(); }"#,
            r#"fn main() { let out = DIR; println!("cargo:root={out}"); let text = read(&out); text.len(); }"#,
            r#"fn main() { let file = Path::new(&DIR).join("a.rs"); file.file_name(); /* file.len() */ }"#,
            r#"fn main() { let out = DIR.replace('\\', "/"); }"#,
        ] {
            assert!(!looks_into(source), "{source}");
        }
    }

    #[test]
    fn a_length_a_hash_or_a_name_is_found_however_the_path_is_passed_on() {
        for source in [
            "fn main() { let size = DIR.len(); }",
            "fn main() { let out: String = DIR; let copy = out.clone(); copy.hash(&mut state); }",
            "fn main() { let out = DIR; let text = format!(\"{out}/a\"); for byte in text.bytes() {} }",
            "fn main() { let name = Path::new(&DIR).parent().unwrap().file_name(); }",
            "fn main() { let id = md5::compute(DIR); }",
            "fn size(text: &str) -> usize { text.len() } fn main() { size(&DIR); }",
            "fn out() -> String { DIR } fn main() { out().chars().rev(); }",
            "fn main() { let all = Places { out: DIR, other: 1 }; all.out.len(); }",
            r#"fn main() { if let Ok(out) = env::var("OUT_@") { out.to_uppercase(); } }"#,
            r#"fn main() { let size = env::var("OUT_@").map(|out| out.len()); }"#,
            r#"fn main() { match env::var("OUT_@") { Ok(out) => out.len(), _ => 0 }; }"#,
            "fn main() { let out = if true { DIR } else { other }; &out[1..]; }",
        ] {
            assert!(looks_into(source), "{source}");
        }
    }

    #[test]
    fn a_source_that_is_cut_anywhere_is_still_read() {
        let source =
            r##"fn a() -> String { let (b, c) = (r#"x"#, '\''); "OUT_DIR".d::<E>(f) }} ) a().g"##;
        for end in 0..source.len() {
            for part in [&source[..end], &source[end..]] {
                assert!(
                    !Script::new(part.as_bytes()).looks_into(b"\"OUT_DIR\""),
                    "{part}"
                );
            }
        }
    }
}
