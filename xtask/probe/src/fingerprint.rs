//! A fingerprint of 100 KB with 10 dependencies, beside BLAKE3 alone.

use std::hint::black_box;

use anyhow::Result;
use autocache::internal::core::digest::{ContentHash, InterfaceHash};
use autocache::internal::core::fingerprint::{
    Dependency, DependencyHash, Fingerprint, Part, label,
};

use crate::measure::{content, pair};

pub fn measure() -> Result<()> {
    let source = content(0, 100_000);
    let context = [
        Part::named(label::TOOL, "a2c", [1; 32]),
        Part::new(label::TARGET, "c"),
        Part::new(label::ARGUMENT, "-O2"),
    ];
    let dependency = |number: u8| Dependency {
        name: format!("std:module{number}").into(),
        hash: DependencyHash::Interface(InterfaceHash::from_bytes([number; 32])),
    };
    let dependencies: Vec<Dependency> = (0..10).map(dependency).collect();
    let ours = |_| {
        black_box(
            Fingerprint::new(
                ContentHash::of_source(black_box(&source)),
                &context,
                &dependencies,
            )
            .key(),
        );
        Ok(())
    };
    pair(20_000, ours, |_| {
        black_box(blake3::hash(black_box(&source)));
        Ok(())
    })
}
