//! The test equipment itself: a test under a fault proves nothing unless the fault is real.

use crate::support::{Fault, FaultyFs, Ran, Sandbox, Testbed};
use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::Stdio,
    time::{Duration, Instant, SystemTime},
};

/// The standard error of shell code that must fail.
#[track_caller]
fn failure(sandbox: &Sandbox, code: &str) -> String {
    let ran = Ran::of(sandbox.command("sh").args(["-c", code]));
    assert_ne!(ran.code, 0, "{code}: {ran:#?}");
    ran.stderr
}

#[test]
fn each_fault_strikes_its_paths_and_no_others() {
    let bed = Testbed::up(&["sshd"]);
    let user = bed.user();
    user.write("disk/old", "12345");
    let disk = FaultyFs::mount(user.path("disk"));
    let cases = [
        (Fault::Stale, "cp disk/old disk/NAME", "Stale file handle", ""),
        (Fault::Quota, "cp disk/old disk/NAME", "failed to close 'disk/bad': Disk quota exceeded", ""),
        (Fault::Full(3), "dd if=disk/old of=disk/NAME", "No space left on device", "123"),
        (Fault::NoLinks, "ln disk/old disk/NAME", "Operation not permitted", ""),
    ];
    for (fault, code, error, left) in cases {
        disk.on(fault, "/bad");
        user.sh(&code.replace("NAME", "good"));
        assert_eq!(disk.strikes(fault), 0);
        let said = failure(&user, &code.replace("NAME", "bad"));
        assert!(said.contains(error) && disk.strikes(fault) > 0, "{fault:?}: {said}");
        disk.off(fault);
        assert_eq!((user.read("disk/good"), user.read("disk/bad")), ("12345".into(), left.into()), "{fault:?}");
        user.sh("rm -f disk/good disk/bad");
    }

    disk.on(Fault::StaleOnce, "/old");
    assert!(failure(&user, "cat disk/old").contains("Stale file handle"));
    assert_eq!(user.sh("cp disk/old disk/new && cat disk/new"), "12345");
    drop(disk);
    assert_eq!(fs::metadata(user.path("disk/new")).unwrap().uid(), user.user.unwrap().0);
}

#[test]
fn a_hang_lasts_until_it_is_lifted_or_the_caller_is_killed() {
    let sandbox = Sandbox::new();
    sandbox.write("disk/hung/file", "late");
    sandbox.write("disk/other", "prompt");
    let disk = FaultyFs::mount(sandbox.path("disk"));
    disk.on(Fault::Hang, "/hung/");
    let read = || sandbox.command("cat").arg("disk/hung/file").stdout(Stdio::piped()).spawn().unwrap();
    let mut killed = read();
    disk.await_strikes(Fault::Hang, 1);
    killed.kill().unwrap();
    assert_eq!(killed.wait_with_output().unwrap().stdout, b"");

    let strikes = disk.strikes(Fault::Hang);
    let mut patient = read();
    disk.await_strikes(Fault::Hang, strikes + 1);
    assert_eq!(sandbox.read("disk/other"), "prompt");
    assert_eq!(fs::read_to_string(disk.behind("hung/file")).unwrap(), "late");
    assert!(patient.try_wait().unwrap().is_none());
    disk.off(Fault::Hang);
    assert_eq!(patient.wait_with_output().unwrap().stdout, b"late");
}

#[test]
fn dropping_the_file_system_frees_hung_callers_and_unmounts() {
    let sandbox = Sandbox::new();
    let disk = FaultyFs::mount(sandbox.path("disk"));
    let device = |name| fs::metadata(sandbox.path(name)).unwrap().dev();
    assert_ne!(device("disk"), device("."));
    disk.on(Fault::Hang, "");
    let mut hung = sandbox.command("cat").arg("disk/absent").stderr(Stdio::null()).spawn().unwrap();
    disk.await_strikes(Fault::Hang, 1);
    drop(disk);
    assert_eq!((hung.wait().unwrap().code(), device("disk")), (Some(1), device(".")));
}

#[test]
fn the_file_server_can_be_slow_and_its_clock_wrong() {
    let sandbox = Sandbox::new();
    let disk = FaultyFs::mount(sandbox.path("disk"));
    disk.on(Fault::Skew(7200), "");
    let file = sandbox.write("disk/file", "x");
    let modified = || fs::metadata(&file).unwrap().modified().unwrap();
    let now = SystemTime::now();
    assert!(modified() > now + Duration::from_secs(3600));
    File::open(&file).unwrap().set_modified(now).unwrap();

    let (delay, began) = (Duration::from_millis(50), Instant::now());
    disk.on(Fault::Delay(delay), "/file");
    assert_eq!(modified(), now);
    assert!(began.elapsed() >= delay);
}

#[test]
fn the_link_delays_stalls_and_cuts() {
    let bed = Testbed::up(&["link"]);
    let (user, link) = (bed.user(), bed.link());
    let mut ssh = user.command("ssh");
    ssh.args(["-F", &bed.env["TESTBED_SSH_CONFIG"], "distant", "cat"]).stderr(Stdio::null());
    link.set_round_trip(Duration::ZERO);
    let mut session = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (session.stdin.take().unwrap(), BufReader::new(session.stdout.take().unwrap()).lines());
    let mut echo = |line: &str| {
        writeln!(input, "{line}").unwrap();
        assert_eq!(output.next().unwrap().unwrap(), line);
        Instant::now()
    };
    let (began, round_trip) = (echo("logged in"), Duration::from_millis(150));
    link.set_round_trip(round_trip);
    assert!(echo("delayed") >= began + round_trip);

    link.set_round_trip(Duration::ZERO);
    link.stall();
    std::thread::scope(|scope| {
        let stalled = scope.spawn(|| echo("stalled"));
        // A whole login by the direct way gives the echo time to come back, if it could.
        user.sh("ssh -F $TESTBED_SSH_CONFIG testbed true");
        let resumed = Instant::now();
        link.resume();
        assert!(stalled.join().unwrap() >= resumed);
    });

    assert_eq!((link.cut(), session.wait().unwrap().code()), (1, Some(255)));
    let there_and_back = "head -c 5000000 /dev/urandom | tee sent | ssh -F $TESTBED_SSH_CONFIG distant cat >back";
    user.sh(&format!("{there_and_back} && cmp sent back"));
}
