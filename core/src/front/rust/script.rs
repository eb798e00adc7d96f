//! Follows a path through a build script's source, to see whether the script looks into its text.
//!
//! Nearly every script reads `OUT_DIR`, and only joins names to it. A search of the result finds a path that was copied, but not its
//! length, its hash or its last name. This follows values by their names, with one scope for each function, so it errs towards a yes.
//! Wherever it cannot follow the path, the answer is yes.

use std::collections::BTreeMap;

use super::tokens::{is_word, tokens};
use crate::base::pattern::matches;

/// Methods that only pass the path on. Any method that is in none of these lists is taken to look into it.
const PASS_ON: &str = "{unwrap*,expect,ok,ok_or*,context,with_context,map,map_err,and_then,or,or_else,clone,cloned,to_{str,string,string_lossy,owned,path_buf,os_string},into,into_{string,os_string,owned},as_{ref,str,path,os_str,deref},display,join,push,push_str,parent,ancestors,nth,next,take,skip,canonicalize,with_file_name,set_file_name,trim}";
/// These look into it unless the script itself joined the last name on.
const USE_THE_NAME: &str =
    "{file_name,file_stem,file_prefix,extension,with_extension,set_extension}";
/// Methods whose answer is about a file, or is the part of the path that is the same everywhere.
const LEAVE_THE_PATH: &str = "{exists,try_exists,is_*,*metadata,read_dir,strip_prefix}";
const COMPARISONS: [&[u8]; 4] = [b"==", b"!=", b"<", b">"];
/// Calls that return the path which they are given.
const RETURN_THE_PATH: &str = "{from,format,concat,Some,Ok,canonicalize,absolute,join,unwrap_or}";
/// Calls that only use a path to reach a file, to start a program or to print it, where the search of the result finds it.
const TAKE_THE_PATH: &str = "{write,writeln,print,println,eprint,eprintln,panic,open,create,create_dir,create_dir_all,read,read_to_string,read_dir,copy,rename,remove_{file,dir,dir_all},*metadata,exists,symlink,hard_link,set_permissions,new,arg,args,current_dir,env,out_dir,include,file,object,write_to_file}";

/// What a value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    /// A path whose last name the script chose.
    Beneath,
    Folder,
}

/// The position of the function that a variable belongs to. Fields and functions have none.
type Scope = Option<usize>;
type Names<'a> = BTreeMap<(Scope, &'a [u8]), Value>;

pub struct Script<'a> {
    tokens: Vec<&'a [u8]>,
    /// For an opening bracket, the one that closes it. For any other token, the innermost bracket that is open before it.
    partners: Vec<usize>,
    /// For each token, the position of the `fn` that it follows.
    functions: Vec<usize>,
}

fn is(token: &[u8], pattern: &str) -> bool {
    is_word(token.first().copied().unwrap_or_default()) && matches(pattern.as_bytes(), token)
}

fn is_variable(token: &[u8]) -> bool {
    is(token, "[a-z_]*") && !is(token, "{_,let,mut,if,while,ref,match,self,const,static}")
}

impl<'a> Script<'a> {
    pub fn new(source: &'a [u8]) -> Self {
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
        let functions = (0..tokens.len()).scan(0, |last, at| {
            *last = if tokens[at] == b"fn" { at } else { *last };
            Some(*last)
        });
        Self {
            functions: functions.collect(),
            tokens,
            partners,
        }
    }

    fn token(&self, at: usize) -> &'a [u8] {
        self.tokens.get(at).copied().unwrap_or_default()
    }

    fn partner(&self, at: usize) -> usize {
        self.partners.get(at).copied().unwrap_or(at)
    }

    /// The name at a token: a field after a dot or in a struct's literal, a function before a bracket, or else a variable.
    fn name(&self, at: usize) -> (Scope, &'a [u8]) {
        let (before, after) = (self.token(at.wrapping_sub(1)), self.token(at + 1));
        let is_in_literal =
            after == b":" && matches!(before, b"{" | b",") && self.token(self.partner(at)) == b"{";
        let is_global = before == b"." || before == b"fn" || after == b"(" || is_in_literal;
        (
            self.functions.get(at).copied().filter(|_| !is_global),
            self.token(at),
        )
    }

    /// Whether it may work out the way from one path to another.
    pub(super) fn relates_paths(&self) -> bool {
        let mut words = self.tokens.iter();
        words.any(|word| matches!(*word, b"strip_prefix" | b"diff_paths" | b"relative_to"))
    }

    /// `start` is a function that returns the path, or the string literal that names its variable.
    pub fn looks_into(&self, start: &[u8]) -> bool {
        let mut names = Names::new();
        loop {
            let known = names.clone();
            for (at, token) in self.tokens.iter().enumerate() {
                let value = match token[0] {
                    b'"' if *token == start => Some(Value::Folder),
                    _ if *token == start && self.calls_library(at) => Some(Value::Folder),
                    b'"' => {
                        let fields = token.split(|&byte| byte == b'{').skip(1);
                        let variables =
                            fields.filter_map(|field| field.split(|&byte| !is_word(byte)).next());
                        variables
                            .filter_map(|name| known.get(&(Some(self.functions[at]), name)))
                            .max()
                            .copied()
                    }
                    _ if self.token(at.wrapping_sub(1)) == b"fn"
                        || matches!(self.token(at + 1), b":" | b"=") =>
                    {
                        None
                    }
                    _ => known.get(&self.name(at)).copied(),
                };
                if value.is_some_and(|value| self.follow(at, value, *token == start, &mut names)) {
                    return true;
                }
            }
            if names == known {
                return false;
            }
        }
    }

    /// Whether the word at a token is a call. `Command` has an `args` of its own.
    fn calls_library(&self, at: usize) -> bool {
        self.token(at + 1) == b"("
            && (self.token(at.wrapping_sub(1)) != b"." || self.token(at + 2) == b")")
    }

    /// Follows the value at one token to the end of its expression, and adds the `names` that it gets. True if it is looked into.
    fn follow(&self, at: usize, mut value: Value, is_start: bool, names: &mut Names<'a>) -> bool {
        let mut before = self.tokens[..at]
            .iter()
            .rev()
            .filter(|token| !matches!(**token, b"&" | b"*"));
        if before
            .next()
            .is_some_and(|token| COMPARISONS[..2].contains(token))
        {
            return true;
        }
        let mut names_variable = is_start && self.token(at).starts_with(b"\"");
        let mut next = if self.token(at + 1) == b"(" {
            self.partner(at + 1) + 1
        } else {
            at + 1
        };
        let mut name = |name: (Scope, &'a [u8]), value: Value| {
            if is_variable(name.1) {
                let known = names.entry(name).or_insert(value);
                *known = value.max(*known);
            }
        };
        // In a struct's literal, a variable alone fills the field of its name.
        if matches!(self.token(next), b"," | b"}")
            && matches!(self.token(at.wrapping_sub(1)), b"," | b"{")
            && self.token(self.partner(at)) == b"{"
        {
            name((None, self.token(at)), value);
        }
        loop {
            let open = self.partner(next);
            match self.token(next) {
                b"?" => next += 1,
                // This is the pattern that gave it its name.
                b"=" | b"=>" | b"|" => return false,
                // A list and a longer text hold the path still.
                b"]" | b"," if self.token(open) == b"[" => next = self.partner(open) + 1,
                b"+" => {
                    while !matches!(
                        self.token(next),
                        b"" | b"," | b";" | b")" | b"]" | b"{" | b"}"
                    ) {
                        let is_open = matches!(self.token(next), b"(" | b"[");
                        next = if is_open { self.partner(next) } else { next } + 1;
                    }
                }
                token if token == b"[" || COMPARISONS.contains(&token) => return true,
                b"." => {
                    let method = self.token(next + 1);
                    let mut later = next + 2..self.tokens.len();
                    let open =
                        later.find(|&at| self.token(next + 2) != b"::" || self.token(at) == b"(");
                    let Some(open) = open.filter(|&open| self.token(open) == b"(") else {
                        return true;
                    };
                    let turns_slashes =
                        method == b"replace" && self.token(open + 1).contains(&b'\\');
                    let only_climbs = method == b"pop" && self.token(open + 2) == b";";
                    if method == b"with_extension" && value == Value::Beneath {
                        // It is still a path beneath the folder.
                    } else if is(method, USE_THE_NAME) || is(method, LEAVE_THE_PATH) {
                        return is(method, USE_THE_NAME) && value == Value::Folder;
                    } else if !(is(method, PASS_ON) || turns_slashes || only_climbs) {
                        return true;
                    } else if is(method, "{parent,ancestors}") {
                        value = Value::Folder;
                    } else if method == b"join" {
                        value = Value::Beneath;
                    }
                    if self.token(open + 1) == b"|" && !is(method, "{*or_else,map_err}") {
                        name(self.name(open + 2), value);
                    }
                    next = self.partner(open) + 1;
                }
                b")" | b"," if self.token(open) == b"(" => {
                    let before = open.wrapping_sub(1);
                    let callee =
                        self.token(before.wrapping_sub(usize::from(self.token(before) == b"!")));
                    let is_path = self
                        .tokens
                        .get(before.wrapping_sub(2)..open)
                        .is_some_and(|call| call.concat() == b"Path::new");
                    if !(std::mem::take(&mut names_variable)
                        || is_path
                        || !is(callee, "*")
                        || is(callee, "{let,in,return}")
                        || is(callee, RETURN_THE_PATH))
                    {
                        let position = (open..next)
                            .filter(|&at| self.token(at) == b"," && self.partner(at) == open)
                            .count();
                        let parameters = Vec::from_iter(self.parameters(callee, position));
                        parameters.iter().for_each(|&at| name(self.name(at), value));
                        // `new` is safe only for a program's path.
                        let is_other_new =
                            callee == b"new" && self.token(open.wrapping_sub(3)) != b"Command";
                        return parameters.is_empty()
                            && (is_other_new || !is(callee, TAKE_THE_PATH));
                    }
                    next = self.partner(open) + 1;
                }
                _ => {
                    let receivers = self.receivers(next);
                    receivers.iter().for_each(|&at| name(self.name(at), value));
                    // Only at the end of a statement is a value that nothing receives sure to be dropped.
                    let mut statement = self.tokens[..next.min(self.tokens.len())]
                        .iter()
                        .rev()
                        .take_while(|token| !matches!(**token, b";" | b"{" | b"}"));
                    let is_dropped = self.token(next) == b";"
                        && !statement.any(|token| matches!(*token, b"return" | b"break"));
                    return receivers.is_empty() && !is_dropped;
                }
            }
        }
    }

    /// Where the script's own functions of this name have the parameter that is at `position`.
    fn parameters(&self, function: &'a [u8], position: usize) -> impl Iterator<Item = usize> {
        let definitions =
            (1..self.tokens.len()).filter(move |&at| self.tokens[at - 1..=at] == [b"fn", function]);
        let lists =
            definitions.filter_map(|at| (at..self.tokens.len()).find(|&at| self.token(at) == b"("));
        lists.filter_map(move |open| {
            (open..self.partner(open))
                .filter(|&at| self.token(at + 1) == b":")
                .nth(position)
        })
    }

    /// Where the names are that get the value of the expression which ends before the token `end`: variables, a field, or the
    /// function that returns it.
    fn receivers(&self, end: usize) -> Vec<usize> {
        let mut found = Vec::new();
        if self.token(end) == b"{" {
            // The arms of a `match`.
            let arms = (end..self.partner(end))
                .filter(|&at| is(self.token(at), "{Ok,Some}") && self.token(at + 4) == b"=>");
            found.extend(arms.map(|at| at + 2));
        }
        let (mut at, mut is_pattern) = (end.min(self.tokens.len()), false);
        while at > 0 && !matches!(self.token(at - 1), b";" | b"," | b"{" | b"(" | b"[") {
            at -= 1;
            match self.token(at) {
                b"=" | b":" => is_pattern = true,
                b"}" if is_pattern || !matches!(self.token(at + 1), b"else" | b";") => break,
                b")" | b"]" | b"}" => {
                    let open = self.partner(at).min(at);
                    found.extend((open..at).filter(|_| is_pattern));
                    at = open;
                }
                _ if is_pattern => found.push(at),
                _ => {}
            }
        }
        let open = self.partner(end);
        if !is_pattern && self.token(end) == b"}" && open < end {
            let mut heading = (0..open)
                .rev()
                .take_while(|&at| !matches!(self.token(at), b";" | b"{" | b"}"));
            match heading.find(|&at| self.token(at) == b"fn") {
                Some(at) => found.push(at + 1),
                None => found.extend(self.receivers(open)),
            }
        }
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
            "fn other(out: &str) { out.len(); } fn both(a: &str, b: &str) { a.len(); } fn main() { let out = DIR; both(a, &out); }",
            "fn main() { let text = Command::new(DIR).output(); text.len(); }",
            "fn main() { let (a, b) = (DIR, 1); if let Some(c) = a.parent() { fs::create_dir(c); } }",
            r#"fn main() { env::var("OUT_@").map(|out| fs::create_dir(out)); }"#,
            r#"fn main() { Command::new("cc").args(["-o", &(DIR + "/a.o")]); }"#,
            r#"fn main() { let out = DIR.replace('\\', "/"); }"#,
        ] {
            assert!(!looks_into(source), "{source}");
        }
    }

    #[test]
    fn a_length_a_hash_or_a_name_is_found_however_the_path_is_passed_on() {
        for source in [
            "fn main() { let size = DIR.len(); }",
            "fn main() { let mut out = PathBuf::from(DIR); while out.pop() { depth += 1; } }",
            "fn main() { let out = DIR; let is_late = out.as_str() > other; }",
            "fn main() { let out = DIR; let is_it = other == out; }",
            "fn main() { let out: String = DIR; let copy = out.clone(); copy.hash(&mut state); }",
            "fn main() { let out = DIR; let text = format!(\"{out}/a\"); for byte in text.bytes() {} }",
            "fn main() { let name = Path::new(&DIR).parent().unwrap().file_name(); }",
            "fn main() { let id = md5::compute(DIR); }",
            "fn main() { let id = of_a_dependency(&DIR); }",
            "fn main() { let id = Id::new(DIR); }",
            "fn main() { all.push(DIR); }",
            "fn main() { let text = DIR + name(1); text.len(); }",
            "fn main() { for one in [DIR, other] { one.len(); } }",
            "fn out() -> String { return DIR; } fn main() { out().len(); }",
            "fn size(text: &str) -> usize { text.len() } fn main() { size(&DIR); }",
            "fn out() -> String { DIR } fn main() { out().chars().rev(); }",
            "fn main() { let all = Places { out: DIR, other: 1 }; all.out.len(); }",
            r#"fn main() { if let Ok(out) = env::var("OUT_@") { out.to_uppercase(); } }"#,
            r#"fn main() { let size = env::var("OUT_@").map(|out| out.len()); }"#,
            r#"fn main() { match env::var("OUT_@") { Ok(out) => out.len(), _ => 0 }; }"#,
            "fn main() { let out = DIR; let all = Places { other: 1, out }; all.out.len(); }",
            "fn main() { let out = if true { DIR } else { other }; &out[1..]; }",
        ] {
            assert!(looks_into(source), "{source}");
        }
    }

    #[test]
    fn a_source_that_is_cut_anywhere_is_still_read() {
        let source =
            r##"fn a() -> String { let (b, c) = (r#"x"#, '\''); "OUT_DIR".ok::<E>(f) }} ) a().g"##;
        for end in 0..source.len() {
            for part in [&source[..end], &source[end..]] {
                let is_looked_into = Script::new(part.as_bytes()).looks_into(b"\"OUT_DIR\"");
                assert!(!is_looked_into || part.contains("OUT_DIR"), "{part}");
            }
        }
    }
}
