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
        rows.iter()
            .map(|row| row[column].width())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .zip(aligns)
            .map(|((cell, width), align)| {
                let padding = " ".repeat(width - cell.width());
                match align {
                    Align::Left => format!("{cell}{padding}"),
                    Align::Right => format!("{padding}{cell}"),
                }
            });
        format!(
            "{indent}{}\n",
            cells.collect::<Vec<_>>().join("  ").trim_end()
        )
    };
    rows.iter().map(line).collect()
}

/// A label and its value on each line.
pub fn fields<'a>(indent: &str, rows: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(
        indent,
        [Align::Left; 2],
        rows.into_iter().map(|(label, value)| [label.into(), value]),
    )
}
