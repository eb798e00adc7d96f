//! Reads the `[[step]]` tables of a settings file.

use std::fmt;

use autocache_core::base::pattern;
use autocache_core::front::{StepRule, check_variable_name};
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use super::file::SettingsFile;
use crate::error::Result;

type Texts = Vec<Spanned<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[step]] table")]
pub(super) struct Table {
    program: Option<Spanned<String>>,
    package: Option<Spanned<String>>,
    cache: Option<bool>,
    deterministic: Option<bool>,
    #[serde(default)]
    ignore: Texts,
    #[serde(default)]
    env: Texts,
    #[serde(default)]
    ignore_env: Texts,
}

/// Says how to write the tables if they are not a list, as after `[step]`.
pub(super) fn tables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Spanned<Table>>, D::Error> {
    struct Tables;

    impl<'de> Visitor<'de> for Tables {
        type Value = Vec<Spanned<Table>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("rules that each start with [[step]], in double brackets")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, tables: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(tables))
        }
    }

    deserializer.deserialize_seq(Tables)
}

pub(super) fn check(tables: &[Spanned<Table>], file: &SettingsFile) -> Result<Vec<StepRule>> {
    let checked = |text: &Spanned<String>, key: &str, test: &dyn Fn(&str) -> Result<(), String>| {
        let value = text.get_ref();
        let wrong = |problem| {
            file.error(
                text.span(),
                format_args!("`{value}` cannot be in `{key}`: {problem}"),
            )
        };
        test(value).map(|()| value.clone()).map_err(wrong)
    };
    let rule = |table: &Spanned<Table>| {
        let Table {
            program,
            package,
            cache,
            deterministic,
            ignore,
            env,
            ignore_env,
        } = table.get_ref();
        let all = |texts: &Texts, key, test: &dyn Fn(&str) -> _| {
            texts
                .iter()
                .map(|text| checked(text, key, test))
                .collect::<Result<_>>()
        };
        let unkeyed_name = |one: &str| match env.iter().any(|keyed| keyed.get_ref() == one) {
            true => Err("it is in `env` too, which keeps it in the key".into()),
            false => check_name(one),
        };
        if program.is_none() && package.is_none() {
            return Err(file.error(
                table.span(),
                "a [[step]] rule needs a `program`, a `package` or both",
            ));
        }
        let one = |text: &Option<_>, key, test: &dyn Fn(&str) -> _| {
            text.as_ref()
                .map(|text| checked(text, key, test))
                .transpose()
        };
        Ok(StepRule {
            origin: file.position(table.span()),
            program: one(program, "program", &check_program)?,
            package: one(package, "package", &check_package)?,
            cache: *cache,
            deterministic: *deterministic,
            ignore: all(ignore, "ignore", &check_path)?,
            env: all(env, "env", &check_name)?,
            ignore_env: all(ignore_env, "ignore_env", &unkeyed_name)?,
        })
    };
    tables.iter().map(rule).collect()
}

/// A name that can match no variable would leave the one that was meant out of the key, with no sign of it.
fn check_name(text: &str) -> Result<(), String> {
    if text.starts_with('$') {
        return Err("write the variable's name without the `$`".into());
    } else if text.contains(' ') || (text.contains(',') && !text.contains('{')) {
        return Err("give each name its own quotes, as in [\"A\", \"B\"]".into());
    }
    Ok(check_variable_name(text)?)
}

fn check_path(text: &str) -> Result<(), String> {
    if text.starts_with('$') {
        return Err("variables are not expanded; `~/` stands for the home folder".into());
    } else if text != text.trim() {
        return Err("it starts or ends with a space".into());
    } else if (text.split('\\').skip(1)).any(|rest| rest.starts_with(char::is_alphanumeric)) {
        return Err("separate folders with `/`".into());
    }
    pattern::check(text.as_bytes())
}

fn check_program(text: &str) -> Result<(), String> {
    check_path(text)?;
    if text.contains(' ') {
        return Err(
            "name one program or script, without arguments; `?` matches a space in its path".into(),
        );
    } else if text.ends_with('/') || text.starts_with("~/") {
        return Err(
            "give a program's name, or a pattern for its path from the root, as in `tools/*.py`"
                .into(),
        );
    }
    Ok(())
}

fn check_package(text: &str) -> Result<(), String> {
    if text.contains([' ', '/', '@']) {
        return Err("give one package's name, without a version or a path".into());
    }
    pattern::check(text.as_bytes())
}
