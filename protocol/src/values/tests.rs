use super::*;
use expect_test::{Expect, expect};
use proptest::{prelude::*, test_runner::RngSeed};

fn check<T: FromStr<Err = String> + fmt::Display>(inputs: &[&str], expected: Expect) {
    let result = |input: &&str| input.parse::<T>().map_or_else(|error| format!("! {error}\n"), |v| format!("{v}\n"));
    expected.assert_eq(&inputs.iter().map(result).collect::<String>());
}

#[test]
fn times() {
    check::<Walltime>(
        &["90s", "1H 30M", "2d", "01:30:00", "1-12:00:00", "100:00:00", "30", "1:30", "0s", "30m1h", "1.5h", ""],
        expect![[r#"
            1m30s
            1h30m
            2d
            1h30m
            1d12h
            4d4h
            ! the time "30" is ambiguous: add a unit, as in 30m or 30h
            ! the time "1:30" is ambiguous: write 1h30m or 1m30s
            ! the time "0s" is out of range: give between 1s and 3650d
            ! "30m1h" is not a time: write it as 90s, 1h30m, 2d or 01:30:00
            ! "1.5h" is not a time: write it as 90s, 1h30m, 2d or 01:30:00
            ! "" is not a time: write it as 90s, 1h30m, 2d or 01:30:00
        "#]],
    );
}

#[test]
fn memory() {
    check::<Memory>(
        &["4G", "4 gb", "1.5GiB", "100k", "2048M", "4096", "0M", "4X", "1,5G"],
        expect![[r#"
        4G
        4G
        1536M
        1M
        2G
        ! the memory "4096" is ambiguous: add a unit, as in 4096M or 4096G
        ! the memory "0M" is out of range: give between 1M and 1024T
        ! "4X" is not an amount of memory: write it as 512M, 4G or 1.5T
        ! "1,5G" is not an amount of memory: write it as 512M, 4G or 1.5T
    "#]],
    );
}

#[test]
fn arrays() {
    check::<ArraySpec>(
        &["1-100%10", "0-20:5", "7, 1,4", "3,7,8,9", "5", "9-1", "1-5%0", "0-4294967295", "1-100001", ""],
        expect![[r#"
            1-100%10
            0-20:5
            1-7:3
            3,7-9
            5
            ! "9-1" is not a set of array indices: write it as 1-100, 0-20:5 or 1,4,7
            ! in the array "1-5%0", % needs the number to run at once, as in 1-100%10
            ! the array "0-4294967295" has over 100000 elements: split it
            ! the array "1-100001" has over 100000 elements: split it
            ! "" is not a set of array indices: write it as 1-100, 0-20:5 or 1,4,7
        "#]],
    );
}

#[test]
fn job_names_as_schedulers_print_them() {
    check::<JobRef>(
        &["12+1", "12_[4-9%2]", "12_[4%2]", "12.1-9:1", "12_[a]"],
        expect![[r#"
            12+1
            12_[4-9%2]
            12[4]
            12.1-9:1
            ! "12_[a]" does not name a job: give its id or key, and JOB[7] for an array element
        "#]],
    );
}

#[test]
fn job_names() {
    check::<JobRef>(
        &["4711", "sweep[7]", "12.head.example", "--all", "1,2", "../x", "a[]", "12[].head", "12[7].head", "12[7]8"],
        expect![[r#"
            4711
            sweep[7]
            12.head.example
            ! "--all" does not name a job: give its id or key, and JOB[7] for an array element
            ! "1,2" does not name a job: give its id or key, and JOB[7] for an array element
            ! "../x" does not name a job: give its id or key, and JOB[7] for an array element
            ! "a[]" does not name a job: give its id or key, and JOB[7] for an array element
            12.head
            12.head[7]
            ! "12[7]8" does not name a job: give its id or key, and JOB[7] for an array element
        "#]],
    );
    check::<JobKey>(
        &["run-1_a", "1st", "a/b"],
        expect![[r#"
        run-1_a
        ! "1st" is not a job key: use a letter, then up to 63 letters, digits, _ or -
        ! "a/b" is not a job key: use a letter, then up to 63 letters, digits, _ or -
    "#]],
    );
}

#[test]
fn signals() {
    check::<Signal>(
        &["usr1", "SIGTERM", "9", "0", "NOPE"],
        expect![[r#"
        USR1
        TERM
        KILL
        ! "0" is not a signal: give a name such as USR1, TERM or INT
        ! "NOPE" is not a signal: give a name such as USR1, TERM or INT
    "#]],
    );
}

fn survives_its_own_text<T>(text: &str) -> Result<(), TestCaseError>
where
    T: FromStr<Err = String> + fmt::Display + fmt::Debug + PartialEq,
{
    if let Ok(value) = text.parse::<T>() {
        prop_assert_eq!(value.to_string().parse::<T>(), Ok(value));
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1_000, ..ProptestConfig::default() })]

    #[test]
    fn indices_are_equal_however_they_were_written(runs in prop::collection::vec((0u32..30, 0u32..9, 1u32..4), 1..4)) {
        let text: Vec<_> = runs.iter().map(|(first, span, step)| format!("{first}-{}:{step}", first + span)).collect();
        let read: Indices = text.join(",").parse().unwrap();
        let each = runs.iter().flat_map(|&(first, span, step)| (first..=first + span).step_by(step as usize));
        let listed = Indices::new(each).unwrap();
        prop_assert_eq!((read.as_slice(), read.to_string()), (listed.as_slice(), listed.to_string()));
        prop_assert_eq!(read, listed);
    }

    #[test]
    fn whatever_parses_survives_its_own_text(text in r"([0-9]{1,4}[-:,%.dhmsGK\[\] é]?){0,4}|\PC{0,12}") {
        survives_its_own_text::<Walltime>(&text)?;
        survives_its_own_text::<Memory>(&text)?;
        survives_its_own_text::<ArraySpec>(&text)?;
        survives_its_own_text::<JobRef>(&text)?;
        survives_its_own_text::<JobKey>(&text)?;
        survives_its_own_text::<Signal>(&text)?;
    }

    #[test]
    fn any_set_of_indices_survives_its_text(set in prop::collection::btree_set(0u32..40, 1..25)) {
        let indices = Indices::new(set).unwrap();
        prop_assert_eq!(indices.to_string().parse(), Ok(indices));
    }
}
