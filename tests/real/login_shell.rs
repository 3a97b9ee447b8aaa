//! Through SSH and with no profile, a job gets what `sbatch` would give it in the user's login shell.

use crate::{
    site::Site,
    support::{Ran, Rpc},
};
use serde_json::json;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::chown,
};

const HOST: &str = r#"--host login --ssh "ssh -F $TESTBED_SSH_CONFIG""#;
const DEPLOYED: &str = ".local/share/rmproxy/bin/proxyctl";

/// A login node with `proxyctl` deployed, whose daemons end with the test.
struct LoginNode(Site);

impl LoginNode {
    /// `part` is `site` or `site-lmod`.
    fn up(part: &str) -> Self {
        let site = Site::without_profile(&["slurm", "sshd", part]);
        site.ok(&format!("{HOST} deploy"));
        Self(site)
    }

    /// Writes a file in the home on the login node.
    fn write(&self, name: &str, contents: &str) {
        let (path, (uid, gid)) = (self.0.bed.path("home").join(name), self.0.user.user.unwrap());
        fs::write(&path, contents).unwrap();
        chown(&path, Some(uid), Some(gid)).unwrap();
    }

    fn typed(&self, line: &str) -> Ran {
        self.0.typed(&format!("{HOST} {line}"))
    }

    /// Runs a batch script with this code. The nodes cannot write the home.
    fn run(&self, code: &str) -> Ran {
        self.0.write("job.sh", format!("#!/bin/bash\n{code}\n"));
        self.typed("run --cwd $TESTBED_SCRATCH job.sh")
    }

    fn ssh(&self, command: &str) -> std::process::Command {
        let mut ssh = self.0.command("ssh");
        ssh.args(["-F", &self.0.env["TESTBED_SSH_CONFIG"], "login", command]);
        ssh
    }

    fn change_shell(&self, shell: &str) {
        let path = self.0.bed.path("site/etc/passwd");
        let changed = |row: &str| match row.rsplit_once(':') {
            Some((start, _)) if row.starts_with("testbed:") => format!("{start}:/usr/bin/{shell}\n"),
            _ => format!("{row}\n"),
        };
        fs::write(&path, fs::read_to_string(&path).unwrap().lines().map(changed).collect::<String>()).unwrap();
        // sshd looks the shell up once for each connection.
        self.typed("disconnect").ok();
    }

    /// Runs shell code as root, among the login node's own mounts.
    fn as_admin(&self, code: &str) {
        let pid = fs::read_to_string(self.0.bed.path("ssh/pid")).unwrap();
        self.0.bed.sh(&format!("nsenter --mount --target {} sh -ec '{code}'", pid.trim()));
    }
}

impl Drop for LoginNode {
    fn drop(&mut self) {
        self.typed("stop");
        self.typed("disconnect");
    }
}

/// Start-up files as people write them: they talk, and keep a part for interactive shells.
const STARTUP_FILES: [(&str, &str); 6] = [
    (".bash_profile", "echo Welcome\nPATH=$HOME/bin:$PATH\numask 027\nulimit -s unlimited\n. ~/.bashrc\n"),
    (
        ".bashrc",
        "export PATH=$HOME/always:$PATH TOWN=$'K\\366ln\\n'\ncase $- in *i*) ;; *) return ;; esac\n\
         module load solver\ngreet() { echo hello; }\nexport -f greet\n",
    ),
    (".zprofile", "echo Welcome\npath=(~/bin $path)\numask 027\nulimit -s unlimited\n"),
    (".zshrc", "export TOWN=$'K\\366ln\\n'\nmodule load solver\n"),
    (".login", "echo Welcome\nset path = (~/bin $path)\numask 027\nunlimit stacksize\nmodule load solver\n"),
    (".tcshrc", "setenv PATH ${HOME}/always:$PATH\nif ($?prompt) setenv TOWN Cologne\n"),
];

/// The names and patterns in the first column of the manual's table.
fn documented_differences(manual: &str) -> Vec<&str> {
    let section = manual.split("\n## ").find(|it| it.starts_with("Differences"));
    let cells = section.unwrap().lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn read_probe(printed: &str) -> BTreeMap<&str, &str> {
    printed.lines().map(|line| line.split_once('=').expect(line)).collect()
}

fn a_job_differs_from_sbatchs_only_as_documented(part: &str) {
    let node = LoginNode::up(part);
    STARTUP_FILES.iter().for_each(|(name, code)| node.write(name, code));
    node.write("probe.sh", include_str!("../programs/probe.sh"));
    let manual = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/environment.md")).unwrap();
    let (documented, scratch) = (documented_differences(&manual), node.0.bed.path("scratch"));
    let covers =
        |pattern: &str, name: &str| pattern.strip_suffix('*').map_or(pattern == name, |it| name.starts_with(it));
    let (mut seen, mut surprises) = (BTreeSet::new(), Vec::new());
    for shell in ["bash", "zsh", "tcsh"] {
        node.change_shell(shell);
        node.0.write("typed", format!("sbatch --wait -n 1 -o $SCRATCH/{shell} probe.sh; exit\n"));
        node.0.sh(r#"TERM=xterm timeout 100 ssh -F "$TESTBED_SSH_CONFIG" -tt login <typed"#);
        let plain = fs::read_to_string(scratch.join(shell)).unwrap();
        let plain = read_probe(&plain);
        assert_eq!([plain["SOLVER_VERSION"], plain["umask"], plain["groups"]], ["1.0", "0027", "testbed project"]);

        for (kind, job) in [("script", "probe.sh"), ("command", "--launcher none -- bash probe.sh")] {
            let output = format!("$TESTBED_SCRATCH/{shell}-{kind}");
            let ours = node.typed(&format!("run -n 1 --stdout {output} --stderr {output}.err {job}")).ok();
            let ours = read_probe(&ours);
            for name in plain.keys().chain(ours.keys()).filter(|name| plain.get(*name) != ours.get(*name)) {
                match documented.iter().find(|pattern| covers(pattern, name)) {
                    Some(pattern) => _ = seen.insert(*pattern),
                    None => {
                        surprises.push(format!("{shell} {kind}: {name} {:?} {:?}", plain.get(name), ours.get(name)))
                    }
                }
            }
        }
    }
    assert!(surprises.is_empty(), "not in docs/environment.md:\n{}", surprises.join("\n"));
    let of_the_other_system = if part == "site" { "_ModuleTable" } else { "module" };
    let expected = documented.into_iter().filter(|name| !name.contains(of_the_other_system));
    assert_eq!(seen, BTreeSet::from_iter(expected), "docs/environment.md lists more than was seen");
}

#[test]
fn with_environment_modules_a_job_differs_only_as_documented() {
    a_job_differs_from_sbatchs_only_as_documented("site");
}

#[test]
fn with_lmod_a_job_differs_only_as_documented() {
    a_job_differs_from_sbatchs_only_as_documented("site-lmod");
}

#[test]
fn the_login_shell_runs_once_and_again_after_an_edit() {
    let node = LoginNode::up("site-lmod");
    node.write(".bash_profile", "echo >>~/logins\n. ~/settings\n");
    node.write("settings", "export STUDY=first\n");
    let logins = || fs::read_to_string(node.0.bed.path("home/logins")).unwrap().len();
    let show = "module load solver; echo $(solver) $STUDY ${SCRATCH##*/}";
    assert_eq!(node.run(show).ok(), "solved first scratch\n");
    let at_first = logins();
    node.typed("disconnect").ok();
    node.typed("queues").ok();
    assert_eq!(node.typed("run --cwd $TESTBED_SCRATCH --module solver -- solver").ok(), "solved\n");
    assert_eq!(logins(), at_first);

    node.write("settings", "export STUDY=second\n");
    assert_eq!(node.run(show).ok(), "solved second scratch\n");
    assert_eq!(logins(), at_first + 1);

    // As an IDE connects, here through a wrapper that stays.
    node.write("wrapper", &format!("{DEPLOYED} connect; exit\n"));
    let mut ide = Rpc::over(node.ssh("sh wrapper"));
    ide.submit("ide", json!({"command": ["printenv", "STUDY"], "cwd": node.0.env["TESTBED_SCRATCH"]}));
    assert_eq!(ide.output("ide", "stdout"), "second\n");

    // A command that the user runs there takes its shell as it is, also after a change of group.
    let run = format!("STUDY=own {DEPLOYED} run --cwd $TESTBED_SCRATCH -- sh -c 'id -gn; printenv STUDY'");
    node.write("own.sh", &run);
    assert_eq!(Ran::of(&mut node.ssh("sg project 'sh own.sh'")).ok(), "project\nown\n");
    assert_eq!(Ran::of(&mut node.ssh(&run)).ok(), "testbed\nown\n");
}

#[test]
fn startup_files_that_want_a_person_do_not_stop_a_job() {
    let node = LoginNode::up("site");
    node.write(".bash_profile", "export STUDY=a\nsleep 20 &\ncase $- in *i*) exec zsh ;; esac\n");
    let ran = node.run("echo $STUDY");
    assert!(ran.stdout == "a\n" && !ran.stderr.contains("login shell"), "{ran:#?}");

    node.write(".bash_profile", "export STUDY=b\ncase $- in *i*) exec tty -s ;; esac\n");
    let ran = node.run("echo $STUDY");
    assert!(ran.stdout == "b\n" && ran.stderr.contains("ended in its start-up files"), "{ran:#?}");
    let report = node.typed("doctor").stdout;
    assert!(report.contains("ended in its start-up files") && report.contains("RMPROXY_READING_LOGIN"), "{report}");
}

#[test]
fn places_that_only_a_login_sets_are_reported_with_where_to_set_them() {
    let node = LoginNode::up("site");
    let (names, scratch) = (["XDG_STATE_HOME", "XDG_CONFIG_HOME", "RMPROXY_SITE_PATH"], node.0.bed.path("scratch"));
    let settings = names.map(|name| format!("export {name}={}/{name}\n", scratch.display())).concat();
    node.write(".bash_profile", &settings);
    for said in [node.run("true").stderr, node.typed("doctor").stdout] {
        assert!(names.iter().all(|name| said.contains(&format!("your login shell has {name}="))), "{said}");
        assert!(said.contains("top of ~/.bashrc"), "{said}");
    }

    node.typed("stop").ok();
    node.write(".bashrc", &settings);
    node.write(".bash_profile", ". ~/.bashrc\n");
    node.typed("disconnect").ok();
    let report = node.typed("doctor").stdout;
    assert!(report.contains("XDG_STATE_HOME/rmproxy is writable") && !report.contains("your login shell"), "{report}");
}

#[test]
fn a_variable_of_sshd_that_bashrc_extends_keeps_its_base() {
    let node = LoginNode::up("site");
    node.write(".bash_profile", ". ~/.bashrc\n");
    for (value, expected) in [("$X/sub", "X/sub"), ("/lib:$X", "/lib:X"), ("/lib${X:+:$X}", "/lib:X")] {
        node.write(".bashrc", &format!("export X={value}\n").replace('X', "TESTBED_SCRATCH"));
        node.typed("disconnect").ok();
        assert_eq!(
            node.run("echo $TESTBED_SCRATCH").ok().trim(),
            expected.replace('X', &node.0.env["TESTBED_SCRATCH"])
        );
    }
}

#[test]
fn a_login_that_changes_the_group_is_reported_with_a_way_to_get_it() {
    let node = LoginNode::up("site");
    node.write(".bash_profile", "export STUDY=a\n[ \"$(id -gn)\" = project ] || exec newgrp project\n");
    let ran = node.run("id -gn");
    assert!(ran.stdout == "testbed\n" && ran.stderr.contains("changes to the group project"), "{ran:#?}");
    let report = node.typed("doctor").stdout;
    assert!(report.contains("changes to the group project") && report.contains("`sg project`"), "{report}");

    node.typed("disconnect").ok();
    node.write("in-group", &format!("#!/bin/sh\nRMPROXY_LOGIN=yes exec sg project \"$HOME/{DEPLOYED} $*\"\n"));
    Ran::of(&mut node.ssh("chmod +x in-group")).ok();
    let in_group = format!("--remote-path {}", node.0.bed.path("home/in-group").display());
    let ran = node.typed(&format!("{in_group} run --cwd $TESTBED_SCRATCH -- sh -c 'id -gn; printenv STUDY'"));
    node.typed(&format!("{in_group} stop"));
    node.typed(&format!("{in_group} disconnect"));
    assert!(ran.stdout == "project\na\n" && !ran.stderr.contains("login shell"), "{ran:#?}");
}

#[test]
fn what_a_login_asks_for_or_sets_only_in_a_terminal_is_not_passed_on() {
    let node = LoginNode::up("site");
    node.write(".bash_profile", "read -p 'Project? ' P; export MYPROJ=$P STUDY=a\n[ -t 0 ] && export SEATED=1\n");
    let ran = node.run("echo ${MYPROJ-unset} ${SEATED-unset} $STUDY");
    assert!(ran.stdout == "unset unset a\n" && ran.stderr.contains("jobs lack their MYPROJ"), "{ran:#?}");
    assert!(node.typed("doctor").stdout.contains("jobs lack their MYPROJ"));
}

#[test]
fn a_job_for_an_unloaded_scheduler_never_runs_on_the_login_node() {
    let node = LoginNode::up("site");
    let folder = node.0.bed.path("site/slurm").display().to_string();
    node.as_admin(&format!(
        "mkdir {folder}; for name in sbatch squeue scontrol scancel sinfo; do
             cp /usr/bin/$name {folder}; mount --bind /dev/null /usr/bin/$name
         done"
    ));
    let script = "#SBATCH -N 4\necho ${SLURM_JOB_NUM_NODES-login node}";
    let refusal = || {
        let ran = node.run(script);
        assert_eq!((ran.code, ran.stdout.as_str()), (125, ""), "{ran:#?}");
        ran.stderr
    };
    let message = refusal();
    assert!(message.contains("has #SBATCH lines, but no scheduler was found"), "{message}");
    let ran = node.typed("run -- true");
    assert!(ran.code == 0 && ran.stderr.contains("runs on that machine itself"), "{ran:#?}");
    assert!(node.typed("doctor").stdout.contains("no scheduler was found"));
    let too_many =
        format!("run -n {} --launcher none -- true", std::thread::available_parallelism().unwrap().get() + 1);
    let ran = node.typed(&too_many);
    assert!(ran.code == 125 && ran.stderr.contains("more than the machine has CPUs"), "{ran:#?}");
    node.typed(&format!("--cluster local {too_many}")).ok();

    fs::write(node.0.bed.path("site/modulefiles/slurm"), format!("#%Module\nprepend-path PATH {folder}\n")).unwrap();
    node.typed("stop").ok();
    let fix = "add `module load slurm` to your login files";
    let (message, report) = (refusal(), node.typed("doctor"));
    assert!(message.contains(fix) && report.code == 1 && report.stdout.contains(fix), "{message}{report:#?}");
    assert_eq!(node.typed("run -- true").code, 125);
    assert_eq!(node.typed("--cluster local run -- echo chosen").ok(), "chosen\n");

    // An IDE names the cluster that is listed as the default.
    let mut ide = Rpc::over(node.ssh(&format!("{DEPLOYED} connect")));
    let listed = ide.call("cluster.list", json!({}))["clusters"].take();
    let default = listed.as_array().unwrap().iter().find(|cluster| cluster["default"] == true).unwrap();
    assert!(default["health"]["message"].as_str().unwrap().contains(fix), "{listed:#}");
    let submit = json!({"cluster": default["name"], "spec": {"command": ["true"]}});
    assert!(ide.refusal("job.submit", submit, "unknown_cluster").to_string().contains(fix));

    node.write(".bash_profile", "module load slurm\n");
    assert_eq!(node.run(script).ok(), "4\n");

    node.write(".bash_profile", "");
    Ran::of(&mut node.ssh("mkdir -p .config/rmproxy/clusters")).ok();
    node.write(".config/rmproxy/clusters/slurm.yaml", "setup: [module load slurm]\n");
    node.typed("stop").ok();
    assert_eq!(node.run(script).ok(), "4\n");
}
