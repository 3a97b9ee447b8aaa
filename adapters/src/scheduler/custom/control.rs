//! The control verbs, and updates.

use super::{Custom, fields::plain, pattern::says_any, template};
use crate::{
    query::{Ending, Query},
    scheduler::{
        Control, Setting, Update,
        update::{clock, in_whole_minutes},
    },
};
use rmproxy_protocol::{Error, ErrorKind};

impl Custom {
    /// What the scheduler calls a job, or one element of it.
    pub(super) fn name_of(&self, id: &str, index: Option<u32>) -> String {
        match (&self.profile.control.element, index) {
            (Some(element), Some(index)) => template::fill(element, &[("id", id), ("index", &index.to_string())]),
            _ => id.into(),
        }
    }

    pub(super) fn apply(&self, control: Control) -> Query<()> {
        let (verb, section) = (control.verb, &self.profile.control);
        let missing = match () {
            () if section.of(verb).command.is_empty() => verb.to_string(),
            () if !control.indices.is_empty() && section.element.is_none() => "element".into(),
            () => {
                let elements = control.indices.iter().rev().map(|index| self.name_of(&control.id, Some(*index)));
                let names = if control.indices.is_empty() { vec![control.id.clone()] } else { elements.collect() };
                return self.clone().apply_to_each(control, names, None);
            }
        };
        let error = ErrorKind::Unsupported.error(format!("this cluster's profile has no `custom.control.{missing}`"));
        Query::Done(Err(error.hint("add it to the profile, or use the scheduler's own command")))
    }

    pub(super) fn change(&self, Update { id, setting, .. }: Update) -> Query<Setting> {
        let (section, field) = (&self.profile.control.update, setting.field());
        let (words, setting) = match setting {
            Setting::Time(time) if template::mentions(&section.time, "time_minutes") => {
                (&section.time, Setting::Time(in_whole_minutes(time)))
            }
            Setting::Time(_) => (&section.time, setting),
            Setting::Queue(_) => (&section.queue, setting),
            Setting::Name(name) => (&section.name, Setting::Name(self.profile.submit.legal_name(&name, ""))),
        };
        if words.is_empty() {
            let why = format!("this cluster's profile has no `custom.control.update.{field}`");
            return Query::Done(Err(setting.unchangeable(why)));
        }
        let values = match &setting {
            Setting::Time(time) => vec![
                ("time_seconds", time.seconds().to_string()),
                ("time_minutes", (time.seconds() / 60).to_string()),
                ("time_hms", clock(*time)),
            ],
            Setting::Queue(text) | Setting::Name(text) => match plain(field, text, "") {
                Ok(text) => vec![(field, text)],
                Err(error) => return Query::Done(Err(error)),
            },
        };
        let values: Vec<_> = values.iter().map(|(name, value)| (*name, value.as_str())).chain([("id", &*id)]).collect();
        let profile = self.profile.clone();
        Query::read(self.command(words, &values), move |output| match output.ending {
            Ending::Exited(0) if !says_any(&output, &profile.control.refused) => Ok(setting),
            Ending::Exited(_) => Err(output.failure(ErrorKind::SchedulerRefused)),
            _ => Err(output.failure(ErrorKind::SchedulerUnavailable)),
        })
    }

    /// An element that has just ended must not shield the others.
    fn apply_to_each(self, control: Control, mut names: Vec<String>, refusal: Option<Error>) -> Query<()> {
        let Some(name) = names.pop() else { return Query::Done(refusal.map_or(Ok(()), Err)) };
        let verb = self.profile.control.of(control.verb);
        let first = self.attempt(&verb.command, &name, &control);
        let second = (!verb.otherwise.is_empty()).then(|| self.attempt(&verb.otherwise, &name, &control));
        let tried = first.then(|result| match (result, second) {
            (Err(error), Some(second)) if error.kind == ErrorKind::SchedulerRefused => second,
            (result, _) => Query::Done(result),
        });
        tried.then(move |result| match result {
            Err(error) if error.kind != ErrorKind::SchedulerRefused => Query::Done(Err(error)),
            result => self.apply_to_each(control, names, refusal.or(result.err())),
        })
    }

    fn attempt(&self, words: &[String], name: &str, control: &Control) -> Query<()> {
        let signal = control.signal.map(|signal| (signal.to_string(), signal.number().to_string()));
        let (signal, number) = signal.unwrap_or_default();
        let values = [("id", name), ("signal", &signal), ("signal_number", &number)];
        let profile = self.profile.clone();
        Query::read(self.command(words, &values), move |output| match output.ending {
            Ending::Exited(_) if says_any(&output, &profile.control.refused) => {
                Err(output.failure(ErrorKind::SchedulerRefused))
            }
            Ending::Exited(0) => Ok(()),
            _ => Err(output.failure(ErrorKind::SchedulerUnavailable)),
        })
    }
}
