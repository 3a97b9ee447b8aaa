//! gdb's variable objects, through which a value is unfolded.
//!
//! They last for one request, so nothing goes stale when a rank moves on.

use super::{Scope, fortran::Bounds};
use crate::{
    gdb::{Failure, Gdb},
    mi::{Value, quote},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rmproxy_protocol::debug::{ValueReference, Variable};
use std::{mem, ops::Range};

/// How far a container unfolds. To list one element, gdb makes an object for each of those before it.
const FARTHEST_ELEMENT: u64 = 100_000;
/// A value's text is cut after so many characters.
const LONGEST_VALUE: usize = 1_000;
/// How many elements stand for an array that is too large for gdb to read at once.
const SAMPLE: u64 = 10;

/// The objects of one request.
pub(super) struct Objects<'a> {
    gdb: &'a Gdb,
    scope: Scope,
    /// The names of those that have no parent.
    roots: Mutex<Vec<String>>,
}

#[derive(Default)]
pub(super) struct Object {
    /// What the user calls it, such as `x` or `[3]`.
    pub(super) label: String,
    /// gdb's name for it.
    name: String,
    /// What gives its value. The elements of a container have none.
    pub(super) expression: Option<String>,
    is_fortran: bool,
    value: String,
    type_name: Option<String>,
    shape: Shape,
}

#[derive(Default)]
enum Shape {
    #[default]
    Scalar,
    /// A struct, or a pointer.
    Fields,
    Array(u64),
    /// What a pretty-printer shows, such as a `std::vector`.
    Container {
        is_map: bool,
        indexed: bool,
    },
}

impl Object {
    /// From gdb's description of a new object, or of a child.
    fn new(label: String, listed: &Value) -> Self {
        let text = |name| listed.text(name).unwrap_or_default();
        // A reference starts with its address, which differs between ranks.
        let value =
            text("value").strip_prefix("@0x").and_then(|it| it.split_once(": ")).map_or(text("value"), |it| it.1);
        let is_string_or_null = value == "0x0" || value.starts_with("0x") && value.contains('"');
        let shape = match (listed.get("dynamic").is_some(), listed.number("numchild").unwrap_or(0)) {
            (true, _) if text("displayhint") == "string" || text("has_more") == "0" => Shape::Scalar,
            (true, _) => {
                Shape::Container { is_map: text("displayhint") == "map", indexed: !text("displayhint").is_empty() }
            }
            (false, 0) => Shape::Scalar,
            (false, count) if value.starts_with('[') => Shape::Array(count),
            (false, _) if is_string_or_null => Shape::Scalar,
            (false, _) => Shape::Fields,
        };
        let (name, type_name) = (text("name").into(), listed.text("type").map(String::from));
        Self { label, name, value: value.into(), type_name, shape, ..Self::default() }
    }

    /// The bounds of a Fortran array whose elements can be named.
    pub(super) fn bounds(&self) -> Option<Bounds> {
        let known = self.is_fortran && self.expression.is_some() && matches!(self.shape, Shape::Array(_));
        Bounds::of_type(self.type_name.as_deref().filter(|_| known)?)
    }
}

impl<'a> Objects<'a> {
    pub(super) fn new(gdb: &'a Gdb, scope: Scope) -> Self {
        Self { gdb, scope, roots: Mutex::default() }
    }

    pub(super) async fn create(&self, label: String, expression: String) -> Result<Object, Failure> {
        let command = format!("-var-create {} - * {}", self.scope.options(), quote(&expression));
        let created = match self.gdb.run(&command).await {
            Ok(reply) => reply.results,
            Err(failure) => {
                // Its message does not say why.
                let failure = self.print(&expression).await.err().unwrap_or(failure);
                let value = if failure.may_work_as_c() { self.print_as_c(&expression).await } else { None };
                return value.map(|value| Object { label, value, ..Object::default() }).ok_or(failure);
            }
        };
        let mut object = Object::new(label, &created);
        self.roots.lock().push(object.name.clone());
        if object.value.is_empty() && object.type_name.as_deref() != Some("void") {
            object.value = self.print(&expression).await?;
        }
        if !matches!(object.shape, Shape::Scalar) {
            let about = self.gdb.run(&format!("-var-info-expression {}", object.name)).await?;
            object.is_fortran = about.results.text("lang") == Some("Fortran");
        }
        Ok(Object { expression: Some(expression), ..object })
    }

    /// For a list, in which what cannot be read has the reason for its value.
    pub(super) async fn create_or_explain(&self, label: String, expression: String) -> Object {
        let created = self.create(label.clone(), expression).await;
        created.unwrap_or_else(|failure| Object { label, value: format!("<{failure}>"), ..Object::default() })
    }

    pub(super) async fn describe(&self, object: &Object, reference: ValueReference) -> Variable {
        let mut value = self.contents(object).await.unwrap_or_else(|| object.value.clone());
        if let Some((end, _)) = value.char_indices().nth(LONGEST_VALUE) {
            value.replace_range(end.., "...");
        }
        let (children, indexed) = match object.shape {
            Shape::Scalar => (Some(0), false),
            Shape::Fields => (None, false),
            Shape::Array(count) => (Some(object.bounds().map_or(count, |bounds| bounds.count())), true),
            Shape::Container { indexed, .. } => (None, indexed),
        };
        let (name, type_name) = (object.label.clone(), object.type_name.clone());
        Variable { name, value, type_name, children, indexed, is_argument: false, reference }
    }

    /// The text of a struct, array or container, for which an object has only `{...}` or `[5]`.
    async fn contents(&self, object: &Object) -> Option<String> {
        let is_array = matches!(object.shape, Shape::Array(_));
        let expression = object.expression.as_ref().filter(|_| is_array || object.value.starts_with(['{', '[']))?;
        // In an array of a derived type, gdb gives every element the allocatable components of the first.
        let is_misprinted = object.bounds().is_some() && object.type_name.as_ref()?.starts_with("Type ");
        match self.print(expression).await {
            Ok(text) if !is_misprinted => Some(text),
            _ if is_array => self.first_elements(object).await,
            Err(Failure::Refused(reason)) if !reason.contains("max-value-size") => Some(format!("<{reason}>")),
            _ => None,
        }
    }

    async fn first_elements(&self, array: &Object) -> Option<String> {
        let (elements, more) = self.children(array, 0..SAMPLE).await.ok()?;
        let values = join_all(elements.iter().map(|element| async {
            let text = match &element.expression {
                Some(expression) if matches!(element.shape, Shape::Fields) => self.print(expression).await.ok(),
                _ => None,
            };
            text.unwrap_or_else(|| element.value.clone())
        }));
        let values = values.await.join(", ") + if more { ", ..." } else { "" };
        Some(if array.is_fortran { format!("({values})") } else { format!("{{{values}}}") })
    }

    async fn print(&self, expression: &str) -> Result<String, Failure> {
        let command = format!("-data-evaluate-expression {} {}", self.scope.options(), quote(expression));
        Ok(self.gdb.run(&command).await?.results.text("value").unwrap_or_default().into())
    }

    async fn print_as_c(&self, expression: &str) -> Option<String> {
        let command = format!("-data-evaluate-expression {} --language c {}", self.scope.options(), quote(expression));
        self.gdb.run(&command).await.ok()?.results.text("value").map(String::from)
    }

    /// The children in `range`, and whether more follow.
    pub(super) async fn children(&self, parent: &Object, range: Range<u64>) -> Result<(Vec<Object>, bool), Failure> {
        match (&parent.shape, &parent.expression) {
            (Shape::Scalar, _) => Ok((Vec::new(), false)),
            (Shape::Fields, _) => self.fields(parent, range).await,
            (&Shape::Array(count), Some(array)) if !parent.is_fortran || parent.bounds().is_some() => {
                // Each element is read by its own expression, so an array of any size costs the same.
                let bounds = parent.bounds();
                let count = bounds.as_ref().map_or(count, Bounds::count);
                let elements = (range.start..range.end.min(count)).map(|index| {
                    let label = bounds.as_ref().map_or_else(|| format!("[{index}]"), |bounds| bounds.subscripts(index));
                    self.create_or_explain(label.clone(), format!("({array}){label}"))
                });
                Ok((join_all(elements).await, range.end < count))
            }
            _ => self.elements(parent, range).await,
        }
    }

    async fn fields(&self, parent: &Object, range: Range<u64>) -> Result<(Vec<Object>, bool), Failure> {
        let mut fields = Vec::new();
        for child in self.list(&parent.name, "").await?.list("children") {
            // In C++, fields stand below `public` and `private`, which have no type.
            match (child.get("type"), child.text("name")) {
                (None, Some(access)) => fields.extend_from_slice(self.list(access, "").await?.list("children")),
                _ => fields.push(child.clone()),
            }
        }
        let wanted = fields.iter().zip(0..).filter(|(_, index)| range.contains(index));
        let found = join_all(wanted.map(|(listed, _)| self.field(parent, listed))).await;
        Ok((found, range.end < fields.len() as u64))
    }

    async fn field(&self, parent: &Object, listed: &Value) -> Object {
        let field = Object::new(listed.text("exp").unwrap_or_default().into(), listed);
        let expression = match (&field.shape, &parent.expression) {
            (Shape::Scalar, _) if !field.value.starts_with('{') => None,
            (_, None) => None,
            // gdb writes the path to a field as in C, whatever the language.
            (_, Some(_)) if parent.is_fortran && field.label.starts_with('*') => Some(field.label.clone()),
            (_, Some(owner)) if parent.is_fortran => Some(format!("({owner})%{}", field.label)),
            (_, Some(_)) => {
                let path = self.gdb.run(&format!("-var-info-path-expression {}", quote(&field.name))).await.ok();
                path.and_then(|it| it.results.text("path_expr").filter(|it| !it.is_empty()).map(String::from))
            }
        };
        Object { expression, is_fortran: parent.is_fortran, ..field }
    }

    /// The elements of a container, or of an array that no expression names.
    async fn elements(&self, parent: &Object, range: Range<u64>) -> Result<(Vec<Object>, bool), Failure> {
        let (farthest, width) = match parent.shape {
            Shape::Array(count) => (count, 1),
            // A map's keys and values take turns.
            Shape::Container { is_map: true, .. } => (range.end, 2),
            _ => (range.end, 1),
        };
        if farthest > FARTHEST_ELEMENT {
            let message = format!("{} unfolds up to {FARTHEST_ELEMENT} elements: print one by its index", parent.label);
            return Err(Failure::Refused(message));
        }
        let [start, end] = [range.start, range.end].map(|index| index.min(FARTHEST_ELEMENT) * width);
        let listed = self.list(&parent.name, &format!("{start} {end}")).await?;
        let elements = listed.list("children").chunks(width as usize).filter_map(|item| {
            let label = match (item, item[0].text("exp")?) {
                ([key, _], _) => format!("[{}]", key.text("value")?),
                (_, index) if index.parse::<i64>().is_ok() => format!("[{index}]"),
                (_, label) => label.into(),
            };
            Some(Object::new(label, item.last()?))
        });
        Ok((elements.collect(), listed.text("has_more") == Some("1")))
    }

    async fn list(&self, name: &str, range: &str) -> Result<Value, Failure> {
        let command = format!("-var-list-children {} --all-values {} {range}", self.scope.options(), quote(name));
        Ok(self.gdb.run(&command).await?.results)
    }

    pub(super) async fn delete(&self) -> Result<(), Failure> {
        let roots = mem::take(&mut *self.roots.lock());
        let commands = Vec::from_iter(roots.iter().map(|name| format!("-var-delete {name}")));
        let replies = join_all(commands.iter().map(|command| self.gdb.run(command))).await;
        if replies.contains(&Err(Failure::Gone)) { Err(Failure::Gone) } else { Ok(()) }
    }
}
