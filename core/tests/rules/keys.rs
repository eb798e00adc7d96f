//! The key encoding, held to the vectors in `docs/format.md`.

use autocache_core::base::{ContentHash, Digest, InterfaceHash, Key};
use autocache_core::front::{EnvironmentRules, Variable};
use autocache_core::record::{
    Dependency, DependencyHash, Fingerprint, Observation, Part, State, context_hash,
    dependency_hash,
};
use proptest::prelude::*;

use crate::memory::path;

/// The encoding as the manual gives it, written apart from the code under test.
fn specified(context: &str, fields: &[&[u8]]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new_derive_key(context);
    for field in fields {
        hasher
            .update(&(field.len() as u64).to_le_bytes())
            .update(field);
    }
    hasher.finalize().into()
}

fn interface(name: &str, byte: u8) -> Dependency {
    Dependency {
        name: name.into(),
        hash: DependencyHash::Interface(InterfaceHash::from_bytes([byte; 32])),
    }
}

#[test]
fn hashes_follow_the_specification_and_match_the_golden_vectors() {
    let digest = Digest::of("hello");
    let inputs = [
        Observation {
            path: path("src"),
            state: State::Folder,
        },
        Observation {
            path: path("src/a.c"),
            state: State::File {
                digest,
                mode: 0o644,
            },
        },
    ];
    let context = [
        Part::new("argument", "-O2"),
        Part::secret("variable", "CC", b"gcc"),
    ];
    let dependencies = [
        Dependency {
            name: "b".into(),
            hash: DependencyHash::Fingerprint(Key::from_bytes([2; 32])),
        },
        interface("a", 1),
    ];
    let fingerprint = Fingerprint::new(ContentHash::of_inputs(&inputs), &context, &dependencies);

    let secret = blake3::derive_key("autocache 1 secret", b"gcc");
    let levels = [
        specified(
            "autocache 1 content: inputs",
            &[
                b"src",
                b"folder",
                b"src/a.c",
                b"file",
                digest.as_bytes(),
                &0o644u32.to_le_bytes(),
            ],
        ),
        specified(
            "autocache 1 context",
            &[
                &[1, 0, 0, 0],
                b"argument",
                b"",
                b"-O2",
                b"variable",
                b"CC",
                &secret,
            ],
        ),
        specified(
            "autocache 1 dependencies",
            &[b"a", b"interface", &[1; 32], b"b", b"fingerprint", &[2; 32]],
        ),
    ];
    let vectors = [
        ("digest", *digest.as_bytes(), blake3::hash(b"hello").into()),
        (
            "source",
            *ContentHash::of_source("hello").as_bytes(),
            blake3::derive_key("autocache 1 content: source", b"hello"),
        ),
        ("inputs", *fingerprint.content.as_bytes(), levels[0]),
        ("context", *fingerprint.context.as_bytes(), levels[1]),
        (
            "dependencies",
            *fingerprint.dependencies.as_bytes(),
            levels[2],
        ),
        (
            "key",
            *fingerprint.key().as_bytes(),
            specified(
                "autocache 1 key",
                &levels.each_ref().map(|level| &level[..]),
            ),
        ),
    ];
    let mut table = String::new();
    for (name, ours, expected) in vectors {
        assert_eq!(ours, expected, "{name}");
        table += &format!("    {name:<14}{}\n", Digest::from_bytes(ours));
    }
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/format.md")).unwrap();
    assert!(
        manual.contains(&table),
        "these are not the vectors in docs/format.md:\n{table}"
    );
}

#[test]
fn an_interface_and_a_source_with_the_same_bytes_are_different_content() {
    assert_ne!(
        ContentHash::of_source([7; 32]),
        ContentHash::of_interface_only(InterfaceHash::from_bytes([7; 32]))
    );
}

#[test]
fn ignoring_a_variable_is_not_the_same_as_not_having_it() {
    let set = [Variable {
        name: "MODE".into(),
        value: "fast".into(),
    }];
    let ignoring = EnvironmentRules {
        ignored: vec!["MO*".into()],
        ..EnvironmentRules::default()
    };
    assert_eq!(ignoring.parts(&set), ignoring.parts(&[]));
    assert_ne!(ignoring.parts(&set), EnvironmentRules::default().parts(&[]));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn arguments_count_by_order_and_by_where_they_are_split(one in prop::collection::vec("[ab]{0,2}", 0..3), other in prop::collection::vec("[ab]{0,2}", 0..3)) {
        let hash = |arguments: &[String]| context_hash(&arguments.iter().map(|text| Part::new("argument", text)).collect::<Vec<_>>());
        prop_assert_eq!(hash(&one) == hash(&other), one == other);
    }

    #[test]
    fn dependencies_count_by_name_and_hash_but_not_by_order(order in Just(vec![0u8, 1, 2, 3]).prop_shuffle()) {
        let named = |number: u8, byte: u8| interface(&number.to_string(), byte);
        let sorted: Vec<_> = (0..4).map(|number| named(number, number)).collect();
        let shuffled: Vec<_> = order.iter().map(|&number| named(number, number)).collect();
        let swapped: Vec<_> = (0..4).zip(&order).map(|(number, &byte)| named(number, byte)).collect();
        prop_assert_eq!(dependency_hash(&shuffled), dependency_hash(&sorted));
        prop_assert_eq!(dependency_hash(&swapped) == dependency_hash(&sorted), order.is_sorted());
    }
}
