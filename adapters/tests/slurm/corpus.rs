//! Replays what other projects have captured on their clusters.

use crate::replay::*;
use rmproxy_adapters::scheduler::{HistoryQuery, Submitted};
use rmproxy_protocol::{NodeState, State};

fn capture(name: &str) -> String {
    let folder = std::env::var("RMPROXY_CORPUS").expect("RMPROXY_CORPUS names the folder of captures");
    String::from_utf8_lossy(&std::fs::read(format!("{folder}/slurm/{name}")).unwrap()).into()
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_refusal_names_the_limit() {
    let reply = output("sbatch", 1, "", &capture("sbatch_qos-limit.stderr.txt"));
    let Submitted::Refused(error) = open(CURRENT).read_submit(&reply) else { panic!("not refused") };
    assert!(error.message.contains("QOSMaxSubmitJobPerUserLimit") && error.hint.is_some(), "{error:?}");
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_accounting_gives_outcomes() {
    let text = capture("sacct-P_steps.txt");
    let (header, body) = text.split_once('\n').unwrap();
    let id_column = header.split('|').position(|name| name == "JobID").unwrap();
    let allocations = || rows(body).filter(|row| !row[id_column].contains('.'));
    let wanted = HistoryQuery { id: Some("3557891".into()), ..HistoryQuery::default() };
    let history = open(&[CURRENT, ACCOUNTING].concat()).history(vec![wanted]);
    let jobs = history.answer_with(|command| table(command, header, allocations())).unwrap();
    let outcome = |id| jobs.iter().find(|job| job.id == id).map(|job| (job.status.state, job.status.signal));
    assert_eq!(outcome("3557891"), Some((Some(State::Failed), Some(9))));
    assert_eq!(outcome("3557892"), Some((Some(State::Timeout), None)));
}

#[test]
#[ignore = "needs RMPROXY_CORPUS"]
fn corpus_nodes_are_read() {
    let text = capture("sinfo-all.txt").replace(" |", "|");
    let (header, body) = text.split_once('\n').unwrap();
    let names = [("NODELIST", "%N"), ("STATE", "%T"), ("CPUS(A/I/O/T)", "%C"), ("GRES", "%G"), ("PRIO_TIER", "%R")];
    let header = names.iter().fold(header.to_owned(), |header, (name, field)| header.replacen(name, field, 1));
    let answer = |command: &rmproxy_adapters::Command| match command.args.iter().any(|it| it.contains("GresUsed")) {
        true => crate::support::output("sinfo", 1, "", "Invalid job format specification"),
        false => table(command, &header, rows(body)),
    };
    let nodes = open(CURRENT).nodes().answer_with(answer).unwrap();
    assert_eq!((nodes[0].state, nodes[0].cpus, nodes[0].gpus), (NodeState::Down, Some(80), Some(8)));
}
