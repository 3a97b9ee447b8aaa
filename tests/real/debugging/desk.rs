//! A project on a laptop, with a program to debug, behind the link that a test can cut.

use crate::{site::Site, support::Terminal};
use std::{ops::Deref, process::Command, time::Duration};

const SOURCE: &str = include_str!("../../programs/relaxing.c");

pub(super) struct Desk(Site);

impl Deref for Desk {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

impl Desk {
    /// `scheduler` is `slurm`, with Open MPI, or `local`, with MPICH.
    /// The cluster's folder is reached through a symbolic link, as many homes are.
    pub(super) fn up(scheduler: &str) -> Self {
        let is_local = scheduler == "local";
        let mut site = Site::without_profile(if is_local { &["link"] } else { &["slurm", "link"] });
        site.bed.link().set_round_trip(Duration::ZERO);
        let ssh = format!("ssh -F {}", site.env["TESTBED_SSH_CONFIG"]);
        site.user.env.insert("RMPROXY_SSH".into(), ssh);
        site.ok("--host distant deploy");
        site.write("profile", if is_local { "scheduler: local\nlocal: {cores: 4}\n" } else { crate::site::EAGER });
        site.sh("cd $TESTBED_WORK/../home && mkdir disk && ln -s disk work");
        site.sh("install -D profile $TESTBED_WORK/../home/.config/rmproxy/clusters/site.yaml");
        site.write("heat/.rmproxy.yaml", "host: distant\ncluster: site\nremote: ~/work/heat\n");
        // A source line must not be able to clear the screen either.
        site.write("heat/src/relaxing.c", SOURCE.replace("/* second */", "/* second \x1b[2J */"));
        let (mpi, nodes) = if is_local { ("mpich", "") } else { ("openmpi", "nodes: 2\n") };
        let build = format!("echo building; test -e relaxing || mpicc.{mpi} -g src/relaxing.c -o relaxing");
        site.write("heat/job.yaml", format!("build: {build}\ncommand: [./relaxing]\ntasks: 3\n{nodes}"));
        Self(site)
    }

    /// The number of the source's line that has this comment.
    pub(super) fn line(comment: &str) -> usize {
        SOURCE.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap() + 1
    }

    /// `proxyctl` in the project's folder, with the words of `line`, which a shell reads.
    pub(super) fn in_project(&self, line: &str) -> Command {
        let mut command = self.command("/bin/sh");
        command.args(["-c", &format!("cd heat && exec timeout --foreground 140 \"$0\" {line}")]).arg(&self.binary);
        command
    }

    pub(super) fn terminal(&self) -> Terminal {
        let terminal = Terminal::open(self);
        terminal.resize(200, 120);
        terminal.enter("cd heat");
        terminal
    }

    /// The state in which the newest job ends.
    pub(super) fn last_job_ends(&self) -> String {
        let key = self.result("--host distant status")["jobs"][0]["key"].as_str().unwrap().to_owned();
        self.typed(&format!("--host distant wait {key}"));
        self.result(&format!("--host distant status {key}"))["state"].as_str().unwrap().into()
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        let listed = self.typed("--host distant --json status");
        let jobs: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap_or_default();
        for job in jobs["jobs"].as_array().into_iter().flatten().filter(|job| job["final"] == false) {
            self.typed(&format!("--host distant cancel {}", job["key"]));
        }
        self.typed("--host distant stop");
        self.typed("--host distant disconnect");
    }
}
