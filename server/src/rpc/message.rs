//! Reads a line as requests, and writes replies.

use crate::limits;
use rmproxy_protocol::{Error, ErrorKind};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

pub(super) struct Request {
    /// As it was written. `None` in a notification, which gets no reply.
    pub id: Option<Box<RawValue>>,
    pub method: String,
    pub params: Option<Box<RawValue>>,
}

/// A request, or the reply that says why it is none.
pub(super) type Entry = Result<Request, String>;

pub(super) enum Message {
    Blank,
    Single(Entry),
    Batch(Vec<Entry>),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, borrow, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

pub(super) fn failure(id: Option<&RawValue>, error: &Error) -> String {
    let error = serde_json::to_string(error).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.map_or("null", RawValue::get))
}

/// The same reply with another id.
pub(super) fn readdress(reply: &RawValue, id: &RawValue) -> String {
    #[derive(Serialize, Deserialize)]
    struct Reply<'a> {
        jsonrpc: &'a str,
        id: &'a RawValue,
        #[serde(default, borrow, deserialize_with = "even_if_null", skip_serializing_if = "Option::is_none")]
        result: Option<&'a RawValue>,
        #[serde(borrow, skip_serializing_if = "Option::is_none")]
        error: Option<&'a RawValue>,
    }
    let rewritten = serde_json::from_str(reply.get()).and_then(|reply| serde_json::to_string(&Reply { id, ..reply }));
    rewritten.unwrap_or_else(|error| failure(Some(id), &ErrorKind::Internal.error(error.to_string())))
}

pub(super) fn read(line: &[u8]) -> Message {
    let refuse = |error: Error| Message::Single(Err(failure(None, &error)));
    let unreadable =
        |why: String| refuse(ErrorKind::ParseError.error(why).hint("send one JSON message per line, in UTF-8"));
    let text = match str::from_utf8(line) {
        Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii(),
        Err(error) => return unreadable(format!("the line is not UTF-8, from byte {}", error.valid_up_to())),
    };
    if text.is_empty() {
        return Message::Blank;
    }
    if is_too_deep(text) {
        let error = ErrorKind::ParseError.error(format!("the message is nested more than {} deep", limits::JSON_DEPTH));
        let id = serde_json::from_str::<Envelope>(text).ok().and_then(|envelope| envelope.id).filter(|id| is_id(id));
        return Message::Single(Err(failure(id, &error)));
    }
    let whole = match serde_json::from_str::<&RawValue>(text) {
        Ok(whole) => whole,
        Err(error) => return unreadable(format!("the line is not JSON: {error}")),
    };
    if !text.starts_with('[') {
        return Message::Single(entry(whole));
    }
    // Counted first, in no memory, since a line can hold millions of tiny entries.
    let count = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(text).map_or(0, |entries| entries.len());
    if !(1..=limits::BATCH_REQUESTS).contains(&count) {
        return refuse(
            ErrorKind::InvalidRequest.error(format!("a batch holds from 1 to {} requests", limits::BATCH_REQUESTS)),
        );
    }
    Message::Batch(serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default().into_iter().map(entry).collect())
}

fn is_id(id: &RawValue) -> bool {
    id.get().starts_with(|c: char| c.is_ascii_digit() || "\"-n".contains(c))
}

fn entry(json: &RawValue) -> Entry {
    let invalid = |id, why: &str| {
        let example = r#"a request looks like {"jsonrpc":"2.0","id":1,"method":"cluster.list","params":{}}"#;
        Err(failure(id, &ErrorKind::InvalidRequest.error(why).hint(example)))
    };
    let envelope = Some(json.get()).filter(|json| json.starts_with('{')).map(serde_json::from_str::<Envelope>);
    let Some(Ok(Envelope { jsonrpc, id, method, params })) = envelope else {
        return invalid(None, "a request is an object that has each key once");
    };
    let text = |json: Option<&RawValue>| serde_json::from_str::<String>(json?.get()).ok();
    match text(method) {
        _ if id.is_some_and(|id| !is_id(id)) => invalid(None, "`id` must be a string, a number or null"),
        _ if text(jsonrpc).as_deref() != Some("2.0") => invalid(id, r#"`jsonrpc` must be "2.0""#),
        _ if params.is_some_and(|params| !params.get().starts_with(['{', '['])) => {
            invalid(id, "`params` must be an object")
        }
        None => invalid(id, "`method` must be a string"),
        Some(method) => Ok(Request { id: id.map(RawValue::to_owned), method, params: params.map(RawValue::to_owned) }),
    }
}

fn is_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    json.bytes().any(|byte| {
        match byte {
            _ if std::mem::take(&mut escaped) => {}
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limits::JSON_DEPTH
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2_000, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_request_is_read_or_answered_in_json(at: prop::sample::Index, cut in 0usize..4, noise in prop::collection::vec(any::<u8>(), 0..3)) {
            let mut line = br#"[{"jsonrpc":"2.0","id":-1.5,"method":"a\"[","params":{"x":[1]}},7]"#.to_vec();
            let at = at.index(line.len() - cut);
            line.splice(at..at + cut, noise);
            let entries = match read(&line) {
                Message::Blank => Vec::new(),
                Message::Single(entry) => vec![entry],
                Message::Batch(entries) => entries,
            };
            prop_assert!(!entries.is_empty());
            for reply in entries.into_iter().filter_map(Result::err) {
                prop_assert!(serde_json::from_str::<serde_json::Value>(&reply).unwrap()["error"]["code"].is_i64());
            }
        }
    }
}
