//! A job in a reply, described while the reply is written. The elements of a large array would take more memory as
//! values than as text, so each is made and written in its turn.

use super::JobCell;
use crate::state::Tracked;
use jiff::Timestamp;
use rmproxy_protocol::{ArraySummary, Diagnostic, Job};
use serde::{
    Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
    ser::{Error, SerializeMap},
};
use serde_json::value::RawValue;
use std::{fmt, sync::Arc};

/// It is written exactly as the [`Job`] that [`JobCell::describe`] gives.
#[derive(Clone)]
pub(crate) struct Description {
    pub job: Arc<JobCell>,
    pub index: Option<u32>,
    pub expand: bool,
    /// They follow the job's own diagnostics.
    pub remarks: Vec<Diagnostic>,
}

/// Reads the fields of a JSON object, in their order.
struct Fields;

impl<'json> Visitor<'json> for Fields {
    type Value = Vec<(&'json str, &'json RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'json>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}

#[derive(Serialize)]
struct ExpandedArray<'a> {
    #[serde(flatten)]
    summary: &'a ArraySummary,
    elements: Elements<'a>,
}

struct Elements<'a>(&'a Tracked, Timestamp);

impl Serialize for Elements<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(job, now) = *self;
        serializer.collect_seq(job.units.iter().map(|unit| job.describe(unit.index, false, now)))
    }
}

impl Serialize for Description {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (tracked, now) = (self.job.tracked(), Timestamp::now());
        let mut job: Job = tracked.describe(self.index, false, now);
        job.diagnostics.extend_from_slice(&self.remarks);
        let Some(summary) = job.array.as_ref().filter(|_| self.expand) else { return job.serialize(serializer) };
        let json = serde_json::to_string(&job).map_err(S::Error::custom)?;
        let fields = serde_json::Deserializer::from_str(&json).deserialize_map(Fields).map_err(S::Error::custom)?;
        let mut object = serializer.serialize_map(Some(fields.len()))?;
        for (name, value) in fields {
            match name {
                "array" => {
                    object.serialize_entry(name, &ExpandedArray { summary, elements: Elements(&tracked, now) })?
                }
                _ => object.serialize_entry(name, value)?,
            }
        }
        object.end()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::IndexEntry, *};
    use crate::state::{Fact, Intent, Observation};
    use rmproxy_adapters::scheduler::ListedJob;
    use rmproxy_protocol::Indices;

    #[test]
    fn it_is_written_as_the_job_itself() {
        let array = Indices::new([1, 2, 7]);
        let mut ended = Tracked::new(Intent { array, ..Intent::external("c", &ListedJob::default(), Timestamp::MIN) });
        ended.apply(&Observation::now(None, Fact::Gone));
        let job = Arc::new(JobCell::new(ended, IndexEntry::NotStored));
        for (index, expand) in [(None, true), (None, false), (Some(7), true)] {
            let written =
                serde_json::to_string(&Description { job: job.clone(), index, expand, remarks: Vec::new() }).unwrap();
            assert_eq!(written, serde_json::to_string(&job.describe(index, expand)).unwrap());
        }
    }
}
