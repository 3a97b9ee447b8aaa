//! Adds a job's token to the user's own `--comment`. Sites read settings from comments, so it keeps their form.

use crate::report::Token;
use serde_json::Value;

pub(super) fn with_token(own: &str, token: &Token) -> String {
    // As text, so that the user's order, spacing and numbers stay as they are.
    let inside = |is_empty: bool, item: String| {
        let (open, close) = own.split_at(own.trim_end().len() - 1);
        format!("{open}{}{item}{close}", if is_empty { "" } else { "," })
    };
    match (serde_json::from_str(own), separator_of_settings(own)) {
        _ if own.is_empty() => token.to_string(),
        (Ok(Value::Object(members)), _) => inside(members.is_empty(), format!(r#""rmproxy":"{token}""#)),
        (Ok(Value::Array(items)), _) => inside(items.is_empty(), format!(r#""{token}""#)),
        (_, Some(separator)) if own.ends_with(separator) => format!("{own}rmproxy={token}{separator}"),
        (_, Some(separator)) => format!("{own}{separator}rmproxy={token}"),
        _ => format!("{own} {token}"),
    }
}

/// What stands between the settings of a comment such as `requeue=yes;idle=90`.
fn separator_of_settings(comment: &str) -> Option<char> {
    let divides = |separator: &char| {
        comment.contains(*separator) && comment.split_terminator(*separator).all(|setting| setting.contains('='))
    };
    [';', ','].into_iter().find(divides)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn token() -> Token {
        Token { key: "k".parse().unwrap(), nonce: 1 }
    }

    #[test]
    fn a_comment_keeps_its_form() {
        for (own, expected) in [
            ("", "T"),
            ("my notes, and more", "my notes, and more T"),
            (r#"{"idle": 90.0, "a": {}} "#, r#"{"idle": 90.0, "a": {},"rmproxy":"T"} "#),
            ("{ }", r#"{ "rmproxy":"T"}"#),
            ("[1]", r#"[1,"T"]"#),
            ("{no json}", "{no json} T"),
            ("a=1;b=2,3", "a=1;b=2,3;rmproxy=T"),
            ("a=1,", "a=1,rmproxy=T,"),
        ] {
            assert_eq!(with_token(own, &token()), expected.replace('T', "rmproxy:k:00000001"));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_token_is_found_in_any_comment(own in r#"(\{|\}|\[|\]|"a":1|"rmproxy:b:00000002"|,|;|=|é| |\n){0,6}"#) {
            prop_assert_eq!(Token::find(&with_token(&own, &token())), Some(token()));
        }
    }
}
