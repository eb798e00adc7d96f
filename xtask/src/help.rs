//! The command's help, as clap prints it.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;

pub struct Page {
    /// As it is typed: `autocache run`.
    pub command: String,
    pub text: String,
}

/// The help of `autocache`, then that of each command that it lists.
pub fn pages(autocache: &Path) -> Result<Vec<Page>> {
    let page = |name: Option<&str>| -> Result<Page> {
        Ok(Page {
            command: ["autocache"]
                .into_iter()
                .chain(name)
                .collect::<Vec<_>>()
                .join(" "),
            text: Command::new(autocache).args(name).arg("--help").read()?,
        })
    };
    let list = page(None)?.text;
    let lines = list.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let names = names.filter(|name| *name != "help").map(Some);
    [None].into_iter().chain(names).map(page).collect()
}
