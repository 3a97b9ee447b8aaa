//! The daemon's side of the local queue's socket. Waiting for an answer takes no file thread.

use super::{Envelope, socket, spool};
use crate::{
    limits,
    sys::{
        endpoint,
        file_threads::blocking_on,
        places::Places,
        process::{Caller, Invocation},
    },
};
use rmproxy_adapters::{
    Command, Ending, Output,
    scheduler::local::{QueueReply, QueueRequest},
};
use std::{io, path::Path, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::{Instant, sleep, timeout},
};

/// Stands in for running a scheduler's command.
pub(crate) async fn ask_queue(places: &Places, invocation: Invocation, patience: Duration) -> Output {
    let (ending, stdout) = match exchange(places, invocation, patience).await {
        Ok(reply) => (Ending::Exited(0), reply),
        Err(ending) => (ending, Vec::new()),
    };
    Output { program: "the local queue".into(), ending, stdout, stderr: Vec::new() }
}

/// The same for an allocation's queue. A run gets the allocation's environment, so of the client's nothing is sent.
pub(crate) async fn ask_allocation<F>(command: Command, caller: Option<&Caller>, send: impl Fn(String) -> F) -> Output
where
    F: Future<Output = Result<String, Ending>>,
{
    let exchange = async {
        let request = serde_json::from_slice(&command.stdin.unwrap_or_default()).map_err(not_started)?;
        let (env, umask) = (command.env.into_iter().collect(), caller.map_or(0o022, |caller| caller.umask));
        send(
            serde_json::to_string(&Envelope { request, env, umask, inheritance: Default::default() })
                .map_err(not_started)?,
        )
        .await
    };
    let (ending, stdout) =
        exchange.await.map_or_else(|ending| (ending, Vec::new()), |reply| (Ending::Exited(0), reply.into()));
    Output { program: "the allocation's queue".into(), ending, stdout, stderr: Vec::new() }
}

fn not_started(error: impl ToString) -> Ending {
    Ending::NotStarted(error.to_string())
}

async fn exchange(places: &Places, invocation: Invocation, patience: Duration) -> Result<Vec<u8>, Ending> {
    let request = serde_json::from_slice(&invocation.stdin.unwrap_or_default()).map_err(not_started)?;
    let running = timeout(patience, find_queue(&socket(places))).await;
    let running = running.map_err(|_| not_started("it does not answer; the state directory may hang"))??;
    let queue = match running {
        Some(queue) => Some(queue),
        None => start_queue(places, matches!(request, QueueRequest::List)).await?,
    };
    let Some(mut queue) = queue else { return serde_json::to_vec(&QueueReply::Jobs(Vec::new())).map_err(not_started) };
    let envelope = Envelope {
        request,
        env: invocation.env,
        umask: invocation.umask.unwrap_or(0o022),
        inheritance: invocation.inheritance,
    };
    let mut reply = Vec::new();
    let talk = async {
        queue.write_all(&serde_json::to_vec(&envelope)?).await?;
        queue.shutdown().await?;
        if queue.read_to_end(&mut reply).await? == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    };
    let talked: io::Result<()> = timeout(patience, talk).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
    talked.map(|()| reply).map_err(|error| Ending::Interrupted(format!("did not answer: {error}")))
}

/// A connection that the queue has greeted, or `None` if no queue runs.
///
/// A queue whose socket was removed still has its jobs, and soon makes the socket again. Taking it for dead would
/// call those jobs lost, and start a second queue.
async fn find_queue(socket: &Path) -> Result<Option<UnixStream>, Ending> {
    let deadline = Instant::now() + limits::LOCAL_QUEUE_RETURN;
    loop {
        let greeted = async {
            let mut queue = UnixStream::connect(socket).await?;
            queue.read_u8().await.map(|_| queue)
        };
        match greeted.await {
            Ok(queue) => return Ok(Some(queue)),
            Err(error) if endpoint::is_nobody_there(&error) => {}
            Err(error) => return Err(not_started(format!("cannot reach {}: {error}", socket.display()))),
        }
        let name = socket.to_owned();
        if !blocking_on("/proc", move || endpoint::has_listener(&name)).await {
            return Ok(None);
        } else if Instant::now() > deadline {
            return Err(not_started(format!("it runs, but {} does not lead to it", socket.display())));
        }
        sleep(limits::HUNG_TICK).await;
    }
}

/// A poll starts no process, and gets `None`, unless a queue that was killed has left running jobs to take over.
async fn start_queue(places: &Places, is_poll: bool) -> Result<Option<UnixStream>, Ending> {
    let places = places.clone();
    let starting = blocking_on(socket(&places), move || {
        if is_poll && !spool(&places).read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Ok(None);
        }
        places.repair_runtime()?;
        endpoint::connect_or_start(&socket(&places), &["local-queue"]).map(Some)
    });
    let register = |queue: std::os::unix::net::UnixStream| queue.set_nonblocking(true).and_then(|()| queue.try_into());
    starting.await.map_err(not_started)?.map(register).transpose().map_err(not_started)
}
