//! Reads JSON that a later release may have written. What this build does not know is skipped, and is not damage.

use rmproxy_protocol::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::{Path, Segment};

/// The field at fault in a record that is too new.
const FORMAT_FIELD: &str = "format";

/// Why stored JSON was not read.
pub(super) enum Unread {
    /// It is whole, and has a kind or a state that this build does not know.
    Unknown,
    Damaged(serde_json::Error),
}

/// Reads a `T` without the fields that it does not know, also those that a wire type would refuse.
pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unread> {
    serde_json::from_slice(bytes).or_else(|_| read_value(serde_json::from_slice(bytes).map_err(Unread::Damaged)?))
}

fn read_value<T: DeserializeOwned>(mut value: Value) -> Result<T, Unread> {
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(read) => return Ok(read),
            Err(error) => error,
        };
        // serde tells these cases apart only in its messages.
        let message = error.inner().to_string();
        if message.starts_with("unknown variant") {
            return Err(Unread::Unknown);
        }
        let parent = parent_of(&mut value, error.path());
        let is_skipped = match (parent, error.path().iter().next_back()) {
            (Some(parent), Some(Segment::Map { key })) if message.starts_with("unknown field") => {
                parent.as_object_mut().and_then(|fields| fields.remove(key)).is_some()
            }
            // A variant that has gained its first fields: `{"gone": {...}}` for `"gone"`.
            (Some(parent), Some(Segment::Enum { variant })) if message == "invalid type: map, expected unit" => {
                *parent = variant.as_str().into();
                true
            }
            _ => false,
        };
        if !is_skipped {
            return Err(Unread::Damaged(error.into_inner()));
        }
    }
}

/// The value that holds the last step of `path`.
fn parent_of<'a>(value: &'a mut Value, path: &Path) -> Option<&'a mut Value> {
    path.iter().take(path.iter().len().checked_sub(1)?).try_fold(value, |value, step| match step {
        Segment::Seq { index } => value.get_mut(index),
        Segment::Map { key } | Segment::Enum { variant: key } => value.get_mut(key),
        Segment::Unknown => None,
    })
}

/// The error for a record that only a later release can use. `message` says which, and why.
pub(super) fn needs_upgrade(message: String) -> Error {
    ErrorKind::Storage.error(message).field(FORMAT_FIELD).hint("upgrade proxyctl on this host; nothing was changed")
}

/// Whether the store refused a record for being newer, and not for being damaged.
pub(crate) fn is_from_later_release(error: &Error) -> bool {
    error.field.as_deref() == Some(FORMAT_FIELD)
}
