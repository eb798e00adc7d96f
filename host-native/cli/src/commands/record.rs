//! Shows one record, for `inspect`.

use std::collections::HashSet;
use std::time::Duration;

use autocache::internal::Entry;
use autocache_core::base::show;
use autocache_core::record::{Blob, DependencyHash, Made, Observation, Part, Record, State, label};
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{age, count, duration, size};
use crate::table::{Align, fields, table};

const SYSTEM_FOLDERS: [&str; 9] = [
    "bin", "etc", "lib", "lib32", "lib64", "nix", "opt", "sbin", "usr",
];

/// An input, an output, a deletion or a captured stream.
#[derive(Default, Serialize)]
struct Item {
    path: String,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
}

fn octal(mode: u32) -> Option<String> {
    Some(format!("{mode:04o}"))
}

impl Item {
    fn new(path: impl ToString, kind: &'static str) -> Self {
        Self {
            path: path.to_string(),
            kind,
            ..Self::default()
        }
    }

    fn blob(path: impl ToString, kind: &'static str, blob: Blob) -> Self {
        Self {
            digest: Some(blob.digest.to_string()),
            size_bytes: Some(blob.size),
            ..Self::new(path, kind)
        }
    }

    fn observed(seen @ Observation { state, .. }: &Observation) -> Self {
        let mut item = Self::new(seen.subject(), state.label());
        item.digest = state.digest().map(|digest| digest.to_string());
        match state {
            State::File { mode, .. } | State::Mode(mode) => item.mode = octal(*mode),
            State::Link(target) => item.target = Some(show(target)),
            State::Alias(target) => item.target = Some(target.to_string()),
            _ => {}
        }
        item
    }

    fn row(&self) -> [String; 5] {
        let path = self.target.as_ref().map_or(self.path.clone(), |target| {
            format!("{} -> {target}", self.path)
        });
        let digest = self.digest.as_ref().map(|digest| format!("{digest:.12}"));
        let [mode, size, digest] =
            [self.mode.clone(), self.size_bytes.map(size), digest].map(Option::unwrap_or_default);
        [self.kind.into(), mode, size, digest, path]
    }
}

/// The record's lists of paths, by their names in JSON.
fn sections(record: &Record) -> [(&'static str, Vec<Item>); 4] {
    let kept = Vec::from_iter(record.trees.iter().flat_map(|tree| tree.observations()));
    let inputs = record.step.inputs.iter().chain(&record.observations);
    let inputs = inputs.chain(&kept).map(Item::observed).collect();
    let (mut outputs, mut deletions) = (Vec::new(), Vec::new());
    for tree in &record.trees {
        let written: HashSet<_> = tree.outputs.iter().map(|output| &output.path).collect();
        deletions.extend(
            tree.deletions
                .iter()
                .filter(|deletion| !written.contains(&deletion.path))
                .map(|deletion| Item::new(tree.named.join(&deletion.path), "deleted")),
        );
        outputs.extend(tree.outputs.iter().map(|output| {
            let path = tree.named.join(&output.path);
            match &output.made {
                Made::File { blob, mode } => Item {
                    mode: octal(*mode),
                    ..Item::blob(path, "file", *blob)
                },
                Made::Link(target) => Item {
                    target: Some(show(target)),
                    ..Item::new(path, "link")
                },
                Made::Folder { mode } => Item {
                    mode: mode.and_then(octal),
                    ..Item::new(path, "folder")
                },
            }
        }));
    }
    outputs.extend(record.artifacts.iter().map(|artifact| Item {
        mode: octal(artifact.mode),
        ..Item::blob(&artifact.name, "file", artifact.blob)
    }));
    let streams = [
        ("stdout", record.transcript.stdout),
        ("stderr", record.transcript.stderr),
    ];
    let printed = streams
        .into_iter()
        .filter_map(|(name, blob)| Some(Item::blob(name, "stream", blob?)))
        .collect();
    [
        ("inputs", inputs),
        ("outputs", outputs),
        ("deletions", deletions),
        ("printed", printed),
    ]
}

/// Each part of the key as its label, name and value.
fn parts(record: &Record) -> Vec<[String; 3]> {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let part = |part: &Part| {
        let value = if label::holds_hash(&part.label) {
            hex(&part.value)
        } else {
            show(&part.value)
        };
        [part.label.clone(), show(&part.name), value]
    };
    let dependencies = record.step.dependencies.iter().map(|dependency| {
        let hash = match dependency.hash {
            DependencyHash::Fingerprint(key) => key.to_string(),
            DependencyHash::Interface(hash) => hash.to_string(),
        };
        ["dependency".into(), show(&dependency.name), hash]
    });
    let context = record.step.context.iter().map(part);
    context.chain(dependencies).collect()
}

pub(super) fn to_json(entry: &Entry, record: &Record) -> Value {
    let mut json = super::entries::to_json(entry);
    json["found"] = true.into();
    json["context"] = parts(record)
        .into_iter()
        .map(|[label, name, value]| json!({ "label": label, "name": name, "value": value }))
        .collect();
    let binding = record.conditions.binding.as_ref();
    json["bound_because"] = json!(binding.map(|binding| &binding.reason));
    for (name, items) in sections(record) {
        json[name] = json!(items);
    }
    json
}

/// Unless it `lists_all`, the inputs in the system's folders are only counted.
pub(super) fn text(entry: &Entry, record: &Record, lists_all: bool) -> String {
    use Align::{Left, Right};
    let summary = [
        ("Key", entry.key.to_string()),
        ("Name", entry.name().into()),
        ("Type", entry.labels.kind.clone()),
        ("Project", entry.labels.project.clone()),
        ("Size", size(entry.size)),
        ("Took", duration(Duration::from_nanos(entry.duration))),
        ("Stored", age(entry.created)),
        ("Used", age(entry.last_used)),
        ("Hits", entry.uses.to_string()),
    ];
    let binding = record.conditions.binding.as_ref();
    let binding = binding.map(|binding| ("Elsewhere", binding.reason.to_string()));
    let mut text = fields(summary.into_iter().chain(binding));
    let parts = parts(record).into_iter().map(|[label, name, value]| {
        let value = if label::holds_hash(&label) || label == "dependency" {
            format!("{value:.12}")
        } else {
            value
        };
        [label, format!("{name} {value}").trim().into()]
    });
    text += &format!("\nContext\n{}", table("  ", [Left; 2], parts));
    for (name, items) in sections(record) {
        if !items.is_empty() {
            let title = name[..1].to_uppercase() + &name[1..];
            text += &format!("\n{title}\n");
            let is_folded = |item: &&Item| {
                let top = item
                    .path
                    .strip_prefix('/')
                    .and_then(|rest| rest.split('/').next());
                !lists_all
                    && name == "inputs"
                    && top.is_some_and(|top| SYSTEM_FOLDERS.contains(&top))
            };
            let (folded, listed): (Vec<_>, Vec<_>) = items.iter().partition(is_folded);
            text += &table(
                "  ",
                [Left, Left, Right, Left, Left],
                listed.into_iter().map(Item::row),
            );
            if !folded.is_empty() {
                text += &format!(
                    "  {} in the system's folders; --all lists them\n",
                    count(folded.len() as u64, "path", "paths")
                );
            }
        }
    }
    text
}
