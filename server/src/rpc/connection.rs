//! Serves one client. Reading pauses while the client is behind or has much pending, so neither a
//! flood nor a client that stops reading grows the daemon.

use super::{
    message::{self, Entry, Message, Request},
    methods::{FILE_READS, LARGE},
    session::Session,
    table::{Attachments, Call},
};
use crate::limits;
use futures_util::{FutureExt, StreamExt, future::join_all};
use jsonrpsee::{
    ConnectionId, Extensions, MethodCallback, Methods,
    types::{Id, Params},
};
use rmproxy_protocol::{
    Error, ErrorKind,
    codec::{Frame, Line, LineCodec, MAX_LINE_BYTES},
    messages::StatusParams,
    methods::{JobStatus, JobWait, Method},
    reading::{near_match, quoted},
};
use serde_json::value::RawValue;
use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};
use tokio::{
    io::{AsyncWriteExt, Interest},
    net::{
        UnixStream,
        unix::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
};
use tokio_util::{bytes::BytesMut, codec::FramedRead, sync::CancellationToken};

pub(crate) async fn serve_connection(methods: Methods, stream: UnixStream) {
    let peer = stream.peer_cred().ok().and_then(|peer| peer.pid());
    let (reader, mut writer) = stream.into_split();
    let (outbox, mut lines) = mpsc::channel(limits::OUTBOX_LINES);
    let session = Arc::new(Session::new(outbox, peer));
    let _closing = session.closed.clone().drop_guard();
    let answering = async {
        let reader = read_requests(&methods, &session, reader).await;
        session.input_ended.cancel();
        session.tasks.close();
        let answered = async {
            session.tasks.wait().await;
            // An empty line, which tells the writer that all before it is written.
            _ = session.outbox.send(Frame::default()).await;
            std::future::pending().await
        };
        tokio::select! {
            () = answered => {}
            () = hung_up(&reader) => {}
        }
    };
    tokio::select! {
        () = answering => {}
        () = write_lines(&mut lines, &mut writer) => {}
    }
}

async fn write_lines(lines: &mut mpsc::Receiver<Frame>, writer: &mut OwnedWriteHalf) {
    while let Some(frame) = lines.recv().await {
        if frame.json.is_empty() || writer.write_all_buf(&mut frame.into_buf()).await.is_err() {
            return;
        }
    }
}

/// The end of input may be only half a close, from a client that still waits for its answers.
async fn hung_up(reader: &OwnedReadHalf) {
    while reader.ready(Interest::WRITABLE).await.is_ok_and(|ready| !ready.is_write_closed()) {
        tokio::time::sleep(limits::BUSY_TICK).await;
    }
}

async fn read_requests(methods: &Methods, session: &Arc<Session>, reader: OwnedReadHalf) -> OwnedReadHalf {
    let mut lines = FramedRead::new(reader, LineCodec::new(MAX_LINE_BYTES));
    let pending = Arc::new(Semaphore::new(limits::PENDING_KIB as usize));
    let (unwritten, mut attachment) = (Arc::new(Semaphore::new(limits::PENDING_ATTACHMENT_BYTES)), BytesMut::new());
    while let Some(Ok(line)) = lines.next().await {
        let (message, kib) = match line {
            Line::Attachment(bytes) => {
                attachment = bytes;
                continue;
            }
            Line::Complete(line) => (message::read(&line), (line.len() >> 10) as u32),
            Line::TooLong => {
                let error =
                    ErrorKind::InvalidRequest.error(format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20));
                (Message::Single(Err(message::failure(None, &error.hint("pass large scripts by their path")))), 0)
            }
        };
        if kib > limits::REQUEST_WEIGHT {
            // Or the buffer would keep the size of the longest line for ever.
            *lines.read_buffer_mut() = lines.read_buffer()[..].into();
        }
        let attachment = std::mem::take(&mut attachment);
        let (entries, is_batch) = match message {
            Message::Blank => continue,
            Message::Single(entry) => (vec![entry], false),
            Message::Batch(entries) => (entries, true),
        };
        let is_wait = matches!(&entries[..], [Ok(request)] if request.method == JobWait::NAME);
        let least = if is_wait { 0 } else { limits::REQUEST_WEIGHT + entries.len() as u32 * 8 };
        let attached = attachment.len().min(limits::PENDING_ATTACHMENT_BYTES) as u32;
        let room = async {
            let weight = pending.clone().acquire_many_owned(kib + least).await.ok()?;
            let attached = unwritten.clone().acquire_many_owned(attached).await.ok()?;
            session.outbox.reserve().await.ok().map(|_| [weight, attached])
        };
        let weight = tokio::select! {
            biased;
            Some(weight) = room => weight,
            () = hung_up(lines.get_ref()) => break,
        };
        session.tasks.spawn(answer(methods.clone(), session.clone(), (entries, is_batch), attachment, weight));
        // Requests start in the order of their lines, and other clients get their turn.
        tokio::task::yield_now().await;
    }
    lines.into_inner()
}

async fn answer(
    methods: Methods,
    session: Arc<Session>,
    (entries, is_batch): (Vec<Entry>, bool),
    attachment: BytesMut,
    _weight: [OwnedSemaphorePermit; 2],
) {
    let attachments = (!is_batch).then(|| Arc::new(Attachments::with(attachment)));
    let call = Call { session: session.clone(), replied: CancellationToken::new(), attachments };
    let _replied = call.replied.clone().drop_guard();
    let is_file_read = matches!(&entries[..], [Ok(request)] if FILE_READS.contains(&request.method.as_str()));
    let is_large = entries.iter().flatten().any(is_large);
    let turns = if is_file_read { &session.file_reads } else { &session.large_replies };
    let mut turn = if is_large { turns.acquire().await.ok() } else { None };
    let (size, one_large) = (AtomicUsize::new(0), Semaphore::new(1));
    let replies = join_all(entries.into_iter().map(|entry| async {
        let request = match entry {
            Ok(request) => request,
            Err(reply) => return Some(reply),
        };
        let _turn = if self::is_large(&request) { one_large.acquire().await.ok() } else { None };
        if size.load(Ordering::Relaxed) > limits::BATCH_REPLY_BYTES {
            let error =
                ErrorKind::LimitExceeded.error("the batch's reply is too large").hint("send this request by itself");
            return request.id.map(|id| message::failure(Some(&id), &error));
        }
        dispatch(&methods, &call, request).await.inspect(|reply| _ = size.fetch_add(reply.len(), Ordering::Relaxed))
    }));
    // A file that hangs or is huge must not keep the connection from reading others.
    let give_up_turn = async {
        tokio::time::sleep(limits::STUCK_AFTER).await;
        turn = None;
        std::future::pending().await
    };
    let replies = tokio::select! {
        biased;
        replies = replies => replies,
        never = give_up_turn, if is_file_read => never,
    };
    let mut replies: Vec<_> = replies.into_iter().flatten().collect();
    let line = if is_batch && !replies.is_empty() { Some(format!("[{}]", replies.join(","))) } else { replies.pop() };
    drop(replies);
    if let Some(line) = line {
        let attachment = call.attachments.map(|it| std::mem::take(&mut *it.reply.lock())).unwrap_or_default();
        _ = session.outbox.send(Frame { attachment: attachment.into(), json: line.into() }).await;
    }
    drop(turn);
}

fn is_large(request: &Request) -> bool {
    let expands =
        |params: &RawValue| serde_json::from_str::<StatusParams>(params.get()).is_ok_and(|params| params.expand);
    LARGE.iter().chain(FILE_READS).any(|large| *large == request.method)
        || (request.method == JobStatus::NAME && request.params.as_deref().is_some_and(expands))
}

pub(super) async fn dispatch(
    methods: &Methods,
    call: &Call,
    Request { id, method, params }: Request,
) -> Option<String> {
    let own_id = id.as_deref().and_then(as_jsonrpsee_id);
    let has_own_id = own_id.is_some();
    let reply = async {
        let Some(MethodCallback::Async(callback)) = methods.method(&method) else {
            return Err(unknown_method(methods, &method));
        };
        let too_many =
            |_| ErrorKind::LimitExceeded.error(format!("a connection may wait for {} jobs at once", limits::WAITS));
        let _wait =
            (method == JobWait::NAME).then(|| call.session.waits.try_acquire().map_err(too_many)).transpose()?;
        let mut extensions = Extensions::new();
        extensions.insert(call.clone());
        let owned = Params::new(params.as_deref().map(|params| params.get())).into_owned();
        drop(params);
        let response =
            AssertUnwindSafe(callback(own_id.unwrap_or(Id::Null), owned, ConnectionId(0), usize::MAX, extensions))
                .catch_unwind()
                .await;
        response.map_err(|_| {
            ErrorKind::Internal.error("the daemon has a bug").hint("please report it, with the daemon's log")
        })
    };
    let (reply, id) = (reply.await, id?);
    Some(match reply.map(|reply| reply.into_json()) {
        Ok(reply) if has_own_id => Box::<str>::from(reply).into(),
        Ok(reply) => message::readdress(&reply, &id),
        Err(error) => message::failure(Some(&id), &error),
    })
}

/// `None` for an id that jsonrpsee would not write back as it is, such as a negative one.
fn as_jsonrpsee_id(id: &RawValue) -> Option<Id<'static>> {
    let parsed = serde_json::from_str::<Id>(id.get()).ok()?;
    (serde_json::to_string(&parsed).ok()? == id.get()).then(|| parsed.into_owned())
}

fn unknown_method(methods: &Methods, method: &str) -> Error {
    let meant = near_match(method, methods.method_names()).map(|meant| format!("; did you mean `{meant}`?"));
    let message = format!("there is no method {}{}", quoted(method), meant.unwrap_or_default());
    ErrorKind::MethodNotFound.error(message).hint("`rpc.discover` lists the methods")
}
