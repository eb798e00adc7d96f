//! The file that holds a build's log.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};

use autocache_core::front::build::Context;
use autocache_core::report::Line;

use crate::disk::native_path;

pub(super) fn text_of(line: &Line) -> Vec<u8> {
    let mut text = serde_json::to_vec(line).expect("a line is plain data");
    text.push(b'\n');
    text
}

/// It leaves out a line that a full disk cut short.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Line> {
    let lines = text.split(|&byte| byte == b'\n');
    lines.filter_map(|line| serde_json::from_str(&String::from_utf8_lossy(line)).ok())
}

pub(super) fn read(build: &Context) -> io::Result<Vec<u8>> {
    fs::read(native_path(build.log.as_bytes()))
}

pub(super) fn length(build: &Context) -> u64 {
    fs::metadata(native_path(build.log.as_bytes())).map_or(0, |file| file.len())
}

/// One write, so that the lines of parallel steps do not mix. A lost line costs only a row of the report.
pub(super) fn add(build: &Context, line: &Line) {
    let append = || -> io::Result<()> {
        let mut file = OpenOptions::new()
            .append(true)
            .open(native_path(build.log.as_bytes()))?;
        let (mut text, length) = (text_of(line), file.metadata()?.len());
        match line {
            Line::End { .. } => {}
            _ if length >= build.log_room => return Ok(()),
            _ if length + text.len() as u64 >= build.log_room => text.extend(text_of(&Line::Full)),
            _ => {}
        }
        file.write_all(&text)
    };
    let _ = append();
}
