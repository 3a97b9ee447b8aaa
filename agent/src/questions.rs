//! Answers the daemon's questions.

use crate::{
    environment, gpus,
    messages::{Marks, NodeSample, Question},
    sampling::Sampler,
};
use parking_lot::Mutex;
use rmproxy_protocol::{Error, ErrorKind, Result};
use serde_json::{Value, to_value};
use std::{collections::HashMap, io, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    task::spawn_blocking,
    time::{Instant, sleep},
};

/// An allocation's queue starts after the job's modules and set-up.
const QUEUE_START: Duration = Duration::from_secs(20);
const QUEUE_RETRY: Duration = Duration::from_millis(20);

pub(crate) struct Answerer {
    node: String,
    /// One for the job, and one for each of its runs that is watched.
    samplers: Mutex<HashMap<Marks, Arc<Mutex<Sampler>>>>,
}

impl Answerer {
    pub(crate) fn new(node: &str) -> Self {
        Self { node: node.into(), samplers: Mutex::default() }
    }

    pub(crate) async fn answer(&self, question: Question) -> Result<Value> {
        match question {
            Question::Environment(marks) => {
                to_value(spawn_blocking(|| environment::of_script(marks)).await.map_err(bug)?)
            }
            Question::Usage(marks) => to_value(self.sample(marks).await?),
            Question::Stacks(question) => to_value(crate::stacks::ask_helper(&self.node, &question).await?),
            Question::Debug(question) => spawn_blocking(|| crate::debugging::answer(question)).await.map_err(bug)?,
            Question::Queue { socket, request } => to_value(ask_queue(&socket, &request).await.map_err(|error| {
                ErrorKind::SchedulerUnavailable.error(format!("the allocation's queue did not answer: {error}"))
            })?),
        }
        .map_err(bug)
    }

    async fn sample(&self, marks: Marks) -> Result<NodeSample> {
        let (sampler, node) = {
            let mut samplers = self.samplers.lock();
            samplers.retain(|_, sampler| sampler.try_lock().is_none_or(|sampler| !sampler.is_stale()));
            (
                samplers.entry(marks.clone()).or_insert_with(|| Arc::new(Sampler::new(marks).into())).clone(),
                self.node.clone(),
            )
        };
        let mut sample = spawn_blocking(move || sampler.lock().sample(&node)).await.map_err(bug)?;
        sample.node.gpus = gpus::sample(sample.search_path.take()).await;
        Ok(sample)
    }
}

fn bug(error: impl std::fmt::Display) -> Error {
    ErrorKind::Internal.error(format!("the agent has a bug: {error}"))
}

/// `None` if the request was not sent, because no queue of this user's listens.
async fn ask_queue(socket: &str, request: &str) -> io::Result<Option<String>> {
    let (deadline, user) = (Instant::now() + QUEUE_START, rustix::process::getuid().as_raw());
    let mut queue = loop {
        match UnixStream::connect(socket).await {
            Ok(queue) if queue.peer_cred().is_ok_and(|peer| peer.uid() == user) => break queue,
            _ if Instant::now() < deadline => sleep(QUEUE_RETRY).await,
            _ => return Ok(None),
        }
    };
    let mut reply = String::new();
    queue.write_all(request.as_bytes()).await?;
    queue.shutdown().await?;
    if queue.read_to_string(&mut reply).await? == 0 {
        Err(io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(Some(reply))
    }
}
