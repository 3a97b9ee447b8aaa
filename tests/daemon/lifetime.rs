use crate::{
    UNTIL_GO,
    support::{Sandbox, eventually, is_alive, until},
};
use serde_json::json;
use std::{collections::HashSet, fs, os::unix::fs::PermissionsExt};

#[test]
fn ten_clients_at_once_start_one_daemon() {
    let sandbox = Sandbox::new();
    let pids: HashSet<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..10).map(|_| scope.spawn(|| sandbox.daemon_pid())).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    assert_eq!(pids.len(), 1);
}

#[test]
fn after_an_upgrade_the_old_daemon_serves_its_clients_and_then_exits() {
    let mut sandbox = Sandbox::new();
    let built = sandbox.binary.clone();
    sandbox.binary = sandbox.install(&built, "opt/proxyctl");
    let mut old = sandbox.connect();
    let (old_pid, socket) = (old.daemon_pid(), old.call("daemon.info", json!({}))["socket"].take());
    old.submit_sh("k", UNTIL_GO);

    fs::rename(sandbox.install(&built, "opt/new"), &sandbox.binary).unwrap();
    let mut new = sandbox.connect();
    assert_ne!(new.daemon_pid(), old_pid);
    until("the old daemon stops listening", || !fs::exists(socket.as_str().unwrap()).unwrap());
    old.reaches("k", "running");
    drop(old);
    until("the old daemon exits", || !is_alive(old_pid));
    new.job("cancel", "k");
    assert_eq!(new.job("wait", "k")["state"], "cancelled");
}

#[test]
fn only_a_daemon_started_on_demand_exits_when_idle() {
    let mut sandbox = Sandbox::new();
    sandbox.env.insert("RMPROXY_IDLE_TIMEOUT".into(), "1s".into());
    let mut by_hand = sandbox.proxyctl(&["serve"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let listens = || {
        fs::read_dir(sandbox.path("run"))
            .is_ok_and(|mut files| files.any(|file| file.unwrap().path().extension().unwrap() == "sock"))
    };
    until("it listens", listens);
    let mut client = sandbox.connect_elsewhere();
    let on_demand = client.daemon_pid();
    // A client that leaves in the middle of a wait must not keep it alive.
    client.submit_sh("k", UNTIL_GO);
    client.send("job.wait", json!({"job": "k"}));
    drop(client);
    until("the idle daemon exits", || !is_alive(on_demand));
    sandbox.write("go", "");

    assert_eq!(sandbox.daemon_pid(), by_hand.id());
    assert!(sandbox.run(&["serve"]).stderr.contains("already listens"));
    assert_eq!(sandbox.connect().outcome("k"), "completed 0 null");
    sandbox.run(&["stop"]).ok();
    assert!(by_hand.wait().unwrap().success());
}

#[test]
fn the_state_and_the_socket_are_private() {
    let sandbox = Sandbox::new();
    sandbox.connect().submit_sh("k", "true");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([sandbox.state(""), sandbox.path("run")].map(mode), [0o700; 2]);

    fs::set_permissions(sandbox.path("run"), fs::Permissions::from_mode(0o755)).unwrap();
    let refused = sandbox.run(&["status"]);
    fs::set_permissions(sandbox.path("run"), fs::Permissions::from_mode(0o700)).unwrap();
    assert!(refused.stderr.contains("RMPROXY_RUNTIME_DIR"), "{refused:?}");
}

#[test]
fn the_commands_of_a_query_end_when_its_client_leaves() {
    let sandbox = Sandbox::new();
    sandbox.profile("slow", "scheduler: slurm\nsetup: ['echo $$ >pid; sleep 600']\n");
    let spec = json!({"command": ["true"]});
    let queries = [("cluster.doctor", json!({})), ("cluster.nodes", json!({})), ("job.preview", json!({"spec": spec}))];
    for (method, mut params) in queries {
        let mut rpc = sandbox.connect();
        params["cluster"] = "slow".into();
        rpc.send(method, params);
        let pid = eventually("the command runs", || sandbox.read("pid").strip_suffix('\n')?.parse().ok());
        let left = std::time::Instant::now();
        drop(rpc);
        until("the command is gone", || !is_alive(pid));
        assert!(left.elapsed().as_secs() < 20, "the command of {method} ran until its time limit");
        fs::remove_file(sandbox.path("pid")).unwrap();
    }
}
