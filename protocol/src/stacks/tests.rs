use super::*;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

/// From `function@library` for each frame.
fn stack(text: &str) -> Vec<Frame> {
    let frame = |word: &str| {
        let (function, library) = word.split_once('@').map_or((word, None), |(it, library)| (it, Some(library.into())));
        Frame { library, ..Frame::named(function) }
    };
    text.split(' ').map(frame).collect()
}

#[track_caller]
fn check(frames: &str, folded: &str) {
    let once = fold(stack(frames));
    assert_eq!(Vec::from_iter(once.iter().map(|frame| &*frame.function)).join(" "), folded);
    assert_eq!(fold(once.clone()), once);
}

#[test]
fn mpi_is_folded_to_the_call_that_the_user_made() {
    let start = "main@a ??@libc.so.6 __libc_start_main@libc.so.6 ??@a";
    check(&format!("poll@libc.so.6 ??@mca_btl.so PMPI_Barrier@libmpi.so.40 step@a {start}"), "MPI_Barrier step main");
    check("usleep@libc.so.6 ompi_mpi_finalize@libmpi.so.40 main@a", "MPI_Finalize main");
    check("opal_progress PMPI_Recv halo main", "MPI_Recv halo main");
    check("PMPI_Send@libmpi.so PMPI_Sendrecv@libmpi.so main@a", "MPI_Sendrecv main");
    check("PMPI_Recv@libmpi.so ompi_recv_f@libmpi_mpifh.so.40 MAIN__@a main@a", "MPI_Recv MAIN__");
    check("??@libmpich.so.12 mpi_comm_split_f08_@libmpichfort.so.12 m::f@a", "MPI_Comm_split m::f");
    check("x@a PMPI_Wait@a MPI_WAIT@a f@a", "MPI_Wait f");
    check("PMPI_Wait@libmpi.so MPI_Wait@libscorep.so f@a", "MPI_Wait f");
    check("??@libucp.so ??@libmpich.so.12 ??@libmpich.so.12 f@a", "?? f");
}

#[test]
fn the_users_own_code_stays() {
    check("work@a mpi_setup@a MPI_Helper@a main@a", "work mpi_setup MPI_Helper main");
    check("add@a ompi_op_reduce@libmpi.so PMPI_Reduce@libmpi.so main@a", "add MPI_Reduce main");
    check("clock_nanosleep@libc.so.6 sleep@libc.so.6 f@a start_thread@libc.so.6 ??@libc.so.6", "sleep f");
    check("compare@a qsort@libc.so.6 main@a", "compare qsort main");
    check("read@libc.so.6", "read");
}

#[test]
fn a_recursion_is_cut_to_three_rounds() {
    for (frames, folded) in [
        ("g f f f main", "g f f f main"),
        ("g f f f f f ... f f main", "g f f f ... main"),
        ("a b a b a b a b a ...", "a b a b a b ..."),
        ("f f f f g h h h h main", "f f f ... g h h h ... main"),
    ] {
        assert_eq!(fold_recursion(&stack(frames)), stack(folded));
    }
}

fn rank(rank: u32, frames: &str) -> Group {
    let ranks = Ranks::one(rank);
    Group {
        activities: vec![RankActivity { activity: Activity::Waiting, ranks: ranks.clone() }],
        threads: vec![Threads { ranks, count: 2, frames: stack("work") }],
        host: Some(format!("n{}", rank / 100)),
        pid: Some(rank as i32),
        ..Group::of(rank, stack(frames))
    }
}

#[test]
fn a_message_grows_with_distinct_stacks_and_not_with_ranks() {
    let job =
        |size: u32| merge((0..size).map(|it| rank(it, if it == 2 { "MPI_Recv main" } else { "MPI_Barrier main" })));
    let (small, large) = (job(1_000), job(100_000));
    assert_eq!(Vec::from_iter(large.iter().map(|group| group.ranks.to_string())), ["0-1,3-99999", "2"]);
    assert_eq!((large[0].threads[0].count, &large[0].host, large[0].pid), (199_998, &None, None));
    assert_eq!((large[1].host.as_deref(), large[1].pid), (Some("n0"), Some(2)));
    let bytes = |groups| serde_json::to_string(groups).unwrap().len();
    assert!(bytes(&large) < bytes(&small) + 10);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    #[test]
    fn merging_by_node_changes_nothing(places in prop::collection::vec("[a-c]", 0..40), nodes in 1..5_usize) {
        let ranks = Vec::from_iter(places.iter().zip(0..).map(|(place, number)| rank(number, place)));
        let by_node = (0..nodes).flat_map(|node| merge(ranks.iter().skip(node).step_by(nodes).cloned()));
        prop_assert_eq!(merge(by_node), merge(ranks.clone()));
    }

    #[test]
    fn a_set_of_ranks_is_read_back(members in prop::collection::btree_set(0..40_u32, 0..30)) {
        let ranks: Ranks = members.iter().rev().copied().collect::<Ranks>().to_string().parse().unwrap();
        prop_assert_eq!(ranks.len(), members.len());
        prop_assert!((0..41).all(|rank| ranks.contains(rank) == members.contains(&rank)));
    }

    #[test]
    fn folding_a_recursion_loses_no_function(text in "([a-c] |a b ){0,40}main") {
        let (frames, folded) = (stack(&text), fold_recursion(&stack(&text)));
        prop_assert!(folded.len() <= frames.len() && frames.iter().all(|frame| folded.contains(frame)));
    }

    #[test]
    fn any_names_can_be_folded(text in "((p?mpi_|PMPI_|main|clone)?[é_a]{0,2}(@libmpi.so|@libc.so|@a)? ){0,6}") {
        prop_assert!(!fold(stack(&text)).is_empty());
    }
}
