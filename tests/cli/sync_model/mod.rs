//! Random histories of two laptops and one remote folder, in which no command may destroy the last copy of anything.
//!
//! `RMPROXY_MODEL_SEEDS=100..200` plays other seeds. A history that fails is shortened, and printed as a script.

mod steps;
mod tree;
mod world;

use std::ops::Range;
use steps::Step;
use world::{Checked, World};

const SEEDS: Range<u64> = 0..3;
const STEPS: usize = 60;

fn seeds() -> Range<u64> {
    let Ok(given) = std::env::var("RMPROXY_MODEL_SEEDS") else { return SEEDS };
    let range = given.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("RMPROXY_MODEL_SEEDS is a range, such as 100..200")
}

/// The first step that breaks a promise, and how.
struct Breach {
    step: usize,
    what: String,
}

fn play(history: &[Step]) -> Result<Checked, Breach> {
    let mut world = World::new();
    for (step, taken) in history.iter().enumerate() {
        world.take(taken).map_err(|what| Breach { step, what })?;
    }
    Ok(world.checked)
}

/// Leaves out ever shorter runs of steps, as long as the history still fails.
fn shortened(mut history: Vec<Step>, mut breach: Breach) -> String {
    eprintln!("shortening a history that fails at step {}: {}", breach.step, breach.what);
    history.truncate(breach.step + 1);
    for length in [16, 8, 4, 2, 1, 1] {
        let mut start = 0;
        while start + length < history.len() {
            let shorter = [&history[..start], &history[start + length..]].concat();
            match play(&shorter) {
                Ok(_) => start += length,
                Err(found) => (history, breach) = (shorter[..=found.step].to_vec(), found),
            }
        }
    }
    let script: Vec<_> = history.iter().map(Step::to_string).collect();
    format!("{}\n{}", script.join("\n"), breach.what)
}

#[test]
fn no_history_loses_content_or_leaves_a_difference_unmentioned() {
    let (mut syncs, mut fetches) = (0, 0);
    for seed in seeds() {
        let history = steps::draw(seed, STEPS);
        match play(&history) {
            Ok(checked) => (syncs, fetches) = (syncs + checked.synced_paths, fetches + checked.fetched_paths),
            Err(breach) => panic!("seed {seed} comes down to:\n{}", shortened(history, breach)),
        }
    }
    assert!(syncs > 0 && fetches > 0, "only {syncs} synced and {fetches} fetched paths were compared");
}
