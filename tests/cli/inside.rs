//! `exec`, `shell`, `forward` and `top`.

use crate::{
    support::{LAPTOP, Ran, Terminal, eventually, free_port, is_alive, pid_in, send_signal, until},
    user::{GATE, User, end, state},
};
use rustix::process::Signal;
use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
};

/// A user whose job `job` runs until the gate `go` opens.
fn with_job(flags: &str) -> User {
    let user = User::new();
    user.ok(&format!("submit --key job {flags} -- sh -c '{GATE}; gate go'"));
    until("the job runs", || state(&user, "job") == "running");
    user
}

fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(|| random.u8(..)).take(length).collect()
}

#[test]
fn exec_passes_bytes_and_the_exit_code() {
    let user = User::new();
    let input = user.write("input", noise(3 << 20));
    let output =
        user.typed("exec -- sh -c 'cat; echo said >&2; exit 7'").stdin(File::open(&input).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(7), &b"said\n"[..]));
    assert!(output.stdout == fs::read(input).unwrap());
    assert_eq!(user.ok("exec -- echo '$HOME' '*' ''"), "$HOME * \n");
    assert_eq!(user.attempt("exec -- sh -c 'kill -SEGV $$'").code, 139);
    let Ran { code, stderr, .. } = user.attempt("exec -- 'ls | wc'");
    assert!(code == 127 && stderr.contains("there is no program") && stderr.contains("bash -c"), "{stderr}");
    assert!(user.refused("exec --cwd nowhere -- true").contains("cannot enter"));
}

#[test]
fn exec_joins_a_job_in_its_folder_and_environment() {
    let user = User::new();
    user.write("case/input", "");
    user.ok(&format!("submit --key job --cwd case --setup 'export SOLVER=gmres' -- sh -c '{GATE}; touch up; gate go'"));
    user.ok("submit --key held --hold -- true");
    until("the job runs", || user.path("case/up").exists());
    assert_eq!(user.ok("exec job -- sh -c 'echo $SOLVER $RMPROXY_KEY ${PWD##*/}'"), "gmres job case\n");
    assert!(user.ok("exec job --all-nodes -- echo here").ends_with(": here\n"));
    assert!(user.refused("exec job --node elsewhere -- true").contains("has no node"));
    assert!(user.refused("exec held -- true").contains("is not running: its state is held"));

    let running = user.start("exec job -- sh -c 'echo $$ >../pid; exec sleep 600'");
    let pid = pid_in(&user, "pid");
    user.open_gate("case/go");
    let ran = running.finish();
    assert!(ran.code == 125 && ran.stderr.contains("has ended"), "{ran:#?}");
    until("the program ends with its job", || !is_alive(pid));
}

#[test]
fn ctrl_c_reaches_the_program_and_a_closed_pipe_ends_it() {
    let user = User::new();
    let mut running =
        user.start("exec -- sh -c 'trap \"echo caught; exit 3\" INT; echo ready; while :; do sleep 0.05; done'");
    assert_eq!(running.line(), "ready\n");
    running.press_ctrl_c();
    let ran = running.finish();
    assert_eq!((ran.code, ran.stdout.as_str()), (3, "caught\n"), "{ran:#?}");

    let mut running = user.start("exec -- sh -c 'echo $$ >pid; exec yes'");
    assert_eq!(running.line(), "y\n");
    running.close_stdout();
    assert_eq!(running.finish().code, 141);
    until("the program has ended", || !is_alive(pid_in(&user, "pid")));
}

#[test]
fn killing_the_agent_or_the_daemon_leaves_the_job_and_nothing_else() {
    let user = with_job("");
    for victim in ["agent", "daemon"] {
        let code = format!("trap \"\" HUP TERM; echo $PPID >{victim}.agent; echo $$ >{victim}.pid; echo ready");
        let mut running = user.start(&format!("exec job -- sh -c '{code}; exec sleep 600'"));
        // The keeper learns of a program a moment after its start, and before its output is read.
        assert_eq!(running.line().trim_end(), "ready");
        let (pid, agent) = (pid_in(&user, &format!("{victim}.pid")), pid_in(&user, &format!("{victim}.agent")));
        send_signal(if victim == "agent" { agent } else { user.daemon_pid() }, Signal::KILL);
        assert_eq!(running.finish().code, 125);
        until("nothing is left", || !is_alive(pid) && !is_alive(agent));
    }
    user.open_gate("go");
    assert_eq!(end(&user, "job"), "completed");
}

#[test]
fn a_shell_has_a_real_terminal_and_gives_ours_back() {
    let mut user = crate::support::Sandbox::new();
    user.env.insert("SHELL".into(), "/bin/bash".into());
    user.write("a_long_file_name", "completed\n");
    let terminal = Terminal::open(&user);
    terminal.enter("$P shell; echo left with $?");
    terminal.name_prompt("node>");
    terminal.enter("cat a_lo\t");
    terminal.shows("completed");
    terminal.resize(31, 90);
    until("the new size arrives", || {
        terminal.enter("stty size");
        terminal.text().contains("31 90")
    });
    for (key, word) in [("\x1a", "Stopped"), ("\x03", "code 130")] {
        terminal.enter(&format!("sh -c 'echo began $0; exec sleep 600' {}", word.len()));
        terminal.shows(&format!("began {}", word.len()));
        terminal.press(key);
        terminal.prompts("node>");
        terminal.enter("echo code $?");
        terminal.shows(word);
    }
    terminal.enter("kill -KILL %1; disown -a; exit 5");
    terminal.shows("left with 5");
    assert!(terminal.is_cooked());

    terminal.enter(r#"$P exec --tty -- sh -c 'echo $$ >pid; printf "\033[?1049h"; exec sleep 600'"#);
    until("the program has the screen", || terminal.is_full_screen());
    send_signal(terminal.foreground(), Signal::TERM);
    terminal.prompts(LAPTOP);
    assert!(terminal.is_cooked() && !terminal.is_full_screen());
    until("the program has ended", || !is_alive(pid_in(&user, "pid")));
}

#[test]
fn a_tunnel_waits_for_its_server_and_carries_many_connections() {
    let (user, port) = (with_job(""), free_port());
    let mut forward = user.start(&format!("forward job 0:{port}"));
    let address = forward.line().trim().trim_start_matches("http://").trim_end_matches('/').to_owned();
    let talk = |length: usize| {
        let mut server = TcpStream::connect(&address).unwrap();
        move || {
            let mut reply = Vec::new();
            server.write_all(&noise(length)).and_then(|()| server.shutdown(Shutdown::Write)).unwrap();
            server.read_to_end(&mut reply).unwrap();
            assert!(reply == noise(length));
        }
    };
    let clients: Vec<_> =
        (0..100).map(|number| std::thread::spawn(talk(if number == 0 { 2 << 20 } else { number }))).collect();
    let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let connections: Vec<_> = listener.incoming().take(clients.len()).map(Result::unwrap).collect();
    for mut client in connections {
        let mut request = Vec::new();
        client.read_to_end(&mut request).and_then(|_| client.write_all(&request)).unwrap();
    }
    clients.into_iter().for_each(|client| client.join().unwrap());
    assert!(user.refused(&format!("forward job {port}:1")).contains("cannot listen"));
    user.open_gate("go");
    assert_eq!(forward.finish().code, 0);
}

#[test]
fn top_shows_each_rank_and_names_the_waste() {
    let user = User::new();
    user.program("bin/nvidia-smi", "#!/bin/sh\necho '0, GPU-a, 0, 512, 40960, Stand-in'\n");
    let code = format!(
        "{GATE}; echo $$ >pid$RMPROXY_RANK; echo working >&2; test $RMPROXY_RANK = 1 && exec sleep 600; until test -e go; do :; done"
    );
    user.ok(&format!("submit --key job -n 2 --memory 1M -- taskset -c 0 sh -c '{code}'"));
    let pids = ["pid0", "pid1"].map(|file| pid_in(&user, file));
    let sample = eventually("one rank is behind", || {
        Some(user.result("top --once job")).filter(|sample| sample["waste"].to_string().contains("rank_behind"))
    });
    let ranks = sample["ranks"].as_array().unwrap();
    let listed: Vec<_> =
        ranks.iter().map(|rank| (rank["rank"].as_u64().unwrap(), rank["pid"].as_u64().unwrap() as u32)).collect();
    assert_eq!(listed, [(0, pids[0]), (1, pids[1])], "{sample:#}");
    assert!(ranks[0]["cpu_percent"].as_f64() > Some(0.0) && ranks[1]["cpu_percent"] == 0.0, "{sample:#}");
    let (shown, explained) = (user.ok("top --once job"), user.ok("explain job"));
    for words in [
        "ranks 0-1 share one core (0)",
        "rank 1 is far behind",
        "of 2 cores are idle",
        "of its limit of 1M",
        "GPU 0 on",
    ] {
        assert!(shown.contains(words) && explained.contains(words), "{words}:\n{shown}\n{explained}");
    }
    assert!(
        shown.contains("512M of 40.0G") && explained.contains("| working") && explained.contains("silent for"),
        "{explained}"
    );

    let terminal = Terminal::open(&user);
    terminal.enter("$P top job; echo left with $?");
    terminal.shows("\nRANK ");
    terminal.press("q");
    terminal.shows("\nleft with 0");
    assert!(terminal.is_cooked());

    let mut watching = user.start("--json top --interval 1 job");
    assert!(watching.line().contains("rss_bytes"));
    user.ok("cancel job");
    let ran = watching.finish();
    assert!(ran.code == 0 && ran.stderr.contains("has ended"), "{ran:#?}");
}

#[test]
fn a_site_can_lock_each_ability_off() {
    let user = with_job("");
    let commands = [
        ("login_commands", "exec -- true"),
        ("job_commands", "exec job -- true"),
        ("usage", "top --once job"),
        ("debugging", "stacks job"),
        ("allocations", "alloc"),
        ("tunnels", "forward job 0:1"),
    ];
    for (lock, line) in commands {
        user.write("site/local.yaml", format!("locked: {{inside: {{{lock}: false}}}}\n"));
        user.ok("stop");
        assert!(user.refused(line).contains(&format!("`locked.inside.{lock}`")), "{lock}");
    }
    assert_eq!(user.ok("exec job -- echo allowed"), "allowed\n");
    user.write("site/local.yaml", "locked: {inside: {idle: 1s}}\n");
    let ran = user.attempt("alloc --key dev --idle 1d");
    assert!(ran.stderr.contains("`locked.inside.idle`"), "{ran:#?}");
    assert_eq!(end(&user, "dev"), "completed");
}
