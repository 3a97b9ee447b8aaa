//! Follows one job, its state and its output, across broken connections.
//!
//! All progress is kept in `Watch`, so its futures can be dropped at a Ctrl-C and made again.

mod output;

use crate::{
    exit::Outcome,
    routes::recover,
    terminal::{self, spinner, wording},
};
pub(crate) use output::Wanted;
use output::{Output, Received};
use rmproxy_client::{connection::Notification, link::Link};
use rmproxy_protocol::{
    Diagnostic, Error, ErrorKind, Health, Job, JobRef, State,
    allocation::ENDING_SOON,
    messages::{Event, EventsParams, StatusParams, SubscriptionId, UnsubscribeParams},
    methods::{EventsSubscribe, EventsUnsubscribe, JobStatus},
};
use tokio::sync::oneshot;

pub(crate) struct Watch {
    pub job: Job,
    /// Some of the output could not be read, and the user was told.
    pub incomplete: bool,
    /// No spinner is shown.
    pub is_quiet: bool,
    /// Gets the job once it runs.
    pub on_start: Option<oneshot::Sender<Job>>,
    /// The link's epoch, and the subscription that was made in it.
    events: Option<(u32, SubscriptionId)>,
    /// The output being printed: the job's, or that of one element after another.
    output: Option<Output>,
    unreachable: bool,
    /// The last byte of output. The spinner would wipe a line that is not finished.
    last_byte: Option<u8>,
}

impl Watch {
    pub(crate) fn new(job: Job) -> Self {
        Self {
            job,
            incomplete: false,
            is_quiet: false,
            on_start: None,
            events: None,
            output: None,
            unreachable: false,
            last_byte: None,
        }
    }

    /// Returns when the job is final.
    pub(crate) async fn wait(&mut self, link: &mut Link) -> Outcome {
        self.wait_until(link, |_| false).await
    }

    /// Returns when the job is as wanted, or final.
    pub(crate) async fn wait_until(&mut self, link: &mut Link, is_wanted: fn(&Job) -> bool) -> Outcome {
        while !self.job.is_final && !is_wanted(&self.job) {
            if let Err(failure) = self.next_event(link).await {
                recover(link, failure).await?;
            }
        }
        spinner::hide();
        Ok(())
    }

    async fn next_event(&mut self, link: &mut Link) -> Outcome {
        self.subscribe(link).await?;
        if !self.job.is_final {
            self.show_progress();
            self.take_event(&link.client().notification().await?)?;
        }
        Ok(())
    }

    /// Prints the output; of an array, each element's in the order of their indices.
    pub(crate) async fn print(&mut self, link: &mut Link, wanted: &Wanted) -> Outcome {
        loop {
            if self.output.as_ref().is_none_or(Output::has_ended) {
                let Some(next) = self.next_source() else { return Ok(()) };
                self.output = Some(Output::new(&self.job.cluster, next, wanted));
            }
            if let Err(failure) = self.next_item(link, wanted).await {
                recover(link, failure).await?;
            }
        }
    }

    fn next_source(&self) -> Option<JobRef> {
        let Some(array) = self.job.array.as_ref().filter(|_| self.job.index.is_none()) else {
            return self.output.is_none().then(|| self.job.reference());
        };
        let (done, indices) = (self.output.as_ref().and_then(|output| output.job.index), array.indices.as_slice());
        let index = indices.get(indices.partition_point(|&index| Some(index) <= done))?;
        Some(JobRef { index: Some(*index), ..self.job.reference() })
    }

    async fn next_item(&mut self, link: &mut Link, wanted: &Wanted) -> Outcome {
        if wanted.follow && !self.job.is_final {
            self.subscribe(link).await?;
            self.show_progress();
        }
        let Some(output) = &mut self.output else { return Ok(()) };
        if let Some(error) = output.subscribe(link, wanted).await? {
            return self.give_up_on_output(link, &error, wanted).await;
        }
        let notification = link.client().notification().await?;
        match output.receive(&notification)? {
            Received::Other => self.take_event(&notification)?,
            Received::Chunk(chunk) => {
                link.progressed();
                if output.job.index != self.job.index && !wanted.json {
                    output.announce(&self.job.label());
                }
                self.last_byte = wanted.print(chunk, &notification.attachment, output.job.index)?.or(self.last_byte);
            }
            Received::End { job, error } => {
                self.take_job(*job);
                if let Some(error) = error {
                    self.give_up_on_output(link, &error, wanted).await?;
                }
            }
        }
        Ok(())
    }

    async fn give_up_on_output(&mut self, link: &mut Link, error: &Error, wanted: &Wanted) -> Outcome {
        // A batch script can turn out to be an array, whose output is read by element.
        let was_whole_job = self.output.as_ref().is_some_and(|output| output.job.index.is_none());
        if was_whole_job && self.job.array.is_none() {
            self.refresh(link).await?;
        }
        if !was_whole_job || self.job.array.is_none() {
            self.incomplete = true;
            terminal::report(error, wanted.json);
        }
        Ok(())
    }

    async fn subscribe(&mut self, link: &mut Link) -> Outcome {
        if self.events.is_none_or(|(epoch, _)| epoch != link.epoch()) {
            let (cluster, job) = (Some(self.job.cluster.clone()), Some(self.job.reference()));
            let subscription = link.call::<EventsSubscribe>(&EventsParams { cluster, job, expand: false }).await?;
            self.events = Some((link.epoch(), subscription));
        }
        Ok(())
    }

    /// Makes room for other jobs' subscriptions. A broken link has done so already.
    pub(crate) async fn unsubscribe(&mut self, link: &Link) {
        if let Some((_, subscription)) = self.events.take().filter(|(epoch, _)| *epoch == link.epoch()) {
            _ = link.call::<EventsUnsubscribe>(&UnsubscribeParams { subscription }).await;
        }
    }

    async fn refresh(&mut self, link: &mut Link) -> Result<(), Error> {
        let (cluster, job) = (Some(self.job.cluster.clone()), self.job.reference());
        self.take_job(link.call::<JobStatus>(&StatusParams { cluster, job, refresh: false, expand: false }).await?);
        Ok(())
    }

    fn take_event(&mut self, notification: &Notification) -> Result<(), Error> {
        if self.events.is_none_or(|(_, subscription)| subscription != notification.subscription) {
            return Ok(());
        }
        match notification.parse()? {
            Event::Snapshot { jobs, health } => {
                if jobs.is_empty() {
                    let message = format!("the daemon no longer knows job {}", self.job.label());
                    return Err(ErrorKind::UnknownJob.error(message).hint("ask the scheduler itself how it ended"));
                }
                jobs.into_iter().for_each(|job| self.take_job(job));
                health.iter().for_each(|(cluster, health)| self.take_health(cluster, health));
            }
            Event::Job { job } => self.take_job(*job),
            Event::Health { cluster, health } => self.take_health(&cluster, &health),
            Event::Withdrawn { .. } | Event::Unknown => {}
        }
        Ok(())
    }

    /// Events and output are separate subscriptions, so an older state can follow the final one.
    fn take_job(&mut self, job: Job) {
        if job.index == self.job.index && (job.is_final || !self.job.is_final) {
            if job.attempt > self.job.attempt {
                terminal::note(&format!("job {} was requeued: this is attempt {}", job.label(), job.attempt));
            }
            let is_news = |it: &&Diagnostic| it.code == ENDING_SOON && !self.job.diagnostics.contains(it);
            job.diagnostics.iter().filter(is_news).for_each(|warning| terminal::warn(&warning.message));
            if let Some(on_start) = self.on_start.take_if(|_| job.state == State::Running) {
                _ = on_start.send(job.clone());
            }
            self.job = job;
        }
    }

    fn take_health(&mut self, cluster: &str, health: &Health) {
        if cluster == self.job.cluster {
            let trouble = wording::trouble(cluster, health);
            match (std::mem::replace(&mut self.unreachable, trouble.is_some()), trouble) {
                (false, Some(trouble)) => terminal::warn(&trouble),
                (true, None) => terminal::note(&format!("the cluster {cluster} answers again")),
                _ => {}
            }
        }
    }

    fn show_progress(&self) {
        let is_awaited = match self.last_byte {
            None => true,
            Some(b'\n') => self.job.state != State::Running || self.job.cancel_requested || self.unreachable,
            Some(_) => false,
        };
        if is_awaited && !self.job.is_final && !self.is_quiet {
            let caveat = if self.unreachable { ", as last known: the cluster does not answer" } else { "" };
            let waits_its_turn = matches!(self.job.state, State::Queued | State::Held) && self.job.array.is_none();
            let show = if waits_its_turn { spinner::show_or_mention } else { spinner::show };
            show(&(wording::summary(&self.job) + caveat));
        } else {
            spinner::hide();
        }
    }
}
