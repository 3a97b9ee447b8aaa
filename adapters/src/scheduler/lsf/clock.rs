//! LSF's times, which often have no year. Its commands are run in UTC.

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};

const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// How far the controller's clock may be ahead before a time is taken for last year's.
const AHEAD: SignedDuration = SignedDuration::from_hours(24);

/// Reads `[Tue] Dec 2 21:39[:11] [2025] [L]` as a time that has passed. An estimate, marked `E`, is none.
pub(super) fn past_time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let words: Vec<_> = text.split_whitespace().skip_while(|word| !MONTHS.contains(word)).collect();
    let [month, day, time, ref rest @ ..] = words[..] else { return None };
    let (month, _) = (1..).zip(MONTHS).find(|(_, name)| *name == month)?;
    let mut clock = time.split(':').map(|part| part.parse().ok());
    let (hour, minute, second) = (clock.next()??, clock.next()??, clock.next().unwrap_or(Some(0))?);
    let in_year = |year| {
        let time = DateTime::new(year, month, day.parse().ok()?, hour, minute, second, 0).ok()?;
        TimeZone::UTC.to_timestamp(time).ok()
    };
    let this_year = TimeZone::UTC.to_datetime(now).year();
    match rest {
        [] | ["L"] => {
            (this_year - 4..=this_year + 1).rev().filter_map(in_year).find(|time| time.duration_since(now) <= AHEAD)
        }
        [year] | [year, "L"] => in_year(year.parse().ok()?),
        _ => None,
    }
}

/// Reads `90.0`, `90.0/host` and `90.0 min of host`, which are minutes, or `01:30:00`.
pub(super) fn limit_seconds(text: &str) -> Option<u64> {
    let amount = text.trim_start().split([' ', '/']).next()?;
    if amount.contains(':') {
        return amount.split(':').try_fold(0u64, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?));
    }
    amount.parse::<f64>().ok().filter(|minutes| (0.01..1e9).contains(minutes)).map(|minutes| (minutes * 60.0) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_year_is_the_latest_that_has_passed() {
        let now = "2027-01-01T00:10:00Z".parse().unwrap();
        let texts = ["Dec 31 23:59 L", "Jan  1 00:11", "Tue Feb 29 01:02:03", "Mar 4 05:06:07 2020", "Jan 1 00:05 E"];
        let read = texts.map(|text| past_time(text, now).map_or("none".into(), |time| time.to_string()));
        assert_eq!(
            read,
            ["2026-12-31T23:59:00Z", "2027-01-01T00:11:00Z", "2024-02-29T01:02:03Z", "2020-03-04T05:06:07Z", "none"]
        );
    }
}
