//! Fixed vectors, worked out from the format and not by `core`. Stores in the field depend on them:
//! one may change only with the format's version.
//!
//! In `golden.json` the source of a hash is the bytes 0, 1, … 250, 0, … up to its length, and a
//! file that is `null` is a folder.

use autocache_core::base::{Kind, Path};
use autocache_core::gc::{GcEntry, Limits, RECENT, Recent, Usage};
use autocache_core::lookup::Lookup;
use autocache_core::record::{CurrentConditions, Dependency, DependencyHash, Part};
use serde_json::{Value, from_value, json};

use crate::ask;
use crate::memory::{Memory, Node};

fn golden(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("golden.json")).unwrap()[name].take()
}

fn each(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn hashes() {
    for case in each(&golden("hashes")) {
        let source: Vec<u8> = (0..case["length"].as_u64().unwrap())
            .map(|at| (at % 251) as u8)
            .collect();
        assert_eq!(json!(ask(|core| core.digest(&source))), case["digest"]);
        assert_eq!(json!(ask(|core| core.content(&source))), case["content"]);
    }
    for case in each(&golden("listings")) {
        let names: Vec<_> = each(&case["names"])
            .iter()
            .map(|name| text(name).into())
            .collect();
        assert_eq!(json!(ask(|core| core.listing(&names))), case["hash"]);
    }
}

#[test]
fn keys() {
    let part = |part: &Value| Part::named(text(&part[0]), text(&part[1]), text(&part[2]));
    let dependency = |dependency: &Value| Dependency {
        name: text(&dependency[0]).into(),
        hash: match text(&dependency[1]) {
            "interface" => DependencyHash::Interface(text(&dependency[2]).parse().unwrap()),
            _ => DependencyHash::Fingerprint(text(&dependency[2]).parse().unwrap()),
        },
    };
    for case in each(&golden("keys")) {
        let context: Vec<_> = each(&case["context"]).iter().map(part).collect();
        let dependencies: Vec<_> = each(&case["dependencies"]).iter().map(dependency).collect();
        let source = text(&case["source"]).as_bytes();
        let levels = ask(|core| core.fingerprint(core.content(source), &context, &dependencies));
        assert_eq!(
            json!([levels.content, levels.context, levels.dependencies]),
            case["levels"]
        );
        assert_eq!(json!(ask(|core| core.key(&levels))), case["key"]);
    }
}

#[test]
fn a_record_and_its_verdicts() {
    let golden = golden("record");
    let key = text(&golden["key"]).parse().unwrap();
    let document = hex::decode(text(&golden["document"])).unwrap();
    let record = ask(|core| core.candidates(key, &document))
        .intact
        .remove(0)
        .record;
    assert_eq!(ask(|core| core.admit(&[], &record)).document, document);

    let lookup = Lookup {
        key,
        document: &document,
        current: CurrentConditions::NONE,
        outputs: &[],
        fences: &[],
        now: 0,
    };
    for case in each(&golden["verdicts"]) {
        let mut files = Memory::default();
        for (path, bytes) in case["files"].as_object().unwrap() {
            let kind = if bytes.is_null() {
                Kind::Folder
            } else {
                Kind::File
            };
            files.nodes.insert(
                Path::new(path.clone()),
                Node::new(kind, bytes.as_str().unwrap_or(""), 0),
            );
        }
        let verdict = ask(|core| core.select(&files, &lookup));
        let reasons = verdict
            .rejected
            .iter()
            .flat_map(|rejection| &rejection.reasons);
        let reasons: Vec<_> = reasons
            .map(|reason| [&reason.kind, &reason.subject])
            .collect();
        assert_eq!(json!(reasons), case["reasons"]);
        assert_eq!(verdict.matched.is_some(), reasons.is_empty());
    }
}

#[test]
fn gc_plans() {
    let golden = golden("gc");
    let entry = |case: &Value| {
        let mut entry = GcEntry::default();
        entry.last_used = -case["days"].as_i64().unwrap() * (RECENT / 7);
        entry.blobs = from_value(case["blobs"].clone()).unwrap();
        entry
    };
    let usage = Usage {
        entries: each(&golden["entries"]).iter().map(entry).collect(),
        blobs: from_value(golden["blobs"].clone()).unwrap(),
    };
    for case in each(&golden["plans"]) {
        let recent = if case["protect_recent"] == true {
            Recent::Protected
        } else {
            Recent::Yield
        };
        let limits = Limits {
            max_size: case["max_size"].as_u64().unwrap(),
            recent,
            now: 0,
        };
        let plan = ask(|core| core.plan_gc(&usage, &limits));
        assert_eq!(
            json!([plan.evict, plan.size_after]),
            json!([case["evict"], case["size_after"]])
        );
    }
}
