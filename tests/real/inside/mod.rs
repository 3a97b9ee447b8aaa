//! Inside real jobs, through the real sshd.

mod allocations;
mod commands;
mod tunnels;

use crate::{site::Site, support::Terminal};
use std::{
    io::{BufRead, BufReader},
    ops::Deref,
    process::{Child, Stdio},
};

/// A user on a laptop, whose every command goes through the link that a test can cut. Jobs work in the laptop's home.
struct Laptop(Site);

impl Deref for Laptop {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.0
    }
}

impl Laptop {
    fn up(scheduler: &str) -> Self {
        let mut site = Site::without_profile(&[scheduler, "link"]);
        site.bed.link().set_round_trip(std::time::Duration::ZERO);
        let ssh = format!("ssh -F {}", site.env["TESTBED_SSH_CONFIG"]);
        site.user.env.extend([("RMPROXY_HOST".into(), "distant".into()), ("RMPROXY_SSH".into(), ssh)]);
        site.ok("deploy");
        let laptop = Self(site);
        let name = if scheduler == "sge" { "gridengine" } else { "slurm" };
        let poll = "poll: {interval: 500ms, min_interval: 200ms}";
        laptop.profile_there(&format!("scheduler: {name}\n{poll}\ndefaults: {{cwd: {}}}\n", laptop.home.display()));
        laptop
    }

    fn profile_there(&self, yaml: &str) {
        self.write("profile", yaml);
        self.sh("install -D profile $TESTBED_WORK/../home/.config/rmproxy/clusters/site.yaml");
    }

    /// Starts `proxyctl` with the words of `line`, which a shell reads.
    fn start(&self, line: &str) -> Background {
        let mut command = self.command("/bin/sh");
        command.args(["-c", &format!("exec \"$0\" {line} 2>&1")]).arg(&self.binary);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Background { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn shell(&self, arguments: &str) -> Terminal {
        let terminal = Terminal::open(self);
        terminal.enter(&format!("$P shell {arguments}; echo left with $?"));
        terminal.name_prompt("node>");
        terminal
    }

    fn logins(&self) -> usize {
        std::fs::read_to_string(self.bed.path("log/sshd.log")).unwrap().matches("Accepted publickey").count()
    }
}

impl Drop for Laptop {
    fn drop(&mut self) {
        self.typed("stop");
        self.typed("disconnect");
    }
}

struct Background {
    child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Background {
    /// The next line of either stream that has this text.
    #[track_caller]
    fn line_with(&mut self, text: &str) -> String {
        let mut passed = Vec::new();
        let found = self
            .lines
            .by_ref()
            .map(Result::unwrap)
            .inspect(|line| passed.push(line.clone()))
            .find(|line| line.contains(text));
        found.unwrap_or_else(|| panic!("no line has {text:?}: {passed:#?}"))
    }

    fn code(&mut self) -> i32 {
        self.lines.by_ref().count();
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
