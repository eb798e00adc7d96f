//! The command line's arguments.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use autocache::internal::{LinkMode, parse_size};
use autocache_core::base::pattern;
use autocache_core::front::check_variable_name;
use clap::builder::{NonEmptyStringValueParser, OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};

use crate::commands::remote::{Keygen, Transfer};

/// A build cache that every project on this machine shares
#[derive(Debug, Parser)]
#[command(name = "autocache", version, before_help = BEFORE_HELP, override_usage = USAGE)]
pub struct Arguments {
    /// Before a PROGRAM: run each of its steps even on a hit, and name those whose results differ from the stored ones
    #[arg(long)]
    pub check: bool,
    #[command(subcommand)]
    pub command: Command,
}

const USAGE: &str = "autocache <COMMAND>\n       autocache [--check] [--] PROGRAM [ARG]...";

const BEFORE_HELP: &str = "\
Put autocache in front of a build or a compiler, as in `autocache make -j8` or `autocache gcc -c a.c`.
In scripts, write `autocache -- PROGRAM [ARG]...`, since later releases may add commands.";

const AFTER_RUN: &str = "\
With no --in, AutoCache watches the command to find its inputs and outputs, as in
`autocache run -- npm run build`. The key is everything that must be the same for a hit.";

const AFTER_CC: &str = "\
This caches one compile. To cache links as well, run the whole build as `autocache make`.";

const AFTER_TRANSFER: &str = "\
Name the remote in AUTO_CACHE_REMOTE. Run `autocache pull` before a build to download the results of
the last one, and `autocache push` after it to upload its results for the next.";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a command, or restore what it did last time
    #[command(after_help = AFTER_RUN)]
    Run(Run),
    /// Run gcc or clang, or restore what it compiled last time
    #[command(after_help = AFTER_CC)]
    Cc(Cc),
    /// Run a WASI plugin in a sandbox, or restore what it did last time
    #[command(disable_help_flag = true)]
    Plugin {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Show the last build's hits and misses, why each miss ran, and what to change
    Report(Report),
    /// Say why the latest steps in or under this folder missed or were not cached
    Explain(Explain),
    /// Show hits, misses, the time saved and the cache's size
    Stats(Stats),
    /// List entries, most recently used first
    List(List),
    /// Show what an entry depends on and what it holds
    Inspect(Inspect),
    /// Store a file under a key of your own
    Put(Put),
    /// Fetch a file that `put` stored
    Get(Get),
    /// Remove an entry
    Remove(Remove),
    /// Print the BLAKE3 digests of files and trees, reading only what changed since last time
    Digest(Digest),
    /// Check every record and blob
    Verify(Verify),
    /// Evict entries until the cache is within its limit, and sweep up leftovers
    Prune(Prune),
    /// Remove every entry
    Clear(Clear),
    /// Wait for uploads, send what the remote lacks of this project's build, and list that for `pull`
    #[command(after_help = AFTER_TRANSFER)]
    Push(Transfer),
    /// Fetch what this project's latest pushed build used
    #[command(after_help = AFTER_TRANSFER)]
    Pull(Transfer),
    /// Make a key for signing results, and print its public half
    Keygen(Keygen),
    /// Write an autocache.toml with which every checkout of this project shares results
    Init(Format),
    /// Say whether tracing, preloading, reflinks and the remote work here, and what to do if not
    Doctor(Format),
    /// Show the settings in force, and where each comes from
    Config(Format),
    /// Print a completion script for a shell
    Completions(Completions),
}

#[derive(Debug, Clone, Copy, Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Link {
    /// A reflink where the file system has them, else a copy
    Auto,
    /// Always a copy
    Copy,
    /// A read-only hard link into the cache, else as `auto`
    Hard,
}

impl From<Link> for LinkMode {
    fn from(link: Link) -> Self {
        match link {
            Link::Auto => Self::Auto,
            Link::Copy => Self::Copy,
            Link::Hard => Self::Hard,
        }
    }
}

#[derive(Debug, Args)]
pub struct Run {
    /// An input: a file, a folder or a glob; repeatable. With none, the command is traced
    #[arg(long = "in", value_name = "PATH|GLOB")]
    pub inputs: Vec<PathBuf>,
    /// An output file or folder; repeatable
    #[arg(long = "out", value_name = "PATH")]
    pub outputs: Vec<PathBuf>,
    /// Files that are neither inputs nor outputs, such as logs; repeatable
    #[arg(long, value_name = "PATH|GLOB", value_parser = OsStringValueParser::new().try_map(path_pattern))]
    pub ignore: Vec<PathBuf>,
    /// Trace the command as well as taking --in
    #[arg(long)]
    pub trace: bool,
    /// Extra key material; repeatable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub key: Vec<OsString>,
    /// A variable that the command sees and the key does not; repeatable
    #[arg(long, value_name = "NAME|GLOB", value_parser = variable_name)]
    pub ignore_env: Vec<String>,
    /// Hide every variable but the locale, those named, and (unkeyed) HOME, TMPDIR and PATH
    #[arg(long)]
    pub strict_env: bool,
    /// A variable that both the command and the key see, as under --strict-env; repeatable
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub env: Vec<String>,
    /// Read standard input whole, and key on it
    #[arg(long)]
    pub stdin: bool,
    /// The checkout [default: the nearest folder with autocache.toml or .git]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub root: Option<PathBuf>,
    /// The result does not depend on the checkout's path: share it between checkouts
    #[arg(long)]
    pub relocatable: bool,
    /// How outputs are restored [default: auto]
    #[arg(long, value_name = "MODE")]
    pub link: Option<Link>,
    /// Run, and replace what was stored
    #[arg(long, conflicts_with = "check")]
    pub force: bool,
    /// Run even on a hit, and name the outputs that differ from the stored ones
    #[arg(long)]
    pub check: bool,
    /// The project, for `list` and `stats` [default: the root's name]
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// The step's name, for `list`, `inspect` and `explain` [default: its first output]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// Say whether the step hit, and why not
    #[arg(short, long)]
    pub verbose: bool,
    /// The command and its arguments
    #[arg(required = true, last = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Debug, Args)]
pub struct Cc {
    /// The compiler and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMPILER", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    check_variable_name(text).map(|()| text.into())
}

fn path_pattern(text: OsString) -> Result<PathBuf, String> {
    pattern::check(text.as_encoded_bytes()).map(|()| text.into())
}

#[derive(Debug, Args)]
pub struct Report {
    /// Cover all that this CI job or terminal has run in the checkout, not only the last build
    #[arg(long)]
    pub all: bool,
    /// Print all of that as Markdown, for a CI job's summary
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    /// Write one page with a timeline of the build to this file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// Only the step with this name
    pub name: Option<String>,
    /// Show every step, not only the latest 20 that ran
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Stats {
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Count only the last N days, today included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub days: Option<u32>,
    /// Print Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    pub prometheus: bool,
    /// Set the counts to zero first
    #[arg(long)]
    pub zero: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct List {
    /// Only this type: command, file, c, h, rust, bytecode, object, or a caller's own
    #[arg(long = "type", value_name = "TYPE")]
    pub kind: Option<String>,
    /// Only this project
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// At most N entries
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Inspect {
    /// A key or its first digits, or a name, as `list` shows them
    #[arg(value_name = "KEY|NAME")]
    pub entry: String,
    /// List the inputs in the system's folders too
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Put {
    /// Any text
    pub key: String,
    /// The file to store
    pub file: PathBuf,
    /// Its type, for `list` [default: file]
    #[arg(long = "type", value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
    pub kind: Option<String>,
    /// The project, for `list` and `stats` [default: the root's name]
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Get {
    /// The key that `put` was given
    pub key: String,
    /// Where to write the file
    pub file: PathBuf,
    /// How the file is restored [default: auto]
    #[arg(long, value_name = "MODE")]
    pub link: Option<Link>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Remove {
    /// The key that `put` was given, or a key as `list` shows it
    pub key: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Digest {
    /// Files and folders
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Verify {
    /// Check blobs by size alone
    #[arg(long)]
    pub quick: bool,
    /// Remove damaged entries and stray files
    #[arg(long)]
    pub repair: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Prune {
    /// The limit for this once, as in 10GB, 500 MiB or 2g
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_size: Option<u64>,
    /// Remove the remote's oldest objects instead, by --older-than, --max-size or both
    #[arg(long)]
    pub remote: bool,
    /// With --remote: the age at which an object goes, as in 14d or 36h
    #[arg(long, value_name = "AGE", requires = "remote", value_parser = humantime::parse_duration)]
    pub older_than: Option<Duration>,
    /// Say what would go, and remove nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Clear {
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Completions {
    pub shell: clap_complete::Shell,
    #[command(flatten)]
    pub format: Format,
}
