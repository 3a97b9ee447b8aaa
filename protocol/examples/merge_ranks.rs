//! For `bench/run merging`: merges simulated ranks as the nodes and the daemon do, and prints what that took as JSON.

use rmproxy_protocol::stacks::{Frame, Group, merge};
use std::time::Instant;

const RANKS_ON_A_NODE: u32 = 100;
const DEPTH: u32 = 12;

/// The job is divided evenly among `stacks` places.
fn rank(rank: u32, ranks: u32, stacks: u32) -> Group {
    let line = |depth| if depth == 0 { rank / (ranks / stacks) } else { depth };
    let frame =
        |depth| Frame { file: Some("/home/ada/heat/heat.c".into()), line: Some(line(depth)), ..Frame::named("step") };
    Group::of(rank, (0..DEPTH).map(frame).collect())
}

fn main() {
    let numbers = Vec::from_iter(std::env::args().skip(1).filter_map(|word| word.parse().ok()));
    let [ranks, stacks] = numbers[..] else { panic!("usage: merge_ranks RANKS STACKS") };
    let began = Instant::now();
    let of_node = |node| merge((0..RANKS_ON_A_NODE).map(|own| rank(node * RANKS_ON_A_NODE + own, ranks, stacks)));
    let groups = merge((0..ranks / RANKS_ON_A_NODE).flat_map(of_node));
    let (seconds, bytes) = (began.elapsed().as_secs_f64(), serde_json::json!(groups).to_string().len());
    println!("{}", serde_json::json!({"seconds": seconds, "bytes": bytes, "groups": groups.len()}));
}
