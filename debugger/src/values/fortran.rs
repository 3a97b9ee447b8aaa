//! The subscripts of a Fortran array's elements.

/// The lower bound and the extent of each dimension.
#[derive(Debug, PartialEq)]
pub(super) struct Bounds(Vec<(i64, u64)>);

impl Bounds {
    /// From the end of a type as gdb writes it, such as `real(kind=8), allocatable (0:2,4)`.
    pub(super) fn of_type(type_name: &str) -> Option<Self> {
        let (_, dimensions) = type_name.strip_suffix(')')?.rsplit_once('(')?;
        let dimensions = dimensions.split(',').map(|dimension| {
            let (lower, upper) = dimension.split_once(':').unwrap_or(("1", dimension));
            let (lower, upper) = (lower.parse::<i64>().ok()?, upper.parse::<i64>().ok()?);
            Some((lower, u64::try_from(upper.checked_sub(lower)?).ok()? + 1))
        });
        dimensions.collect::<Option<_>>().map(Self)
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().fold(1, |count, (_, extent)| count.saturating_mul(*extent))
    }

    /// Such as `(2,1)`, for the element at `index` in memory, where the first subscript changes fastest.
    pub(super) fn subscripts(&self, mut index: u64) -> String {
        let subscripts = self.0.iter().map(|&(lower, extent)| {
            let subscript = lower.saturating_add_unsigned(index % extent);
            index /= extent;
            subscript.to_string()
        });
        format!("({})", Vec::from_iter(subscripts).join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_are_named_in_the_order_of_memory() {
        let bounds = Bounds::of_type("real(kind=8), allocatable (-1:0,2)").unwrap();
        let names = Vec::from_iter((0..bounds.count()).map(|index| bounds.subscripts(index)));
        assert_eq!(names, ["(-1,1)", "(0,1)", "(-1,2)", "(0,2)"]);
    }

    #[test]
    fn unknown_and_empty_bounds_are_none() {
        for type_name in [
            "real(kind=8)",
            "real (*)",
            "real, allocatable (:,:)",
            "real (0)",
            "double [3]",
            "a (-1:9223372036854775807)",
        ] {
            assert_eq!(Bounds::of_type(type_name), None, "{type_name}");
        }
    }
}
