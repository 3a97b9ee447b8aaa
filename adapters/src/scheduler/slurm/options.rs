//! Reads words as sbatch's getopt does, on a command line or in directives.

use super::lint::DIALECT;
use crate::directive::{
    OptionInfo, ValueKind,
    reading::{GivenOption, Mistake, Word},
};

/// Any unambiguous start of a name will do.
fn long_option(typed: &str) -> Option<&'static OptionInfo> {
    let mut longer = DIALECT.options_from(typed);
    DIALECT.option(typed).or_else(|| longer.next().filter(|first| longer.all(|other| other.name() == first.name())))
}

fn given(known: Option<&OptionInfo>, name: &str, typed: Word, value: Option<Word>) -> GivenOption {
    GivenOption { name: known.map_or(name, |known| known.name()).into(), typed, values: value.into_iter().collect() }
}

/// Of several words in a row that are no options, only the first is a mistake.
pub(super) fn read(words: impl IntoIterator<Item = Word>) -> (Vec<GivenOption>, Vec<Mistake>) {
    let mut words = words.into_iter().peekable();
    let (mut options, mut mistakes) = (Vec::new(), Vec::new());
    let is_plain = |word: &Word| !word.text.starts_with('-');
    while let Some(word) = words.next() {
        let mut open = None;
        if is_plain(&word) || matches!(word.text.as_str(), "-" | "--") {
            // sbatch lets `--` pass if nothing follows it.
            mistakes.extend((word.text != "--" || words.peek().is_some()).then_some(Mistake::NotAnOption(word)));
            while words.next_if(|next| next.text.starts_with(|c: char| c.is_ascii() && c != '-')).is_some() {}
        } else if word.text.starts_with("--") {
            let (typed, value) = word.split_once('=').map_or((word, None), |(typed, value)| (typed, Some(value)));
            let known = long_option(&typed.text);
            // A site's plug-in can add options, of which we know nothing.
            let takes_value = known.map_or(words.peek().is_some_and(is_plain), |known| known.value != ValueKind::None);
            let found = given(known, &typed.text.clone(), typed, value);
            if takes_value && found.values.is_empty() { open = Some(found) } else { options.push(found) }
        } else {
            for (at, letter) in word.text.char_indices().skip(1) {
                let (name, end) = (format!("-{letter}"), at + letter.len_utf8());
                let (known, typed) = (DIALECT.option(&name), word.part(if at == 1 { 0..end } else { at..end }));
                let is_last = end == word.text.len();
                if known.is_some_and(|known| known.value == ValueKind::None) && (is_last || letter != 'k') {
                    options.push(given(known, &name, typed, None));
                    continue;
                } else if is_last && (known.is_some() || words.peek().is_some_and(is_plain)) {
                    open = Some(given(known, &name, typed, None));
                } else {
                    options.push(given(known, &name, typed, Some(word.after(end))));
                }
                break;
            }
        }
        match open.map(|option| (option, words.next())) {
            Some((option, Some(value))) => options.push(GivenOption { values: vec![value], ..option }),
            Some((option, None)) => mistakes.push(Mistake::MissingValue(option)),
            None => {}
        }
    }
    (options, mistakes)
}
