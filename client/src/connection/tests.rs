use super::*;
use rmproxy_protocol::{
    build::BuildItem,
    messages::UnsubscribeParams,
    methods::{BuildSubscribe, BuildUnsubscribe},
};
use serde_json::json;
use tokio::io::{DuplexStream, duplex};

/// A client, and the daemon's ends of its two streams.
fn connected() -> (Client, DuplexStream, DuplexStream) {
    let ((reader, replies), (writer, requests)) = (duplex(1 << 10), duplex(1 << 16));
    (Client::new(reader, writer), replies, requests)
}

fn item(subscription: u64, text: &str) -> String {
    let params = json!({"subscription": subscription, "result": {"type": "output", "text": text}});
    format!("{}\n", json!({"jsonrpc": "2.0", "method": "build", "params": params}))
}

fn reply(id: u64, result: bool) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

async fn text(client: &Client, subscription: u64) -> Result<String> {
    match client.item::<BuildSubscribe>(subscription).await? {
        BuildItem::Output { text } => Ok(text),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn replies_and_items_reach_their_readers_in_any_order() {
    let (client, mut daemon, _requests) = connected();
    let [first, second] =
        [1, 2].map(|subscription| client.call::<BuildUnsubscribe>(&UnsubscribeParams { subscription }));
    let others: String = (0..50).map(|number| item(1, &number.to_string())).collect();
    let lines = [reply(2, false), reply(1, true), others, item(2, "last")].concat();
    let (written, last) = tokio::join!(daemon.write_all(lines.as_bytes()), text(&client, 2));
    assert_eq!((written.unwrap(), last.unwrap().as_str()), ((), "last"));
    assert_eq!((first.await, second.await), (Ok(true), Ok(false)));
    for number in 0..50 {
        assert_eq!(text(&client, 1).await.unwrap(), number.to_string());
    }
}

#[tokio::test]
async fn a_reader_that_is_behind_holds_the_daemon_up() {
    let (client, mut daemon, _requests) = connected();
    let flood =
        tokio::spawn(async move { daemon.write_all(item(1, &"x".repeat(1_000)).repeat(1_000).as_bytes()).await });
    text(&client, 1).await.unwrap();
    for _ in 0..10_000 {
        tokio::task::yield_now().await;
    }
    assert!(!flood.is_finished());
    for _ in 1..1_000 {
        text(&client, 1).await.unwrap();
    }
    flood.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_broken_link_fails_all_that_waits_after_what_had_arrived() {
    let (client, mut daemon, _requests) = connected();
    let unanswered = client.call::<BuildUnsubscribe>(&UnsubscribeParams { subscription: 1 });
    daemon.write_all(format!("{}{{\"jsonrpc\":", item(1, "whole")).as_bytes()).await.unwrap();
    drop(daemon);
    assert_eq!(unanswered.await.unwrap_err().kind, ErrorKind::Connection);
    assert_eq!(text(&client, 1).await.unwrap(), "whole");
    assert_eq!(text(&client, 1).await.unwrap_err().kind, ErrorKind::Connection);
}
