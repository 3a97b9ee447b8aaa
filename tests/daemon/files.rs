//! The `fs.*`, `sync.*` and `build.*` methods.

use crate::support::{Rpc, Sandbox, eventually, is_alive, until};
use rmproxy_protocol::hashing::of_bytes;
use serde_json::{Value, json};

#[test]
fn a_file_in_parts_appears_whole_or_not_at_all() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    sandbox.write("a", "old");
    rpc.call("fs.write", json!({"path": "a", "text": "ne", "more": true}));
    rpc.refusal("fs.write", json!({"path": "a", "text": "w", "offset": 5, "more": true}), "file_changed");
    rpc.refusal("fs.write", json!({"path": "a", "text": "w", "offset": 2}), "invalid_params");
    let stored = sandbox.connect().call("fs.stat", json!({"path": "a", "partial": true, "sha256": true}));
    assert_eq!((&stored["size"], &stored["sha256"]), (&json!(2), &json!(of_bytes(b"ne"))));
    let last = json!({"path": "a", "base64": "dw==", "offset": 2, "sha256": of_bytes(b"new")});
    rpc.call("fs.write", json!({"path": "a", "text": "no", "more": true}));
    rpc.refusal("fs.write", last.clone(), "file_changed");
    assert_eq!(sandbox.read("a"), "old");

    rpc.send("fs.write", json!({"path": "a", "text": "ne", "more": true}));
    assert_eq!(rpc.call("fs.write", last)["file"]["size"], 3);
    assert_eq!(sandbox.sh("cat a; find . -name '.rmproxy-part-*'"), "new");
}

#[test]
fn a_version_guards_reads_and_writes() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let version =
        rpc.call("fs.write", json!({"path": "~/d/a", "text": "first", "version": ""}))["file"]["version"].take();
    let read = json!({"path": "d/a", "offset": 1, "length": 3, "version": version});
    assert_eq!(rpc.call("fs.read", read.clone())["text"], "irs");
    assert_eq!(rpc.call("fs.read", json!({"path": "d/a", "offset": u64::MAX}))["text"], "");
    sandbox.write("d/a", "second");
    rpc.refusal("fs.read", read, "file_changed");
    rpc.refusal("fs.write", json!({"path": "d/a", "text": "third", "version": version}), "file_changed");
    rpc.refusal("fs.read", json!({"path": "absent"}), "not_found");
    sandbox.sh("mkfifo pipe");
    rpc.refusal("fs.read", json!({"path": "pipe"}), "storage");
    assert_eq!(sandbox.read("d/a"), "second");
}

#[test]
fn pages_of_any_size_make_the_same_list() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    sandbox.sh("mkdir -p d/a/b d/a.x; touch d/a/b/c d/a/d d/a-z d/a.x/e; ln -s .. d/up");
    for limit in 1..10 {
        let (mut paths, mut cursor) = (Vec::new(), Value::Null);
        while paths.is_empty() || !cursor.is_null() {
            let mut page =
                rpc.call("fs.list", json!({"path": "d", "recursive": true, "limit": limit, "cursor": cursor}));
            paths.extend(page["entries"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap().to_owned()));
            cursor = page["next_cursor"].take();
        }
        assert_eq!(paths.join(" "), "a a/b a/b/c a/d a-z a.x a.x/e up");
    }
}

fn beginning(paths: &[&str]) -> Value {
    let files: Vec<_> = paths.iter().map(|path| json!({"path": path, "size": 4, "mtime": 1})).collect();
    json!({"project": {"local": "id/heat", "remote": "heat"}, "now": 10_000_000, "files": files})
}

#[test]
fn a_sync_writes_only_what_it_planned_and_only_over_what_it_saw() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    for paths in [&["../a"][..], &["/a"], &["a/.GIT/config"], &["a", "a/b/c"]] {
        rpc.refusal("sync.begin", beginning(paths), "invalid_params");
    }
    let plan = rpc.call("sync.begin", beginning(&["a", "b"]));
    assert_eq!(plan["send"], json!(["a", "b"]));
    let write = |path: &str| json!({"sync": plan["sync"], "path": path, "text": "mine"});
    rpc.refusal("fs.write", write("c"), "invalid_params");
    rpc.call("fs.write", write("a"));
    sandbox.write("heat/b", "theirs");
    rpc.refusal("fs.write", write("b"), "file_changed");

    sandbox.kill_daemon();
    let mut rpc = sandbox.connect();
    let plan = rpc.call("sync.begin", beginning(&["a", "b"]));
    assert_eq!(plan["hash"], json!(["b"]));
    let plan = rpc.call("sync.compare", json!({"sync": plan["sync"], "hashes": {"b": of_bytes(b"mine")}}));
    assert_eq!(plan["conflicts"][0]["path"], "b");
    rpc.refusal("sync.finish", json!({"sync": plan["sync"]}), "file_changed");
    assert_eq!(sandbox.read("heat/b"), "theirs");
}

#[test]
fn overruling_covers_only_the_named_files_at_their_versions() {
    let sandbox = Sandbox::new();
    let (mut rpc, paths) = (sandbox.connect(), ["named", "rewritten", "unnamed"]);
    paths.iter().for_each(|path| _ = sandbox.write(&format!("heat/{path}"), "theirs"));
    let mut plan_with = |overrule: Value, paths: &[&str]| {
        let mut params = beginning(paths);
        params["overrule"] = overrule;
        let hashes: Value = paths.iter().map(|path| (*path, of_bytes(b"mine"))).collect();
        let sync = rpc.call("sync.begin", params)["sync"].take();
        rpc.call("sync.compare", json!({"sync": sync, "hashes": hashes}))
    };
    let shown = plan_with(json!([]), &paths)["conflicts"].take();
    assert_eq!(shown[0]["remote"]["size"], 6);
    let overrule: Value =
        (0..2).map(|at| json!({"path": shown[at]["path"], "version": shown[at]["version"]})).collect();
    sandbox.write("heat/rewritten", "meanwhile");
    let plan = plan_with(overrule.clone(), &paths);
    let conflicts: Vec<_> = plan["conflicts"].as_array().unwrap().iter().map(|it| &it["path"]).collect();
    assert_eq!((conflicts, &plan["send"]), (vec![&json!("rewritten"), &json!("unnamed")], &json!(["named"])));

    let sync = plan_with(overrule, &paths[..1])["sync"].take();
    rpc.call("fs.write", json!({"sync": sync, "path": "named", "text": "mine"}));
    let synced = rpc.call("sync.finish", json!({"sync": sync}));
    assert_eq!(synced["replaced"], json!(["named"]));
    assert_eq!(sandbox.sh(&format!("cat heat/named {}/named", synced["copies"])), "minetheirs");
}

#[test]
fn a_write_goes_on_from_a_draft_that_a_silent_connection_holds() {
    let sandbox = Sandbox::new();
    let (mut silent, mut rpc) = (sandbox.connect(), sandbox.connect());
    silent.call("fs.write", json!({"path": "a", "text": "ne", "more": true}));
    rpc.call("fs.write", json!({"path": "a", "text": "w", "offset": 2, "sha256": of_bytes(b"new")}));
    silent.call("fs.write", json!({"path": "a", "text": "ver", "offset": 2, "more": true}));
    drop(silent);
    until("the draft is gone", || sandbox.sh("cat a; find . -name '.rmproxy-part-*'") == "new");
}

#[test]
fn parts_come_from_the_attachment_or_the_old_file() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    sandbox.write("a", "old text");
    let parts = json!({"parts": [
        {"path": "a", "length": 4, "more": true},
        {"path": "a", "offset": 4, "length": 4, "copy_from": 4, "sha256": of_bytes(b"new\ntext")},
        {"path": "d/b", "length": 1},
        {"path": "empty", "folder": true},
    ]});
    rpc.refusal("fs.write_parts", parts.clone(), "invalid_params");
    rpc.send_line("bytes 5\nnew\n");
    rpc.call("fs.write_parts", parts);
    assert_eq!(sandbox.sh("cat a d/b; ls -d empty"), "new\ntext\nempty");

    let beyond = json!({"path": "a", "length": 4, "copy_from": 6, "sha256": of_bytes(b"xt")});
    rpc.refusal("fs.write_parts", json!({"parts": [beyond]}), "file_changed");
    rpc.refusal("fs.stat", json!({"path": "a", "sha256": true, "chunk_bytes": 3}), "invalid_params");
    assert_eq!(sandbox.sh("cat a; find . -name '.rmproxy-part-*'"), "new\ntext");
}

#[test]
fn huge_hashes_hold_up_nothing_and_end_with_their_client() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir heat; truncate -s 4T huge heat/a; echo small >small");
    let (mut hashing, mut rpc) = (sandbox.connect(), sandbox.connect());
    let pid = rpc.daemon_pid();
    let open = || sandbox.sh(&format!("ls -l /proc/{pid}/fd | grep -c -e /huge -e /heat/a || true"));
    let file = json!({"path": "a", "size": 1u64 << 42, "mtime": 1});
    let sync = hashing
        .call("sync.begin", json!({"project": {"local": "id/heat", "remote": "heat"}, "now": 1, "files": [file]}));
    hashing.send("sync.compare", json!({"sync": sync["sync"], "hashes": {"a": of_bytes(b"")}}));
    (0..5).for_each(|_| _ = hashing.send("fs.stat", json!({"path": "huge", "sha256": true})));
    until("all are being hashed", || open() == "6");
    assert_eq!(hashing.call("fs.read", json!({"path": "small"}))["text"], "small\n");
    rpc.submit_sh("meanwhile", "true");
    assert_eq!(rpc.outcome("meanwhile"), "completed 0 null");
    drop(hashing);
    until("the hashing has ended", || open() == "0");
}

/// The output and the end.
fn build(rpc: &mut Rpc, spec: Value) -> (String, Value) {
    let (subscription, mut output) = (rpc.call("build.subscribe", json!({"spec": spec})), String::new());
    loop {
        match rpc.item(&subscription) {
            end if end["type"] == "end" => return (output, end),
            item => output += item["text"].as_str().unwrap(),
        }
    }
}

#[test]
fn a_build_has_the_jobs_set_up_and_stops_at_the_first_failure() {
    let sandbox = Sandbox::new();
    let mut rpc = sandbox.connect();
    let commands = ["echo $A $B >&2", "(exit 3) | cat", "echo never"];
    let spec = json!({"command": ["true"], "setup": ["export A=a"], "env": {"B": "$b"}, "build": commands});
    let (output, end) = build(&mut rpc, spec.clone());
    assert_eq!((output.as_str(), &end["exit_code"]), ("a $b\n", &json!(3)));
    assert_eq!(end["error"]["data"]["kind"], "build_failed");
    rpc.refusal("job.submit", json!({"spec": spec}), "invalid_spec");
    let spec = json!({"command": ["true"], "clusters": {"local": {"build": "false"}}});
    rpc.refusal("job.submit", json!({"spec": spec}), "invalid_spec");
}

#[test]
fn a_build_outlives_neither_its_limit_nor_its_client_nor_the_daemon() {
    let sandbox = Sandbox::new();
    let spec = |time| {
        let run = "trap '' TERM; sleep 600 & echo $! >pid; wait";
        json!({"command": ["true"], "build": {"run": run, "time": time}})
    };
    let pid = || eventually("the build runs", || sandbox.read("pid").trim().parse::<u32>().ok());
    let (_, end) = build(&mut sandbox.connect(), spec("3s"));
    assert_eq!(end["error"]["data"]["kind"], "timed_out");
    until("the build has ended", || !is_alive(pid()));
    for kill_daemon in [false, true] {
        sandbox.write("pid", "");
        let mut rpc = sandbox.connect();
        rpc.call("build.subscribe", json!({"spec": spec("1h")}));
        let pid = pid();
        if kill_daemon {
            sandbox.kill_daemon()
        } else {
            drop(rpc)
        }
        until("the build has ended", || !is_alive(pid));
    }
}
