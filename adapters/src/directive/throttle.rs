//! The throttle of an array that a script declares by itself.

/// The 5 of a directive such as `#SBATCH --array=1-99%5`, which naming other indices would switch off.
pub fn throttle_in(script: &str) -> Option<u32> {
    let is_directive = |line: &&str| ["#SBATCH", "#PBS", "#BSUB"].iter().any(|mark| line.starts_with(mark));
    let head = script.lines().map(str::trim).take_while(|line| line.is_empty() || line.starts_with('#'));
    let throttles = head.filter(is_directive).flat_map(str::split_whitespace).filter_map(|word| {
        let (indices, most) = word.trim_end_matches(['"', '\'']).rsplit_once('%')?;
        most.parse().ok().filter(|most| *most > 0 && indices.ends_with(|c: char| c.is_ascii_digit() || c == ']'))
    });
    throttles.last()
}
