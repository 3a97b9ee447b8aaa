//! gdb's machine interface, gdb/MI: the lines that gdb writes, and the quoting of what it is sent.

mod parser;

pub use parser::parse;
use std::str::FromStr;

/// One line of gdb's output.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// `^`: the answer to the command that had this token.
    Result {
        token: Option<u64>,
        class: String,
        results: Value,
    },
    /// `*`, `=` or `+`: something happened, such as a stop.
    Async {
        class: String,
        results: Value,
    },
    /// `~` or `@`: text that gdb would show in its terminal.
    Console(String),
    /// `&`: a warning, an error, or the echo of a command.
    Log(String),
    Prompt,
    /// A line that is not gdb/MI, such as a message of a wrapper script or of a library that gdb uses.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Tuple(Vec<(String, Value)>),
    /// Names of items, such as `frame=`, are left out.
    List(Vec<Value>),
}

impl Value {
    /// The field of a tuple.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Value::Tuple(fields) => fields.iter().find(|(key, _)| key == name).map(|(_, value)| value),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// The items of a field. There are none if it is missing, or is no list.
    pub fn list(&self, name: &str) -> &[Value] {
        match self.get(name) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }
}

/// `text` as one argument of a command, on one line.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_ascii_control() => quoted.push_str(&format!("\\{:03o}", character as u32)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
