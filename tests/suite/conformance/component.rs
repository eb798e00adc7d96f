//! The component as a file.

use autocache_wasi::CORE_COMPONENT;
use wit_component::DecodedWasm;

#[test]
fn it_imports_only_the_file_capability() {
    let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(CORE_COMPONENT) else {
        panic!("not a component");
    };
    let world = &resolve.worlds[world];
    let imports: Vec<_> = world
        .imports
        .keys()
        .map(|key| resolve.name_world_key(key))
        .collect();
    assert_eq!(
        imports,
        ["autocache:cache/types@1.0.0", "autocache:cache/files@1.0.0"]
    );
    let types = resolve.interfaces.iter().map(|(_, interface)| interface);
    let types = types.filter(|interface| interface.name.as_deref() == Some("types"));
    assert_eq!(
        types.map(|types| types.functions.len()).collect::<Vec<_>>(),
        [0]
    );
}

#[test]
fn it_is_under_400_kb() {
    assert!(
        CORE_COMPONENT.len() < 400_000,
        "{} bytes",
        CORE_COMPONENT.len()
    );
}
