//! Aligned columns.

use unicode_width::UnicodeWidthStr;

use crate::output::plain;

#[derive(Debug, Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Lays `rows` out with two spaces between columns, and `indent` before each line.
pub fn table<const N: usize>(
    indent: &str,
    aligns: [Align; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = rows
        .into_iter()
        .map(|row| row.map(|cell| plain(&cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells: [String; N] = std::array::from_fn(|column| {
            let padding = " ".repeat(widths[column] - row[column].width());
            match aligns[column] {
                Align::Left => format!("{}{padding}", row[column]),
                Align::Right => format!("{padding}{}", row[column]),
            }
        });
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table whose first row is `titles`.
pub fn titled<const N: usize>(
    titles: [&str; N],
    aligns: [Align; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let titles = std::iter::once(titles.map(String::from));
    table("", aligns, titles.chain(rows))
}

/// A label and its value on each line.
pub fn fields<'a>(rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let rows = rows.into_iter().map(|(label, value)| [label.into(), value]);
    table("", [Align::Left; 2], rows)
}
