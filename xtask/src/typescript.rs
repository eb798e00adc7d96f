//! An npm workspace of five TypeScript packages that use real libraries. `tsc` builds each, and Vite bundles the last.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::npm;
use crate::process::Run;

const TOOLS: [&str; 5] = [
    "esbuild@0.28.2",
    "eslint@9.39.5",
    "jest@30.5.2",
    "typescript@6.0.3",
    "vite@8.4.6",
];
const LIBRARIES: [&str; 4] = [
    "date-fns@4.1.0",
    "preact@10.27.2",
    "rxjs@7.8.2",
    "zod@4.1.12",
];

/// Each package, after those that it uses: its name, what it imports, and its source.
const SOURCES: [(&str, &[&str], &str); 5] = [
    (
        "schema",
        &["zod"],
        r#"import { z } from "zod";
export const Task = z.object({ title: z.string().min(1), due: z.coerce.date() });
export type Task = z.infer<typeof Task>;
"#,
    ),
    (
        "dates",
        &["date-fns"],
        r#"import { addDays, format } from "date-fns";
export const reminder = (due: Date): string => format(addDays(due, -1), "yyyy-MM-dd");
"#,
    ),
    (
        "store",
        &["rxjs", "@tasks/schema"],
        r#"import { type Observable, map, of, toArray } from "rxjs";
import { Task } from "@tasks/schema";
export const load = (...rows: unknown[]): Observable<Task[]> =>
  of(...rows).pipe(map((row) => Task.parse(row)), toArray());
"#,
    ),
    (
        "view",
        &["preact", "@tasks/dates", "@tasks/schema"],
        r#"import { type ComponentChild, h } from "preact";
import { reminder } from "@tasks/dates";
import type { Task } from "@tasks/schema";
export const list = (tasks: Task[]): ComponentChild =>
  h("ul", null, tasks.map((task) => h("li", null, `${task.title} ${reminder(task.due)}`)));
"#,
    ),
    (
        "app",
        &["preact", "@tasks/store", "@tasks/view"],
        r#"import { render } from "preact";
import { load } from "@tasks/store";
import { list } from "@tasks/view";
load({ title: "Water the plants", due: "2030-01-02" }).subscribe((tasks) => render(list(tasks), document.body));
"#,
    ),
];

/// The page that a whole build makes.
pub const PAGE: &str = "packages/app/dist/index.html";

/// The packages' folders from the root, in an order in which they can be built.
pub fn packages() -> impl Iterator<Item = String> {
    SOURCES.iter().map(|(name, ..)| format!("packages/{name}"))
}

/// What a package's `build` script runs, and the folders that it makes.
pub fn build_of(package: &str) -> (&'static str, &'static [&'static str]) {
    match package.ends_with("/app") {
        true => ("tsc && vite build", &["lib", "dist"]),
        false => ("tsc", &["lib"]),
    }
}

/// A `node_modules` folder with the tools and the libraries.
pub fn installed() -> Result<PathBuf> {
    npm::installed("typescript", &[&TOOLS[..], &LIBRARIES].concat())
}

/// Lays out the workspace in `root`, as `npm install` leaves it.
pub fn checkout(root: &Path) -> Result<()> {
    let installed = installed()?;
    fs::create_dir_all(root)?;
    Command::new("cp")
        .arg("-a")
        .arg(&installed)
        .arg(root)
        .run()?;
    fs::create_dir(root.join("node_modules/@tasks"))?;
    let write = |name: &str, value: &Value| fs::write(root.join(name), format!("{value:#}\n"));
    let mut lock: Value =
        serde_json::from_slice(&fs::read(installed.with_file_name("package-lock.json"))?)?;
    for (folder, (name, imports, source)) in packages().zip(SOURCES) {
        fs::create_dir_all(root.join(&folder).join("src"))?;
        fs::write(root.join(&folder).join("src/index.ts"), source)?;
        let dependencies = Map::from_iter(imports.iter().map(|&name| (name.into(), "*".into())));
        let package = json!({
            "name": format!("@tasks/{name}"), "version": "1.0.0", "type": "module", "exports": "./lib/index.js",
            "scripts": {"build": build_of(&folder).0}, "dependencies": dependencies,
        });
        write(&format!("{folder}/package.json"), &package)?;
        let options = json!({
            "strict": true, "declaration": true, "skipLibCheck": true, "module": "nodenext", "rootDir": "src", "outDir": "lib",
        });
        write(
            &format!("{folder}/tsconfig.json"),
            &json!({"compilerOptions": options, "include": ["src"]}),
        )?;
        let link = format!("node_modules/@tasks/{name}");
        Command::new("ln")
            .args(["-s", &format!("../../{folder}"), &link])
            .current_dir(root)
            .run()?;
        lock["packages"][link] = json!({"resolved": folder, "link": true});
        lock["packages"][folder] = package;
    }
    fs::write(
        root.join("packages/app/index.html"),
        "<script type=\"module\" src=\"/lib/index.js\"></script>\n",
    )?;
    write("package-lock.json", &lock)?;
    let workspace = json!({
        "name": "tasks", "private": true, "packageManager": "npm@10.0.0", "workspaces": Vec::from_iter(packages()),
    });
    Ok(write("package.json", &workspace)?)
}
