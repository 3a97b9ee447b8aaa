//! Puts the sections of a job's script in order, and writes those that every job has.

use super::{
    input,
    job_script::{JobScript, path_word},
};
use crate::{
    backtrace, elastic,
    launcher::Launch,
    shell::{NEWLINE, ShellFile, quote, quote_all},
};
use rmproxy_protocol::Result;

/// The part that is the same in every job.
const SUPERVISE: ShellFile = ShellFile(include_str!("supervise.sh"));
const REPORT_BESIDE: ShellFile = ShellFile(include_str!("report_beside.sh"));
const EXIT_NAMED: ShellFile = ShellFile(include_str!("exit_named.sh"));
const SIGNAL_NAMED: ShellFile = ShellFile(include_str!("signal_named.sh"));

impl JobScript<'_> {
    pub(crate) fn render(&self) -> Result<String> {
        let mut parts = vec![self.supervision(), self.gathering(), self.checkpoint()?, self.start()?];
        parts.extend(self.with_row(|row| [self.environment(row), self.run()]));
        let parts = parts.iter().filter(|lines| !lines.is_empty());
        let body = parts.map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n");
        // People write their set-up for bash, and only bash inherits `module`, which is a function.
        let wants_bash = (self.has_shell_code() || self.has_functions) && self.has_bash;
        let mut head = vec![if wants_bash { "#!/usr/bin/env bash" } else { "#!/bin/sh" }];
        head.extend(self.directives.iter().map(String::as_str));
        if body.contains(NEWLINE) {
            head.push("rmproxy_newline='\n'");
        }
        Ok(format!("{}\n\n{body}\n", head.join("\n")))
    }

    fn supervision(&self) -> Vec<String> {
        let Self { token, inbox, shell, .. } = *self;
        let forward = self.launch.forward.as_deref().unwrap_or(r#"eval "kill -s $1 $rmproxy_pids" 2>/dev/null"#);
        let mut lines = vec![
            "# Report to proxyctl, and pass signals on to the program. The job's own lines are at the end.".into(),
            format!("export RMPROXY_KEY={} RMPROXY_JOB_ID=\"{}\"", token.key, shell.id),
            format!("export RMPROXY_ATTEMPT=$(({} + 1))", shell.restarts),
        ];
        lines.extend(self.index(&shell.index));
        lines.push(format!(
            "rmproxy_prefix={},$RMPROXY_JOB_ID,${{RMPROXY_ARRAY_INDEX-}},$RMPROXY_ATTEMPT",
            quote(&format!("{inbox}/{}", token.of_part(self.part.unwrap_or(0)).report_prefix()))
        ));
        lines.extend(self.join_array());
        let outputs = [&self.output.stderr, &self.output.stdout].map(|path| path.resolve(None, None));
        lines.push(format!("rmproxy_spare={}", quote(&token.spare_inbox(outputs, &self.job.cwd))));
        lines.push(REPORT_BESIDE.code());
        lines.push(match self.attributes.array {
            Some(_) => self.element_reporter(),
            // Not `:`, whose failed redirection ends the shell.
            None => {
                r#"rmproxy_report() { true 2>/dev/null >"$rmproxy_prefix,$1" || rmproxy_report_beside "$1"; }"#.into()
            }
        });
        lines.push(format!("rmproxy_forward() {{ {forward}; }}"));
        lines.push(SUPERVISE.code());
        lines
    }

    /// A client starts to read at the report, so the files of an earlier job must be gone by then.
    fn start(&self) -> Result<Vec<String>> {
        let (stdout, stderr) = (path_word(&self.output.stdout), path_word(&self.output.stderr));
        let mut lines = vec![
            "# ---------------------------------------- The job ----------------------------------------".into(),
            format!("umask {:03o}", self.umask),
            format!("rmproxy_stdout={stdout}"),
            format!("rmproxy_stderr={stderr}"),
        ];
        lines.extend(self.attributes.time.filter(|_| self.job.backtrace).map(backtrace::note_time));
        lines.extend(self.adopt_messages());
        lines.extend([
            r#"[ "$RMPROXY_ATTEMPT" -gt 1 ] || true >"$rmproxy_stdout" 2>"$rmproxy_stderr""#.into(),
            r#"exec >>"$rmproxy_stdout" 2>>"$rmproxy_stderr" || rmproxy_end $?"#.into(),
        ]);
        lines.extend_from_slice(self.prologue);
        if self.interconnects.is_empty() {
            lines.push("rmproxy_report start,".into());
        } else {
            lines.extend(self.start_on_interconnect()?);
        }
        Ok(lines)
    }

    fn run(&self) -> Vec<String> {
        let Launch { preparation, launcher, command, start, cleanup, rank_shell_at, .. } = self.launch;
        let mut lines: Vec<_> = self
            .work
            .elastic
            .then(|| elastic::preparation(self.elastic_folder))
            .into_iter()
            .chain(preparation.clone())
            .chain(self.work.stdin_text.as_deref().map(input::preparation))
            .collect();
        let cleanup = cleanup
            .iter()
            .copied()
            .chain(self.work.elastic.then_some(elastic::CLEANUP))
            .chain(self.work.stdin_text.as_ref().map(|_| input::CLEANUP))
            .map(String::from)
            .reduce(|a, b| format!("{a}; {b}"));
        let mut command: Vec<_> = command.iter().map(|word| self.filled(word)).collect();
        if let Some(at) = *rank_shell_at {
            command.insert(at, r#"$rmproxy_sh -c "$rmproxy_rank" rmproxy"#.into());
        }
        let command = command.join(" ");
        let words = match launcher[..] {
            [] => command,
            [_, ref options @ ..] if self.launch.finds_launcher => {
                format!("\"$rmproxy_launcher\" {} \"$@\" {command}", quote_all(options))
            }
            _ => format!("{} \"$@\" {command}", quote_all(launcher)),
        };
        // `env` would take a program with = in its path for a variable.
        let may_have_equals = |program: &String| program.contains('=') || self.filled(program) != quote(program);
        let has_equals = self.launch.argv().first().is_some_and(may_have_equals);
        let shield = if has_equals { r#"/bin/sh -c 'exec "$@"' sh "# } else { "" };
        let stdin = self.job.stdin.as_deref().map_or("/dev/null".into(), |path| self.job.absolute(path));
        let stdin = if self.work.stdin_text.is_some() { input::FILE.into() } else { self.filled(&stdin) };
        let own_code_test = if self.launch.names_signals { SIGNAL_NAMED } else { EXIT_NAMED };
        lines.extend((!launcher.is_empty()).then(|| own_code_test.code()));
        lines.extend(start.iter().map(|code| format!("rmproxy_start_all() {{\n{code}\n}}")));
        lines.extend(cleanup.map(|code| format!("rmproxy_clean_up() {{ {code}; }}")));
        lines.push(format!("rmproxy_program() {{\n    exec $rmproxy_env {shield}{words} <{stdin}\n}}"));
        lines.extend(self.work.checkpoint.as_ref().map(|_| "rmproxy_start_timer".into()));
        lines.push(r#"rmproxy_run "$@""#.into());
        lines
    }
}
