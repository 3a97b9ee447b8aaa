//! The labels that launchers put before lines of output.

use serde::{Deserialize, Serialize};

const RANK: &str = "{rank}";

/// How to tell which rank of a job wrote a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// What a line may start with. `{rank}` is the number, and `*` any text without a space.
    pub formats: Vec<String>,
    pub ranks: u32,
}

impl Labels {
    /// A label ends within this many bytes of its line's start.
    pub const LONGEST: usize = 256;

    /// The rank in the label that `line` starts with. The rest of the line may be missing.
    pub fn rank_of(&self, line: &[u8]) -> Option<u32> {
        // srun pads small numbers.
        let start = line[..line.len().min(Self::LONGEST)].trim_ascii_start();
        let padding = &line[..line.len().min(Self::LONGEST) - start.len()];
        let mut formats = self.formats.iter().filter(|_| !padding.contains(&b'\n'));
        formats.find_map(|format| read(format.trim_start().as_bytes(), start, None))
    }

    /// Text must follow the number, or a line that is still being written could pass for another rank's.
    pub(crate) fn is_format(format: &str) -> bool {
        let ends_well = format.split_once(RANK).is_some_and(|(_, rest)| !rest.is_empty() && !rest.contains(RANK));
        ends_well && format.matches('*').count() <= 2 && !format.ends_with('*') && format.len() <= Self::LONGEST
    }
}

fn read(format: &[u8], text: &[u8], rank: Option<u32>) -> Option<u32> {
    if let Some(format) = format.strip_prefix(RANK.as_bytes()) {
        let (digits, text) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        return read(format, text, Some(str::from_utf8(digits).ok()?.parse().ok()?));
    }
    match format {
        [] => rank,
        [b'*', format @ ..] => {
            let longest = text.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            (0..=longest).find_map(|length| read(format, &text[length..], rank))
        }
        [byte, format @ ..] => read(format, text.strip_prefix(&[*byte])?, rank),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_first_label_counts_and_only_when_whole(rank in 0u32..2_000, rest in r"(7: |\[1,7\]<stdout>:|\[7\] |é){0,3}") {
            for (format, label) in [
                ("{rank}: ", format!("{rank:3}: ")),
                ("[*,{rank}]<*>:", format!("[1,{rank}]<stderr>:")),
                ("[{rank}] ", format!("[{rank}] ")),
                ("* {rank}: ", format!("node7 {rank}: ")),
            ] {
                let labels = Labels { formats: vec![format.into()], ranks: 2_000 };
                prop_assert!(Labels::is_format(format));
                prop_assert_eq!(labels.rank_of(format!("{label}{rest}").as_bytes()), Some(rank));
                prop_assert_eq!(labels.rank_of(format!("\n{label}").as_bytes()), None);
                prop_assert!((0..label.len()).all(|cut| labels.rank_of(&label.as_bytes()[..cut]).is_none()));
            }
        }
    }
}
