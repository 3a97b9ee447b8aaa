//! Merges equal stacks. Merging what was merged gives the same, so nodes merge first, and the daemon merges theirs.

use super::{Group, RankActivity, Threads, Unread};
use crate::Ranks;
use std::{cmp::Reverse, collections::HashMap, hash::Hash, mem::take};

/// Joins the groups that have the same frames, in linear time but for sorting ranges. The largest comes first.
pub fn merge(groups: impl IntoIterator<Item = Group>) -> Vec<Group> {
    let equals = sort_out(groups, |group| (group.run.take(), take(&mut group.frames)));
    let mut merged = Vec::from_iter(equals.map(|((run, frames), groups)| Group { run, frames, ..join(groups) }));
    merged.sort_by_cached_key(|group| (group.run.clone(), Reverse(group.ranks.len()), group.ranks.first()));
    merged
}

/// Joins those that have the same reason.
pub fn merge_unread(unread: impl IntoIterator<Item = Unread>) -> Vec<Unread> {
    let equals = sort_out(unread, |it| (it.run.take(), take(&mut it.reason), it.hint.take()));
    let join = |((run, reason, hint), all): (_, Vec<Unread>)| Unread {
        run,
        ranks: all.iter().map(|it| &it.ranks).collect(),
        reason,
        hint,
    };
    let mut merged = Vec::from_iter(equals.map(join));
    merged.sort_by(|a, b| (&a.run, &a.ranks, &a.reason).cmp(&(&b.run, &b.ranks, &b.reason)));
    merged
}

/// The ranks that gave each answer, by their first rank.
pub fn merge_answers<T: Hash + Eq>(answers: impl IntoIterator<Item = (u32, T)>) -> Vec<(Ranks, T)> {
    let equals = sort_out(answers.into_iter().map(|(rank, answer)| (rank, Some(answer))), |it| it.1.take());
    let join = |(answer, all): (Option<T>, Vec<(u32, _)>)| Some((Ranks::from_iter(all.iter().map(|it| it.0)), answer?));
    let mut merged = Vec::from_iter(equals.filter_map(join));
    merged.sort_by_key(|(ranks, _)| ranks.first());
    merged
}

fn join(mut groups: Vec<Group>) -> Group {
    let activities = sort_out(groups.iter_mut().flat_map(|group| take(&mut group.activities)), |it| it.activity);
    let mut activities = Vec::from_iter(
        activities.map(|(activity, all)| RankActivity { activity, ranks: all.iter().map(|it| &it.ranks).collect() }),
    );
    activities.sort_by_key(|it| it.activity);
    let threads = sort_out(groups.iter_mut().flat_map(|group| take(&mut group.threads)), |it| take(&mut it.frames));
    let mut threads = Vec::from_iter(threads.map(|(frames, all)| Threads {
        ranks: all.iter().map(|it| &it.ranks).collect(),
        count: all.iter().fold(0, |sum, it| it.count.saturating_add(sum)),
        frames,
    }));
    threads.sort_by(|a, b| (b.count, &a.ranks, &a.frames).cmp(&(a.count, &b.ranks, &b.frames)));
    Group {
        ranks: groups.iter().map(|group| &group.ranks).collect(),
        activities,
        threads,
        host: groups[0].host.clone().filter(|_| groups.iter().all(|group| group.host == groups[0].host)),
        pid: groups[0].pid.filter(|_| groups.len() == 1),
        ..Group::default()
    }
}

/// The items of each key, which is taken out of them so that one copy is kept.
fn sort_out<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    take_key: impl Fn(&mut T) -> K,
) -> std::collections::hash_map::IntoIter<K, Vec<T>> {
    let mut by_key = HashMap::<K, Vec<T>>::new();
    for mut item in items {
        by_key.entry(take_key(&mut item)).or_default().push(item);
    }
    by_key.into_iter()
}
