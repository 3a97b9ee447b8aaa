//! Reads a line by the grammar in gdb's manual, "GDB/MI Output Syntax".

use super::{Record, Value};

/// The deepest nesting of tuples and lists. gdb's own is about 5.
const DEEPEST: usize = 32;

pub fn parse(line: &[u8]) -> Record {
    let line = line.trim_ascii_end();
    Parser(line).record().unwrap_or_else(|| Record::Other(String::from_utf8_lossy(line).into()))
}

/// The rest of a line.
struct Parser<'a>(&'a [u8]);

impl<'a> Parser<'a> {
    fn record(mut self) -> Option<Record> {
        if self.0 == b"(gdb)" {
            return Some(Record::Prompt);
        }
        let token = self.take_while(|byte| byte.is_ascii_digit()).parse().ok();
        let record = match self.next()? {
            b'^' => Record::Result { token, class: self.name()?, results: self.results()? },
            b'*' | b'=' | b'+' => Record::Async { class: self.name()?, results: self.results()? },
            b'~' | b'@' => Record::Console(self.text()?),
            b'&' => Record::Log(self.text()?),
            _ => return None,
        };
        self.0.is_empty().then_some(record)
    }

    fn results(&mut self) -> Option<Value> {
        let mut fields = Vec::new();
        while self.skip(b',') {
            fields.push(self.item(0)?);
        }
        Some(Value::Tuple(fields))
    }

    /// `name=value`, or a value alone. Against its grammar, gdb writes those in tuples too, such as a breakpoint's places.
    fn item(&mut self, depth: usize) -> Option<(String, Value)> {
        let name = self.name();
        if name.is_some() && !self.skip(b'=') || depth > DEEPEST {
            return None;
        }
        let value = if self.skip(b'{') {
            Value::Tuple(self.items(b'}', depth)?)
        } else if self.skip(b'[') {
            Value::List(self.items(b']', depth)?.into_iter().map(|(_, value)| value).collect())
        } else {
            Value::Text(self.text()?)
        };
        Some((name.unwrap_or_default(), value))
    }

    fn items(&mut self, closing: u8, depth: usize) -> Option<Vec<(String, Value)>> {
        let mut items = Vec::new();
        while !self.skip(closing) {
            if !items.is_empty() && !self.skip(b',') {
                return None;
            }
            items.push(self.item(depth + 1)?);
        }
        Some(items)
    }

    fn name(&mut self) -> Option<String> {
        let name = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        (!name.is_empty()).then(|| name.into())
    }

    /// A C string. gdb writes each byte beyond ASCII as an octal escape.
    fn text(&mut self) -> Option<String> {
        self.skip(b'"').then_some(())?;
        let mut bytes = Vec::new();
        loop {
            match self.next()? {
                b'"' => return Some(String::from_utf8_lossy(&bytes).into()),
                b'\\' => bytes.push(self.escaped()?),
                byte => bytes.push(byte),
            }
        }
    }

    fn escaped(&mut self) -> Option<u8> {
        if let Some((&[high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7'], rest)) = self.0.split_first_chunk()
        {
            self.0 = rest;
            return Some((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'));
        }
        Some(match self.next()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'f' => 0x0c,
            b'r' => b'\r',
            b'e' => 0x1b,
            byte => byte,
        })
    }

    fn take_while(&mut self, ascii: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| ascii(**byte)).count());
        self.0 = rest;
        str::from_utf8(taken).unwrap_or_default()
    }

    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.next().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mi::quote;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    #[test]
    fn a_stop_is_read_with_its_frame_and_arguments() {
        let line = br#"*stopped,reason="breakpoint-hit",frame={func="f",args=[{name="s",value="\"h\303\251\\n\""}],line="12"}"#;
        let Record::Async { class, results } = parse(line) else { panic!() };
        let frame = results.get("frame").unwrap();
        assert_eq!((class.as_str(), frame.number("line")), ("stopped", Some(12)));
        assert_eq!(frame.list("args")[0].text("value"), Some(r#""hé\n""#));
    }

    #[test]
    fn an_older_gdbs_places_of_a_breakpoint_have_no_names() {
        let line = b"7^done,bkpt={number=\"1\",script={\"p x\"}},{number=\"1.1\"}\r\n";
        let Record::Result { token: Some(7), results, .. } = parse(line) else { panic!() };
        assert_eq!(results.get("").unwrap().text("number"), Some("1.1"));
    }

    #[test]
    fn other_lines_are_kept_as_they_are() {
        let deep = format!("^done,a={}", "[".repeat(1_000_000));
        for line in ["*** welcome ***", "=====", "~\"open", "12 steps", "", &deep] {
            assert_eq!(parse(line.as_bytes()), Record::Other(line.into()));
        }
        assert_eq!(parse(b"(gdb) \n"), Record::Prompt);
    }

    fn values() -> impl Strategy<Value = Value> {
        "(?s).{0,8}".prop_map(Value::Text).prop_recursive(4, 30, 4, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Value::List),
                vec(("[a-z_-]{1,5}", inner), 0..4).prop_map(Value::Tuple)
            ]
        })
    }

    fn written(value: &Value) -> String {
        match value {
            Value::Text(text) => quote(text),
            Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(written)).join(",")),
            Value::Tuple(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{name}={}", written(value)));
                format!("{{{}}}", Vec::from_iter(fields).join(","))
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_is_read_and_a_part_of_it_is_not(value in values(), cut: prop::sample::Index) {
            let line = format!("^done,v={}", written(&value));
            let results = Value::Tuple(vec![("v".into(), value)]);
            prop_assert!(!line.contains('\n'));
            prop_assert_eq!(parse(line.as_bytes()), Record::Result { token: None, class: "done".into(), results });
            let part = &line.as_bytes()[..6 + cut.index(line.len() - 6)];
            prop_assert!(matches!(parse(part), Record::Other(_)));
        }
    }
}
