//! What a miss costs. `cargo xtask bench miss` runs these groups and no others.

pub mod builds;
pub mod cores;
pub mod steps;
