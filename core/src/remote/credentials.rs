//! Tells credentials from other values, and finds them in a result, which then stays on its machine.

use super::variables::{self, LOGIN, PREFIX};
use crate::base::{Cause, Reason, Search, envelope, show};
use crate::record::{Blob, Leak, Made, Record, Source, label};

/// A shorter value would be found by chance.
const SHORTEST: usize = 6;
/// A shorter run of digits, or of letters in one case, is a number or a word, such as `postgres` or `disabled`.
const SHORTEST_PLAIN: usize = 12;
/// A line of this length in a longer secret, such as a PEM file, gives part of it away however the lines are joined.
const SHORTEST_LINE: usize = 32;

const AWS: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
/// A word in a name counts if it ends in one of these, as in `PGPASSWORD`, or with an `S` after that.
const ENDINGS: [&str; 10] = [
    "TOKEN",
    "JWT",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
];
/// These count only as whole words.
const WORDS: [&str; 7] = ["KEY", "KEYS", "PASS", "PWD", "AUTH", "AUTHORIZATION", "PAT"];
/// With one of these last, a variable says something about a credential and does not hold it.
const DESCRIPTIONS: [&str; 14] = [
    "DIR", "ENDPOINT", "FILE", "HELPER", "ID", "METHOD", "NAME", "PATH", "PROVIDER", "SOCK",
    "TYPE", "URL", "USER", "USERNAME",
];
const PUBLIC: [&str; 3] = ["PUB", "PUBLIC", "PUBLISHABLE"];

fn is_named_like_one(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = Vec::from_iter(name.split(|one: char| !one.is_ascii_alphabetic()));
    let counts = |word: &&str| {
        let singular = word.strip_suffix('S').unwrap_or(word);
        WORDS.contains(word) || ENDINGS.iter().any(|ending| singular.ends_with(ending))
    };
    words.iter().any(counts)
        && !words.iter().any(|word| PUBLIC.contains(word))
        && !words.last().is_some_and(|last| DESCRIPTIONS.contains(last))
        && name != "PWD"
        && name.strip_prefix(PREFIX) != Some("TRUSTED_KEYS")
        // Such an address is itself the credential.
        || name.ends_with("WEBHOOK")
        || name.ends_with("WEBHOOK_URL")
}

fn is_plain(value: &[u8]) -> bool {
    let is_all = |test: fn(&u8) -> bool| value.iter().all(test);
    let is_word = is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_uppercase);
    value.len() < SHORTEST_PLAIN && (is_word || is_all(u8::is_ascii_digit))
}

fn is_path(value: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    // One in 64 secrets in Base64 starts with a slash.
    let is_base64 = value.len() >= SHORTEST_LINE
        && (value.iter()).all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_digit);
    let starts_like_one = matches!(
        value,
        [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..]
    );
    starts_like_one && !is_base64
}

/// How a listing of the environment shows `value`: by a shell in double or single quotes, and by JSON or Python.
fn quoted_forms(value: &[u8]) -> [Vec<u8>; 3] {
    let with = |escapes: &[(u8, &'static str)]| {
        let escape = |byte: &u8| {
            escapes
                .iter()
                .find(|(own, _)| own == byte)
                .map(|(_, text)| text.as_bytes())
        };
        Vec::from_iter(
            value
                .iter()
                .flat_map(|byte| escape(byte).unwrap_or(std::slice::from_ref(byte)))
                .copied(),
        )
    };
    [
        with(&[
            (b'$', r"\$"),
            (b'`', r"\`"),
            (b'"', r#"\""#),
            (b'\\', r"\\"),
        ]),
        with(&[(b'\'', r"'\''")]),
        with(&[
            (b'\n', r"\n"),
            (b'\r', r"\r"),
            (b'\t', r"\t"),
            (b'"', r#"\""#),
            (b'\\', r"\\"),
        ]),
    ]
}

fn split_once(text: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(at, text).map(|at| (&text[..at], &text[at + 1..]))
}

/// The password in `scheme://user:password@host`.
fn password_in_url(value: &[u8]) -> Option<&[u8]> {
    let rest = split_once(value, b':')?.1.strip_prefix(b"//")?;
    let authority = rest.split(|&byte| byte == b'/').next()?;
    let login = &authority[..memchr::memrchr(b'@', authority)?];
    Some(split_once(login, b':')?.1)
}

/// The values of the credentials that a process knows, each with the name that messages give it.
#[derive(Clone, Default)]
pub struct Credentials(Vec<(String, Vec<u8>)>);

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list()
            .entries(self.0.iter().map(|(name, _)| name))
            .finish()
    }
}

impl Credentials {
    /// `text` with stars in place of each of these.
    pub fn hide_in(&self, mut text: Vec<u8>) -> Vec<u8> {
        for (_, value) in &self.0 {
            for at in Vec::from_iter(memchr::memmem::find_iter(&text, value)) {
                text[at..at + value.len()].fill(b'*');
            }
        }
        text
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a value that is known to be a credential.
    pub fn add(&mut self, name: &str, value: &[u8]) {
        let value = value
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(value)
            .trim_ascii();
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| line.len() >= SHORTEST_LINE && !line.contains(&b' '));
        let password = split_once(value, b':').filter(|_| name.starts_with(LOGIN));
        let password = password
            .map(|(_, password)| password)
            .filter(|word| !is_plain(word));
        let quoted = quoted_forms(value);
        for piece in [value]
            .into_iter()
            .chain(quoted.iter().map(Vec::as_slice))
            .chain(lines)
            .chain(password)
            .chain(variables::keys_in(value))
        {
            if piece.len() >= SHORTEST && self.0.iter().all(|(_, known)| known != piece) {
                self.0.push((name.into(), piece.into()));
            }
        }
    }

    /// Adds a variable, if its name or its value shows it to be a credential.
    pub fn add_variable(&mut self, name: &[u8], value: &[u8]) {
        let (shown, value) = (show(name), value.trim_ascii());
        let is_aws = AWS.iter().any(|aws| aws.eq_ignore_ascii_case(&shown));
        if variables::is_secret(name, value) || is_aws && !is_plain(value) {
            self.add(&shown, value);
        } else if let Some(password) = password_in_url(value).filter(|word| !is_plain(word)) {
            self.add(&shown, password);
        } else if is_named_like_one(&shown) && !is_plain(value) && !is_path(value) {
            self.add(&shown, value);
        }
    }

    /// Whether the variable `name` has the path of a file that holds one credential, as `AWS_WEB_IDENTITY_TOKEN_FILE` does.
    pub fn is_in_file(name: &str) -> bool {
        name.strip_suffix("_FILE").is_some_and(is_named_like_one)
    }

    /// Adds the `text` of such a file.
    pub fn add_file(&mut self, name: &str, text: &[u8]) {
        if !is_plain(text.trim_ascii()) {
            self.add(name, text);
        }
    }

    /// Adds the credentials in a file of `name = value` lines, such as AWS's.
    pub fn add_settings(&mut self, text: &[u8]) {
        let lines = text.split(|&byte| byte == b'\n');
        lines.for_each(|line| self.add_assignment(line));
    }

    /// Adds those that the step's own command line sets, as `make TOKEN=…` does.
    pub fn add_arguments(&mut self, record: &Record) {
        let arguments = record
            .step
            .context
            .iter()
            .filter(|part| part.label == label::ARGUMENT);
        // An argument with a space in it is more likely a script.
        for argument in arguments.filter(|part| !part.value.iter().any(u8::is_ascii_whitespace)) {
            self.add_assignment(&argument.value);
        }
    }

    fn add_assignment(&mut self, text: &[u8]) {
        if let Some((name, value)) = split_once(text, b'=')
            && let name = name.trim_ascii()
            && name
                .iter()
                .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            self.add_variable(name, value);
        }
    }

    /// The first credential in `record` itself or in one of `blobs`. `feed` passes a blob's bytes to the search.
    pub fn find<E>(
        &self,
        record: &Record,
        blobs: impl IntoIterator<Item = Blob>,
        mut feed: impl FnMut(Blob, &mut Search) -> Result<(), E>,
    ) -> Result<Option<Leak>, E> {
        if self.is_empty() {
            return Ok(None);
        }
        let fresh = Search::new(self.0.iter().map(|(_, value)| value));
        let found = |search: &Search, file: &dyn Fn() -> Option<String>| {
            let (name, _) = self.0.iter().find(|(_, value)| search.has(value))?;
            Some(Leak {
                name: name.clone(),
                file: file(),
            })
        };
        // The record comes first, since a file's name may be shown only if that holds no credential.
        let mut search = fresh.clone();
        search.feed(&envelope::extend(record, Vec::new()));
        // A record has a nested output's path in pieces.
        for (path, _) in record.trees.iter().flat_map(|tree| tree.paths()) {
            search.feed(path.as_bytes());
        }
        if let Some(leak) = found(&search, &|| None) {
            return Ok(Some(leak));
        }
        for blob in blobs {
            let mut search = fresh.clone();
            feed(blob, &mut search)?;
            if let Some(leak) = found(&search, &|| Some(name_of(record, blob))) {
                return Ok(Some(leak));
            }
        }
        Ok(None)
    }
}

fn name_of(record: &Record, blob: Blob) -> String {
    let mut outputs = record.trees.iter().flat_map(|tree| tree.paths());
    let output =
        outputs.find(|(_, made)| matches!(made, Made::File { blob: own, .. } if *own == blob));
    let artifact = (record.artifacts.iter()).find(|one| one.blob == blob && !one.name.is_empty());
    match (output, artifact) {
        (Some((path, _)), _) => format!("`{path}`"),
        (_, Some(artifact)) => format!("`{}`", artifact.name),
        _ if record.transcript.stdout == Some(blob) => "its stdout".into(),
        _ if record.transcript.stderr == Some(blob) => "its stderr".into(),
        _ => "its file".into(),
    }
}

/// Why `record` may not be uploaded, if it may not. `found` is what the uploader's own credentials showed.
pub fn withheld(record: &Record, found: Option<Leak>) -> Option<Reason> {
    let provenance = record.provenance.as_ref();
    let noted = provenance.and_then(|known| known.leak.clone());
    let name = [&record.labels.name, &record.labels.caller_key]
        .into_iter()
        .find(|name| !name.is_empty());
    // A step is often named after its command line, which may be where the credential is.
    let key = format!("{:.16}", record.key);
    let leaks = found.into_iter().chain(noted);
    let Some(leak) = leaks.min_by_key(|leak| leak.file.is_some()) else {
        let is_searched = provenance.is_some_and(|known| !known.sources.contains(&Source::Unknown));
        return (!is_searched).then(|| Cause::NotSent.about(key).because(
            "an earlier release stored it or a step inside it, without checking for credentials; it is sent once it is built again",
        ));
    };
    let (entry, place) = match &leak.file {
        Some(file) => (name.unwrap_or(&key), &file[..]),
        None => (&key, "an argument, a name, a path or a link's target"),
    };
    let detail = format_args!("{place} contains the value of {}", leak.name);
    Some(Cause::HoldsCredential.about(entry).because(detail))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_may_be_secret_is_searched_for() {
        let is_taken = |name: &str, value: &str| {
            let mut credentials = Credentials::default();
            credentials.add_variable(name.as_bytes(), value.as_bytes());
            !credentials.is_empty()
        };
        for (name, value) in [
            ("GITHUB_TOKEN", "ghs_16C7e42F292c"),
            ("PGPASSWORD", "hunter2"),
            ("CI_JOB_JWT", "eyJhbGci.abc.def"),
            ("SLACK_WEBHOOK_URL", "https://hooks.example/T0/B0/x1"),
            ("npm_config__authToken", "npm_abcdef012345"),
            ("STRIPE_KEY", "sk_live_4eC39HqLy"),
            ("DEPLOY_KEY_2", "correcthorsebattery"),
            ("APP_SECRET", "/K7MDENGbPxRfiCYwJalrXUtnFEMI0123456789a"),
            ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7EXAMPLE"),
            ("DATABASE_URL", "postgres://app:s3cr3t-pw@db/app"),
            ("AUTO_CACHE_REMOTE_TOKEN", "writer"),
        ] {
            assert!(is_taken(name, value), "{name}");
        }
        for (name, value) in [
            ("USE_TOKEN", "true"),
            ("POSTGRES_PASSWORD", "postgres"),
            ("MAX_TOKENS", "1000000"),
            ("SSL_KEY", "/etc/ssl/private/site.key"),
            ("SSH_AUTH_SOCK", "agent.1234"),
            ("NEXT_PUBLIC_API_KEY", "pk_live_4eC39HqLy"),
            ("TOKENIZERS_PARALLELISM", "rayon-pool"),
            ("KEYBOARD", "us-international"),
            ("PWD", "relative-1"),
            ("AUTO_CACHE_TRUSTED_KEYS", "ed25519:3b6a27bc"),
            ("HTTP_PROXY", "http://proxy.example:8080/a@b"),
        ] {
            assert!(!is_taken(name, value), "{name}");
        }
    }

    #[test]
    fn a_value_is_searched_for_as_a_listing_of_the_environment_quotes_it() {
        let mut credentials = Credentials::default();
        credentials.add_variable(b"API_TOKEN", b"a$b'c1\nd");
        for printed in ["a\\$b'c1\nd", "a$b'\\''c1\nd", "a$b'c1\\nd"] {
            assert!(
                credentials
                    .0
                    .iter()
                    .any(|(_, piece)| piece == printed.as_bytes()),
                "{printed}"
            );
        }
    }
}
