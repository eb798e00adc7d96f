//! A plugin with its options, as one word of text. With it, a host that has neither the plugin's file nor its folders makes the
//! same keys as one that has.

use crate::base::envelope;
use crate::record::{Part, Step};

const DESCRIPTION: &str = "autocache 1 plugin description";

/// `step` has no arguments.
pub fn describe(step: &Step) -> String {
    let bytes = envelope::seal(DESCRIPTION, step);
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The step that calls a described plugin with `arguments`. `None` if the text is no description.
pub fn described(description: &str, arguments: &[String]) -> Option<Step> {
    let pairs = description.trim_ascii().as_bytes().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    let mut step: Step = envelope::open(DESCRIPTION, &bytes.collect::<Option<Vec<u8>>>()?)?;
    step.context.extend(arguments.iter().map(Part::argument));
    Some(step)
}
