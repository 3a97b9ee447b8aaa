//! The fold against a model: a job's true history gives the observations that could be made of it,
//! and they arrive in any order, repeated, or not at all.

use super::*;
use jiff::Timestamp;
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use rmproxy_adapters::{
    report::Token,
    scheduler::{ListedJob, Mark, Status},
};
use rmproxy_protocol::{Indices, Job, JobKind, Signal, State};

#[derive(Clone, Copy, Debug)]
enum Ending {
    Exits(i32),
    /// The scheduler sends TERM, and the script exits with this code: 0 if the program traps it.
    Ended(State, i32),
    /// The script dies without a word, as in a node failure.
    Killed,
}

impl Ending {
    fn state(self) -> State {
        match self {
            Self::Exits(0) => State::Completed,
            Self::Exits(_) | Self::Killed => State::Failed,
            Self::Ended(state, _) => state,
        }
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn seen(attempt: u32, state: State) -> Fact {
    Fact::Seen { attempt, status: Status { state: Some(state), ..Status::default() }.into() }
}

fn exited(attempt: u32, code: i32, signal: Option<Signal>) -> Fact {
    Fact::Exited {
        attempt,
        exit: Exit { time: time(0), code, is_own_code: false, signal, decisive: signal.is_none() && code < 128 },
    }
}

/// All that could be observed, in its true order. The scheduler's verdict is last.
fn history(requeues: u32, ending: Ending) -> Vec<Observation> {
    let mut facts = Vec::new();
    for attempt in 1..=requeues + 1 {
        facts.extend([seen(attempt, State::Queued), seen(attempt, State::Held), seen(attempt, State::Queued)]);
        facts.extend([seen(attempt, State::Running), Fact::Started { attempt, time: time(0), interconnect: None }]);
        facts.extend([seen(attempt, State::Suspended), seen(attempt, State::Running)]);
        match ending {
            _ if attempt <= requeues => facts.push(exited(attempt, 0, Some(Signal::TERM))),
            Ending::Exits(code) => facts.push(exited(attempt, code, None)),
            Ending::Ended(state, code) => {
                if state == State::Cancelled {
                    facts.extend([Fact::CancelRequested, Fact::CancelSent { confirmed: true }]);
                }
                facts.push(exited(attempt, code, Some(Signal::TERM)));
            }
            Ending::Killed => {}
        }
    }
    facts.push(seen(requeues + 1, ending.state()));
    facts.into_iter().zip(1..).map(|(fact, second)| Observation { at: time(second), indices: None, fact }).collect()
}

fn endings() -> impl Strategy<Value = Ending> {
    let by_scheduler = prop::sample::select(vec![State::Cancelled, State::Timeout]);
    prop_oneof![
        prop::sample::select(vec![0, 3, 139]).prop_map(Ending::Exits),
        (by_scheduler, prop::sample::select(vec![0, 143])).prop_map(|(state, code)| Ending::Ended(state, code)),
        Just(Ending::Killed),
    ]
}

fn token(nonce: u32) -> Token {
    Token { key: "k".parse().unwrap(), nonce }
}

/// Submitted at second 1000, as id 7.
fn accepted(array: Option<Indices>) -> Tracked {
    let row = ListedJob { name: "job".into(), ..ListedJob::default() };
    let intent =
        Intent { token: Some(token(1)), kind: JobKind::Command, array, ..Intent::external("c", &row, time(1000)) };
    let mut job = Tracked::new(intent);
    job.apply(&Observation {
        at: time(1000),
        indices: None,
        fact: Fact::Accepted { id: "7".into(), diagnostics: vec![] },
    });
    job
}

fn fold<'a>(observations: impl IntoIterator<Item = &'a Observation>) -> Job {
    let mut job = accepted(None);
    observations.into_iter().for_each(|observation| _ = job.apply(observation));
    job.describe(None, false, time(0))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1_000, ..ProptestConfig::default() })]

    #[test]
    fn an_arrays_totals_are_those_of_its_elements(
        endings in prop::collection::vec(endings(), 4),
        picks in prop::collection::vec((1u32..=4, any::<Index>()), 0..25),
        part_size in prop::option::of(Just(3)),
    ) {
        use State::*;
        let mut job = accepted(Indices::new(1..=4));
        job.intent.part_size = part_size;
        for (index, pick) in picks {
            let mut observation = pick.get(&history(1, endings[index as usize - 1])).clone();
            if let Fact::Started { time, .. } | Fact::Exited { exit: Exit { time, .. }, .. } = &mut observation.fact {
                *time = observation.at;
            }
            job.apply(&Observation { indices: Indices::new([index]), ..observation });
        }
        let mut whole = job.describe(None, true, time(0));
        let array = whole.array.take().unwrap();
        let elements = array.elements.unwrap();
        let count = |state: &State| (*state, elements.iter().filter(|it| it.state == *state).count() as u32);
        prop_assert_eq!(array.counts, State::ALL.iter().map(count).filter(|(_, count)| *count > 0).collect());
        prop_assert_eq!(job.is_final(), elements.iter().all(|it| it.is_final));
        prop_assert_eq!(job.unfinished().count(), elements.iter().filter(|it| !it.is_final).count());
        prop_assert_eq!(whole.started_at, elements.iter().filter_map(|it| it.started_at).min());
        prop_assert_eq!(whole.ended_at, elements.iter().filter_map(|it| it.ended_at).max().filter(|_| job.is_final()));
        let is_unsent = |unit: &Unit| unit.progress.cancel() == Cancel::Requested;
        prop_assert_eq!(job.units.has_unsent_cancel(), job.unfinished().any(is_unsent));
        let order = [Running, Suspended, Queued, Held, Failed, Lost, Timeout, Cancelled, Completed];
        let leader = job.units.iter().min_by_key(|unit| order.iter().position(|it| *it == unit.progress.state()));
        prop_assert_eq!(whole.state, job.state(leader.unwrap().index));
    }

    #[test]
    fn no_order_repetition_or_loss_gives_a_false_outcome(
        requeues in 0u32..3, ending in endings(), picks in prop::collection::vec(any::<Index>(), 0..40),
    ) {
        let (history, mut job, mut was_final) = (history(requeues, ending), accepted(None), false);
        for pick in picks {
            job.apply(pick.get(&history));
            prop_assert!(job.is_final() || !was_final);
            was_final = job.is_final();
            prop_assert!(!was_final || job.state(None) == ending.state());
        }
    }

    #[test]
    fn a_jobs_evidence_leads_to_the_same_job(
        requeues in 0u32..3, ending in endings(), picks in prop::collection::vec(any::<Index>(), 0..12), is_gone: bool,
    ) {
        let (history, mut job) = (history(requeues, ending), accepted(None));
        picks.iter().for_each(|pick| _ = job.apply(pick.get(&history)));
        if is_gone {
            job.apply(&Observation { at: time(2000), indices: None, fact: Fact::Gone });
        }
        let mut restored = Tracked::new(job.whole_intent());
        job.evidence().iter().for_each(|observation| _ = restored.apply(observation));
        let essence = |job: Job| (job.id, job.state, job.attempt, job.exit_code, job.signal, job.cancel_requested);
        prop_assert_eq!(essence(restored.describe(None, false, time(0))), essence(job.describe(None, false, time(0))));
    }

    #[test]
    fn the_same_facts_in_another_order_give_the_same_job(
        requeues in 0u32..3, ending in endings(), picks in prop::collection::vec(any::<Index>(), 0..40),
    ) {
        let history = history(requeues, ending);
        let mut picked: Vec<_> = picks.iter().map(|pick| pick.get(&history)).collect();
        let shuffled = fold(picked.iter().copied());
        picked.sort_by_key(|observation| observation.at);
        picked.dedup();
        let ordered = fold(picked);
        let essence = |job: Job| (job.state, job.attempt, job.exit_code, job.signal);
        prop_assert_eq!(essence(shuffled), essence(ordered));
    }

    #[test]
    fn a_vanished_job_never_succeeds_unobserved_and_lost_yields_to_a_verdict(
        requeues in 0u32..3, ending in endings(), picks in prop::collection::vec(any::<Index>(), 0..12),
    ) {
        let history = history(requeues, ending);
        let (verdict, earlier) = history.split_last().unwrap();
        let gone = Observation { at: time(500), indices: None, fact: Fact::Gone };
        let observed = || picks.iter().map(|pick| pick.get(earlier)).chain([&gone]);
        let vanished = fold(observed());
        prop_assert!(vanished.is_final);
        // A script that was told to end and then failed has failed, whoever told it.
        let is_unexplained_failure = vanished.state == State::Failed && vanished.exit_code == Some(143);
        prop_assert!([ending.state(), State::Lost].contains(&vanished.state) || is_unexplained_failure);
        let expected = if vanished.state == State::Lost { ending.state() } else { vanished.state };
        prop_assert_eq!(fold(observed().chain([verdict])).state, expected);
    }

    #[test]
    fn a_journal_of_the_lasting_changes_replays_to_the_same_state(
        requeues in 0u32..3, ending in endings(), picks in prop::collection::vec(any::<Index>(), 0..40),
    ) {
        let (history, mut job) = (history(requeues, ending), accepted(None));
        let mut picked: Vec<_> = picks.iter().map(|pick| pick.get(&history)).collect();
        picked.sort_by_key(|observation| observation.at);
        let lasting = picked.into_iter().filter(|observation| job.apply(observation) == Change::Lasting);
        let journal: Vec<Observation> = lasting.map(|o| serde_json::from_str(&serde_json::to_string(o).unwrap()).unwrap()).collect();
        let (replayed, live) = (fold(&journal), job.describe(None, false, time(0)));
        prop_assert_eq!((replayed.state, replayed.attempt, replayed.exit_code), (live.state, live.attempt, live.exit_code));
    }

    #[test]
    fn an_array_is_final_when_all_are_and_completed_only_if_all_are(
        states in prop::collection::vec(prop::sample::select(&State::ALL[1..9]), 1..5),
    ) {
        let mut job = accepted(Indices::new(0..states.len() as u32));
        for (state, index) in states.iter().zip(0..) {
            job.apply(&Observation { at: time(1), indices: Indices::new([index]), fact: seen(1, *state) });
        }
        let array = job.describe(None, false, time(0));
        prop_assert_eq!(array.is_final, states.iter().all(|state| state.is_final()));
        prop_assert_eq!(array.state == State::Completed, states.iter().all(|state| *state == State::Completed));
        prop_assert_eq!(array.array.unwrap().counts.values().sum::<u32>(), states.len() as u32);
    }
}

#[test]
fn a_word_that_names_no_state_is_shown_and_changes_none() {
    let status = Status { native_state: Some("odd".into()), ..Status::default() }.into();
    let facts = [seen(1, State::Running), Fact::Seen { attempt: 1, status }];
    let observations: Vec<_> =
        facts.into_iter().zip(1..).map(|(fact, at)| Observation { at: time(at), indices: None, fact }).collect();
    let job = fold(&observations);
    assert_eq!((job.state, job.native_state.as_deref()), (State::Running, Some("odd")));
}

#[test]
fn only_a_poll_that_began_after_the_start_shows_a_requeue() {
    let mut progress = Progress::default();
    progress.apply(time(10), &Fact::Started { attempt: 1, time: time(10), interconnect: None });
    let queued = Status { state: Some(State::Queued), ..Status::default() };
    assert_eq!([9, 11].map(|began| progress.attempt_of(&queued, time(began))), [1, 2]);
}

#[test]
fn a_row_with_our_id_is_ours_only_with_our_token_or_our_time() {
    let owns = |mark, name: &str, submitted| {
        let submitted_at = Some(time(submitted));
        accepted(None).owns(&ListedJob {
            id: "7".into(),
            mark,
            name: name.into(),
            submitted_at,
            ..ListedJob::default()
        })
    };
    assert!(owns(Mark::Token(token(1)), "renamed and requeued", 9000));
    assert!(!owns(Mark::Token(token(2)), "job", 1000));
    assert!(owns(Mark::Unmarked, "job", 1000));
    assert!(!owns(Mark::Unmarked, "job", 1005));
    assert!(!accepted(None).owns(&ListedJob { id: "7".into(), mark: Mark::Unmarked, ..ListedJob::default() }));
    assert!(owns(Mark::Hidden, "job", 1060));
    assert!(!owns(Mark::Hidden, "other", 1060));
    assert!(!owns(Mark::Hidden, "job", 9000));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn each_element_has_a_place_of_its_own_in_one_part(
        indices in prop::collection::vec(0u32..9000, 1..30),
        size in 1u32..8,
    ) {
        let mut job = accepted(Indices::new(indices.iter().copied()));
        job.intent.part_size = Some(size);
        for index in indices {
            let (part, Some(native)) = job.place_of(Some(index)) else { panic!("{index} has no place") };
            prop_assert!((1..=size).contains(&native));
            let mark = Mark::Token(token(1).of_part(part));
            let row = ListedJob { id: (7 + part).to_string(), indices: Indices::new([native]), mark, ..ListedJob::default() };
            let found = job.translate(row).map(|(part, row)| (part, row.indices));
            prop_assert_eq!(found, Some((part, Indices::new([index]))));
            prop_assert_eq!(job.state(Some(index)), if part == 0 { State::Queued } else { State::Submitting });
        }
    }
}

#[test]
fn a_poll_that_a_requeue_overtook_counts_no_further_attempt() {
    let status = |state, attempt| Status { state: Some(state), attempt, ..Status::default() };
    let mut progress = Progress::default();
    progress.apply(time(10), &Fact::Seen { attempt: 2, status: status(State::Queued, None).into() });
    for (began, row) in [(9, status(State::Running, Some(1))), (11, status(State::Queued, Some(2)))] {
        let attempt = progress.attempt_of(&row, time(began));
        progress.apply(time(began), &Fact::Seen { attempt, status: row.into() });
        assert_eq!((progress.attempt(), progress.state()), (2, State::Queued));
    }
}
