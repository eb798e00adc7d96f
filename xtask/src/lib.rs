//! Fixtures that the development tasks and the end-to-end tests share.

pub mod esbuild;
pub mod guests;
pub mod lua;
pub mod servers;
