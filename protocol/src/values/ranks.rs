use super::quoted;
use std::{fmt, str::FromStr};

/// A set of ranks, written as in `0-1,3-63`. It is kept as ranges, so its cost follows its text and not its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ranks(Vec<(u32, u32)>);

impl Ranks {
    pub fn one(rank: u32) -> Self {
        Self(vec![(rank, rank)])
    }

    /// From inclusive ranges in any order, which may overlap.
    pub fn from_ranges(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|(first, last)| first <= last).collect();
        ranges.sort();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        Self(ranges)
    }

    /// Inclusive, ascending, and apart from each other.
    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.0.iter().flat_map(|&(first, last)| first..=last)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(first, last)| (last - first) as usize + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().map(|range| range.0)
    }

    pub fn contains(&self, rank: u32) -> bool {
        self.0.get(self.0.partition_point(|range| range.1 < rank)).is_some_and(|range| range.0 <= rank)
    }

    /// `rank 2` or `ranks 0-1,3`.
    pub fn named(&self) -> String {
        format!("rank{} {self}", if self.len() == 1 { "" } else { "s" })
    }
}

impl FromIterator<u32> for Ranks {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        Self::from_ranges(ranks.into_iter().map(|rank| (rank, rank)))
    }
}

/// The union.
impl<'a> FromIterator<&'a Ranks> for Ranks {
    fn from_iter<I: IntoIterator<Item = &'a Ranks>>(sets: I) -> Self {
        Self::from_ranges(sets.into_iter().flat_map(|set| set.0.iter().copied()))
    }
}

impl FromStr for Ranks {
    type Err = String;

    /// Empty text is the empty set.
    fn from_str(text: &str) -> Result<Self, String> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some((first.trim().parse().ok()?, last.trim().parse().ok()?)).filter(|(first, last)| first <= last)
        };
        let ranges: Option<Vec<_>> = text.split(',').filter(|_| !text.is_empty()).map(range).collect();
        let malformed = || format!("{} is not a set of ranks: write it as 2, 0-7 or 0-1,3", quoted(text));
        ranges.map(Self::from_ranges).ok_or_else(malformed)
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, (first, last)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if position == 0 { "" } else { "," })?;
            if last > first {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

crate::text_value!(Ranks, {"type": "string", "description": "A set of ranks, as in 0-1,3-63."});
