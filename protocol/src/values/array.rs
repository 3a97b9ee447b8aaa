use super::quoted;
use std::{
    fmt,
    str::FromStr,
    sync::{Arc, OnceLock},
};

/// The first index, the last, and the step between them.
type Run = (u32, u32, u32);

/// A non-empty set of array indices, written as in `1-9:2,20`. Each event about an array carries it, so copying, writing
/// and reading it cost no more than its text is long.
#[derive(Clone)]
pub struct Indices(Arc<Forms>);

struct Forms {
    runs: Box<[Run]>,
    /// Made when it is first asked for.
    each: OnceLock<Box<[u32]>>,
}

impl fmt::Debug for Indices {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Indices").field(&self.as_slice()).finish()
    }
}

impl PartialEq for Indices {
    fn eq(&self, other: &Self) -> bool {
        self.0.runs == other.0.runs
    }
}

impl Eq for Indices {}

impl Indices {
    /// The most elements that one array may have.
    pub const MAX_ELEMENTS: usize = 100_000;

    /// `None` if there is no index.
    pub fn new(indices: impl IntoIterator<Item = u32>) -> Option<Self> {
        let mut each: Vec<_> = indices.into_iter().collect();
        each.sort_unstable();
        each.dedup();
        let runs = runs_in(&each).into();
        (!each.is_empty()).then(|| Self(Arc::new(Forms { runs, each: each.into_boxed_slice().into() })))
    }

    /// Ascending, and never empty.
    pub fn as_slice(&self) -> &[u32] {
        self.0.each.get_or_init(|| each_of(&self.0.runs).collect())
    }

    /// The indices as runs of `(first, last, step)`.
    pub fn runs(&self) -> Vec<(u32, u32, u32)> {
        self.0.runs.to_vec()
    }
}

fn each_of(runs: &[Run]) -> impl Iterator<Item = u32> {
    runs.iter().flat_map(|&(first, last, step)| (first..=last).step_by(step as usize))
}

/// `rest` is ascending.
fn runs_in(mut rest: &[u32]) -> Vec<Run> {
    let mut runs = Vec::new();
    while let Some(&first) = rest.first() {
        let step = rest.get(1).map_or(1, |second| second - first);
        let length = 1 + rest.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
        // `3,7` reads better than `3-7:4`, and leaves 7 free to start the next run.
        let (length, step) = if length == 2 && step > 1 { (1, 1) } else { (length, step) };
        runs.push((first, rest[length - 1], step));
        rest = &rest[length..];
    }
    runs
}

/// Whether `runs_in` would surely give these very runs: each has three indices or more, and none continues another.
fn are_usual(runs: &[Run]) -> bool {
    runs.iter().all(|(first, last, step)| (last - first) / step >= 2 && (last - first) % step == 0)
        && runs.windows(2).all(|pair| pair[1].0 > pair[0].1 && pair[1].0 - pair[0].1 != pair[0].2)
}

impl FromStr for Indices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed =
            || format!("{} is not a set of array indices: write it as 1-100, 0-20:5 or 1,4,7", quoted(text));
        let number = |digits: &str| digits.trim().parse::<u32>().map_err(|_| malformed());
        let (mut runs, mut count) = (Vec::new(), 0);
        for part in text.split(',') {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, step) = (number(first)?, number(last)?, number(step)?);
            if first > last || step == 0 {
                return Err(malformed());
            }
            count += ((last - first) / step) as usize + 1;
            if count > Self::MAX_ELEMENTS {
                return Err(format!("the array {} has over {} elements: split it", quoted(text), Self::MAX_ELEMENTS));
            }
            runs.push((first, last, step));
        }
        if are_usual(&runs) {
            return Ok(Self(Arc::new(Forms { runs: runs.into(), each: OnceLock::new() })));
        }
        Self::new(each_of(&runs)).ok_or_else(malformed)
    }
}

impl fmt::Display for Indices {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, (first, last, step)) in self.runs().into_iter().enumerate() {
            write!(f, "{}{first}", if position == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
            if step > 1 {
                write!(f, ":{step}")?;
            }
        }
        Ok(())
    }
}

crate::text_value!(Indices, {"type": "string", "description": "Array indices, as in 1-9:2,20."});

/// The indices of an array, and how many of its elements may run at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArraySpec {
    pub indices: Indices,
    pub throttle: Option<u32>,
}

impl FromStr for ArraySpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((indices, throttle)) = text.split_once('%') else {
            return Ok(Self { indices: text.parse()?, throttle: None });
        };
        match throttle.trim().parse() {
            Ok(throttle @ 1..) => Ok(Self { indices: indices.parse()?, throttle: Some(throttle) }),
            _ => Err(format!("in the array {}, % needs the number to run at once, as in 1-100%10", quoted(text))),
        }
    }
}

impl fmt::Display for ArraySpec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.indices)?;
        self.throttle.map_or(Ok(()), |throttle| write!(f, "%{throttle}"))
    }
}

crate::text_value!(ArraySpec, {
    "type": ["string", "integer"],
    "description": "Array indices, then optionally % and the number of elements to run at once.",
    "examples": ["1-100%10", "0-20:5", "1,4,7"]
});
