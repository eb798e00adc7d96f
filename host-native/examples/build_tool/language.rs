//! A small language of integer functions, and its translation to C.
//!
//! ```text
//! import math
//! pub fn area(w, h) = w * h
//! fn fact(n) = if n < 2 then 1 else n * fact(n - 1)
//! pub fn main() = math.square(area(2, fact(3)))
//! ```

use std::collections::BTreeMap;
use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};
use autocache::{CSource, Digest, InterfaceHash};

pub struct Module {
    pub name: String,
    pub source: String,
    pub imports: Vec<String>,
    functions: Vec<Function>,
}

struct Function {
    name: String,
    is_public: bool,
    parameters: Vec<String>,
    /// Its tokens. They are parsed only when the module is transpiled.
    body: Vec<String>,
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic())
        && token.chars().all(|c| c.is_ascii_alphanumeric())
}

fn tokens(line: &str) -> Vec<String> {
    let code = line.split('#').next().unwrap_or_default();
    let spaced: String = code
        .chars()
        .map(|c| {
            if c.is_ascii_alphanumeric() {
                c.into()
            } else {
                format!(" {c} ")
            }
        })
        .collect();
    spaced.split_whitespace().map(String::from).collect()
}

impl Module {
    /// Reads the declarations, which is all that the interface needs.
    pub fn parse(name: &str, source: String) -> Result<Self> {
        let (mut imports, mut functions) = (Vec::new(), Vec::new());
        for (line, number) in source.lines().zip(1..) {
            let tokens = tokens(line);
            let tokens: Vec<&str> = tokens.iter().map(String::as_str).collect();
            let is_public = tokens.first() == Some(&"pub");
            let (head, body) = tokens.split_at(
                tokens
                    .iter()
                    .position(|token| *token == "=")
                    .unwrap_or(tokens.len()),
            );
            match (&head[usize::from(is_public)..], body) {
                ([], []) => {}
                (["import", import], []) if is_name(import) => imports.push(import.to_string()),
                (["fn", name, "(", parameters @ .., ")"], ["=", body @ ..]) if is_name(name) => {
                    functions.push(Function {
                        name: name.to_string(),
                        is_public,
                        parameters: parameters
                            .iter()
                            .filter(|token| is_name(token))
                            .map(ToString::to_string)
                            .collect(),
                        body: body.iter().map(ToString::to_string).collect(),
                    })
                }
                _ => bail!("{name}.calc:{number}: expected `import NAME` or `fn NAME(…) = …`"),
            }
        }
        Ok(Self {
            name: name.into(),
            source,
            imports,
            functions,
        })
    }

    fn signature(&self, function: &Function) -> String {
        let parameters: Vec<String> = function
            .parameters
            .iter()
            .map(|name| format!("long _{name}"))
            .collect();
        let parameters = if parameters.is_empty() {
            "void".into()
        } else {
            parameters.join(", ")
        };
        format!(
            "{}long {}_{}({parameters})",
            if function.is_public { "" } else { "static " },
            self.name,
            function.name
        )
    }

    fn declarations(&self, are_public: bool) -> String {
        let functions = self
            .functions
            .iter()
            .filter(|function| function.is_public == are_public);
        functions
            .map(|function| self.signature(function) + ";\n")
            .collect()
    }

    /// Covers all that a dependent can see: the public functions' names and parameters.
    pub fn interface_hash(&self) -> InterfaceHash {
        InterfaceHash::from_bytes(*Digest::of(self.declarations(true)).as_bytes())
    }

    /// `main` gets no header, since nothing can import it.
    pub fn transpile(&self, modules: &BTreeMap<String, Module>) -> Result<CSource> {
        let mut c: String = self
            .imports
            .iter()
            .map(|import| format!("#include \"{import}.h\"\n"))
            .collect();
        c += &(self.declarations(true) + &self.declarations(false));
        for function in &self.functions {
            let mut parser = Parser {
                tokens: function.body.iter().peekable(),
                module: self,
                function,
                modules,
            };
            let body = parser
                .expression()
                .and_then(|body| parser.expect("").map(|()| body));
            let body = body.with_context(|| format!("in {}.{}", self.name, function.name))?;
            c += &format!("{} {{ return {body}; }}\n", self.signature(function));
        }
        Ok(match self.name.as_str() {
            "main" => CSource::new(
                c + "#include <stdio.h>\nint main(void) { printf(\"%ld\\n\", main_main()); }\n",
            ),
            _ => CSource::new(c).with_header(self.declarations(true)),
        })
    }
}

struct Parser<'a> {
    tokens: Peekable<std::slice::Iter<'a, String>>,
    module: &'a Module,
    function: &'a Function,
    modules: &'a BTreeMap<String, Module>,
}

impl<'a> Parser<'a> {
    /// The empty token is the end of the line.
    fn next(&mut self) -> &'a str {
        self.tokens.next().map_or("", String::as_str)
    }

    fn take(&mut self, wanted: &str) -> bool {
        self.tokens.next_if(|token| *token == wanted).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        let found = self.next();
        ensure!(found == wanted, "expected `{wanted}`, found `{found}`");
        Ok(())
    }

    /// Operators mean what they do in C, precedence included.
    fn expression(&mut self) -> Result<String> {
        let mut c = self.operand()?;
        while let Some(operator) = self
            .tokens
            .next_if(|token| "+-*/%<>".contains(token.as_str()))
        {
            c += &format!(" {operator} {}", self.operand()?);
        }
        Ok(c)
    }

    fn expression_before(&mut self, end: &str) -> Result<String> {
        self.expression().and_then(|c| self.expect(end).map(|()| c))
    }

    fn operand(&mut self) -> Result<String> {
        match self.next() {
            "(" => Ok(format!("({})", self.expression_before(")")?)),
            "if" => Ok(format!(
                "({} ? {} : {})",
                self.expression_before("then")?,
                self.expression_before("else")?,
                self.expression()?
            )),
            number if let Ok(number) = number.parse::<i64>() => Ok(format!("{number}L")),
            name if self
                .function
                .parameters
                .iter()
                .any(|parameter| parameter == name) =>
            {
                Ok(format!("_{name}"))
            }
            name if self.module.imports.iter().any(|import| import == name) && self.take(".") => {
                let function = self.next();
                self.call(&self.modules[name], function)
            }
            name => self.call(self.module, name),
        }
    }

    fn call(&mut self, owner: &Module, name: &str) -> Result<String> {
        let is_visible = |function: &&Function| {
            function.name == name && (function.is_public || owner.name == self.module.name)
        };
        let callee = owner
            .functions
            .iter()
            .find(is_visible)
            .with_context(|| format!("`{}` offers no `{name}`", owner.name))?;
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.take(")") {
            arguments.push(self.expression()?);
            self.take(",");
        }
        ensure!(
            arguments.len() == callee.parameters.len(),
            "`{name}` takes {} arguments",
            callee.parameters.len()
        );
        Ok(format!("{}_{name}({})", owner.name, arguments.join(", ")))
    }
}
