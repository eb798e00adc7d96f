//! A fingerprint of 100 KB with 10 dependencies, beside BLAKE3 alone.

use std::hint::black_box;

use anyhow::Result;
use autocache::{
    CompilationTarget, Dependency, Fingerprint, InterfaceHash, ToolIdentity, TranspilationLang,
};

use crate::measure::{content, pair};

pub fn measure() -> Result<()> {
    let source = content(0, 100_000);
    let target =
        CompilationTarget::transpilation(TranspilationLang::C, ToolIdentity::new("a2c", "1.0"))
            .with_flags(["-O2"]);
    let dependency = |number: u8| {
        Dependency::interface(
            format!("std:module{number}"),
            InterfaceHash::from_bytes([number; 32]),
        )
    };
    let dependencies: Vec<Dependency> = (0..10).map(dependency).collect();
    let ours = |_| {
        black_box(Fingerprint::compute(black_box(&source), &target, &dependencies).target_hash());
        Ok(())
    };
    pair(20_000, ours, |_| {
        black_box(blake3::hash(black_box(&source)));
        Ok(())
    })
}
