//! What the development tasks and the end-to-end tests share.

pub mod cargo;
pub mod debian;
pub mod dist;
pub mod esbuild;
pub mod guests;
pub mod help;
pub mod lua;
pub mod npm;
pub mod process;
pub mod projects;
pub mod pypi;
pub mod scratch;
pub mod servers;
pub mod typescript;
