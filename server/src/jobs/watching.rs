//! Waiting for one element, or for an end. A change wakes only those whom it concerns, so thousands may wait on one
//! array.

use super::JobCell;
use crate::state::Tracked;
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::watch;

/// What is waited for. An index names an element, and `None` the whole job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Change(Option<u32>),
    End(Option<u32>),
}

/// The topics of one job that somebody waits for.
#[derive(Default)]
pub(super) struct Topics(Mutex<BTreeMap<Topic, watch::Sender<()>>>);

impl Topics {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Tells of a change to these elements, or with `None` to any part of the job.
    pub(super) fn announce(&self, job: &Tracked, elements: Option<&[u32]>) {
        let topics = self.0.lock();
        let tell = |(topic, signal): (&Topic, &watch::Sender<()>)| {
            if !matches!(topic, Topic::End(index) if !job.state(*index).is_final()) {
                signal.send_replace(());
            }
        };
        match elements {
            Some(elements) if !topics.is_empty() => {
                let changed = elements.iter().copied().map(Some).chain([None]);
                let concerned = changed.flat_map(|index| [Topic::Change(index), Topic::End(index)]);
                concerned.filter_map(|topic| topics.get_key_value(&topic)).for_each(tell);
            }
            _ => topics.iter().for_each(tell),
        }
    }
}

/// One client's interest in a topic. While it lives, the job counts as waited for.
pub(crate) struct Watcher {
    job: Arc<JobCell>,
    topic: Topic,
    signal: watch::Receiver<()>,
}

impl Watcher {
    pub(crate) fn new(job: &Arc<JobCell>, topic: Topic) -> Self {
        let signal = job.topics.0.lock().entry(topic).or_default().subscribe();
        Self { job: job.clone(), topic, signal }
    }

    /// The job as it is now. `changed` then waits for a later change.
    pub(crate) fn look(&mut self) -> watch::Ref<'_, Tracked> {
        self.signal.mark_unchanged();
        self.job.tracked()
    }

    pub(crate) async fn changed(&mut self) {
        _ = self.signal.changed().await;
    }

    /// `is_met` is tried now, and whenever the topic is announced.
    pub(crate) async fn until(&mut self, is_met: impl Fn(&Tracked) -> bool) {
        while !is_met(&self.look()) {
            self.changed().await;
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut topics = self.job.topics.0.lock();
        if topics.get(&self.topic).is_some_and(|signal| signal.receiver_count() == 1) {
            topics.remove(&self.topic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::IndexEntry, *};
    use crate::state::{Fact, Intent, Observation};
    use jiff::Timestamp;
    use rmproxy_adapters::scheduler::{ListedJob, Status};
    use rmproxy_protocol::{Indices, State};

    #[test]
    fn a_change_wakes_only_those_whom_it_concerns() {
        use Topic::{Change, End};
        let intent =
            Intent { array: Indices::new(1..=2), ..Intent::external("c", &ListedJob::default(), Timestamp::MIN) };
        let job = Arc::new(JobCell::new(Tracked::new(intent), IndexEntry::NotStored));
        let topics = [Change(None), Change(Some(1)), Change(Some(2)), End(None), End(Some(1)), End(Some(2))];
        let mut watchers = topics.map(|topic| Watcher::new(&job, topic));
        let mut woken_by = |index, state| {
            let status = Status { state: Some(state), ..Status::default() }.into();
            job.apply([Observation::now(Indices::new([index]), Fact::Seen { attempt: 1, status })], |_| {});
            let is_woken = |it: &mut Watcher| it.signal.borrow_and_update().has_changed().then_some(it.topic);
            watchers.iter_mut().filter_map(is_woken).collect::<Vec<_>>()
        };
        assert_eq!(woken_by(1, State::Running), [Change(None), Change(Some(1))]);
        assert_eq!(woken_by(1, State::Failed), [Change(None), Change(Some(1)), End(Some(1))]);
        assert_eq!(woken_by(1, State::Failed), []);
        assert_eq!(woken_by(2, State::Completed), [Change(None), Change(Some(2)), End(None), End(Some(2))]);
        assert!(job.is_watched());
        drop(watchers);
        assert!(!job.is_watched());
    }
}
