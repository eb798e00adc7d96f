//! `autocache plugin`: arguments and printing.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use autocache::internal::{
    Flags, Member, Reuse, Settings, end_process, error, note, parse_size, survive_file_limit, tell,
};
use autocache_core::record::Exit;
use autocache_core::report::Noun;
use autocache_wasi::{Plugin, PluginHost};
use clap::builder::NonEmptyStringValueParser;
use clap::{Parser, ValueHint};

const WRONG_CALL: Exit = Exit::Code(2);
const MAX_STDIN: u64 = 1_000_000_000;

/// Run a WASI plugin in a sandbox, or restore what it did last time
///
/// The plugin sees the current folder as a read-only `/`. It has no network and inherits no variable.
#[derive(Debug, Parser)]
#[command(name = "autocache-wasi", bin_name = "autocache plugin", version)]
struct Arguments {
    /// Let the plugin read a folder, which it sees as NAME if that is given
    #[arg(long, value_name = "FOLDER[::NAME]", value_parser = grant, value_hint = ValueHint::DirPath)]
    dir: Vec<Grant>,
    /// Like --dir, but the whole folder is an input, whichever files the plugin reads
    #[arg(long, value_name = "FOLDER[::NAME]", value_parser = grant, value_hint = ValueHint::DirPath)]
    whole: Vec<Grant>,
    /// Let the plugin read and write a folder
    #[arg(long, value_name = "FOLDER[::NAME]", value_parser = grant, value_hint = ValueHint::DirPath)]
    out: Vec<Grant>,
    /// Set a variable for the plugin
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Read standard input whole, and key on it
    #[arg(long)]
    stdin: bool,
    /// Stop the plugin after this long [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Stop the plugin if it needs more memory [default: 2GB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
    /// Stop the plugin if it writes and prints more [default: 500MB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_output: Option<u64>,
    /// Run, and replace what was stored
    #[arg(long)]
    force: bool,
    /// Run even on a hit, and name the outputs that differ from the stored ones
    #[arg(long, conflicts_with = "force")]
    check: bool,
    /// Run nothing, and print the description that a web page needs to use this plugin's results
    #[arg(long, conflicts_with_all = ["force", "check", "arguments"])]
    describe: bool,
    /// The project, for `list` and `stats`
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// The step's name, for `list` and `explain`
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Say whether it was a hit, and if not, why
    #[arg(short, long)]
    verbose: bool,
    /// A WASI preview 1 module or a WASI 0.2 command component
    #[arg(value_name = "FILE.wasm", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The plugin's arguments
    #[arg(value_name = "ARG", last = true)]
    arguments: Vec<String>,
}

/// A folder, and the name that the plugin sees it under.
type Grant = (PathBuf, Option<PathBuf>);

fn grant(text: &str) -> Result<Grant, &'static str> {
    match text.rsplit_once("::") {
        None if !text.is_empty() => Ok((text.into(), None)),
        Some((folder, name)) if !folder.is_empty() && !name.is_empty() => {
            Ok((folder.into(), Some(name.into())))
        }
        _ => Err("a name is empty"),
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("a plugin inherits no variable, so write it as NAME=VALUE"),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("it is not a number of seconds above zero, or is too large")
}

impl Arguments {
    fn plugin(self) -> Result<Plugin, String> {
        let mut plugin = Plugin::new(self.file);
        plugin
            .args(self.arguments)
            .reuse(match (self.force, self.check) {
                (true, _) => Reuse::Force,
                (_, true) => Reuse::Check,
                _ => Reuse::Allowed,
            });
        for (folder, name) in self.dir {
            match name {
                Some(name) => plugin.dir_as(folder, name),
                None => plugin.dir(folder),
            };
        }
        for (folder, name) in self.whole {
            match name {
                Some(name) => plugin.whole_as(folder, name),
                None => plugin.whole(folder),
            };
        }
        for (folder, name) in self.out {
            match name {
                Some(name) => plugin.out_as(folder, name),
                None => plugin.out(folder),
            };
        }
        for (name, value) in self.env {
            plugin.env(name, value);
        }
        if let Some(time) = self.timeout {
            plugin.timeout(time);
        }
        if let Some(bytes) = self.max_memory {
            plugin.max_memory(bytes);
        }
        if let Some(bytes) = self.max_output {
            plugin.max_output(bytes);
        }
        if let Some(name) = self.name {
            plugin.name(name);
        }
        if self.stdin {
            plugin.stdin(read_stdin().map_err(|cause| format!("--stdin: {cause}"))?);
        }
        Ok(plugin)
    }
}

fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if io::stdin().take(MAX_STDIN + 1).read_to_end(&mut bytes)? as u64 > MAX_STDIN {
        return Err(io::Error::other(
            "standard input is larger than the limit of 1 GB",
        ));
    }
    Ok(bytes)
}

fn run(mut arguments: Arguments, member: &Member) -> Result<Exit, Box<dyn std::error::Error>> {
    let settings = Settings::load(Flags {
        project: arguments.project.take(),
        ..Flags::default()
    })?;
    let verbose = arguments.verbose || settings.debug;
    let host = PluginHost::with(settings.clone());
    if arguments.describe {
        writeln!(io::stdout(), "{}", host.describe(&arguments.plugin()?)?)?;
        return Ok(Exit::SUCCESS);
    }
    let mut report = host.perform(&arguments.plugin()?)?;
    let step = member.take_messages(&mut report, Noun::Step);
    let performed = &report.output;
    performed.error.iter().for_each(error);
    tell(&report, verbose);
    let (reused, made) = (performed.parts_reused, performed.parts_made);
    if verbose && reused + made > 0 {
        note(format_args!("parts: {reused} reused, {made} made"));
    }
    member.log_step(step, &settings, performed.exit == Exit::SUCCESS);
    // Dropping the component would only make a hit slower.
    std::mem::forget(host);
    Ok(performed.exit)
}

fn main() {
    survive_file_limit();
    let member = Member::of_this_process(|wait| note(wait));
    let exit = run(Arguments::parse(), &member).unwrap_or_else(|cause| {
        error(cause);
        WRONG_CALL
    });
    end_process(exit)
}
