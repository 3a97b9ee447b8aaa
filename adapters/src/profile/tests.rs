use super::{Profile, file::ProfileFile, template};
use crate::{plan::fixture::Mirror, scheduler::SchedulerKind};
use expect_test::{expect, expect_file};
use proptest::{prelude::*, test_runner::RngSeed};
use rmproxy_protocol::{Node, Queue, Result, schema::json_schema};
use std::{fs, time::Duration};

fn load(texts: &[&str]) -> Result<Profile> {
    let files = ["site.yaml", "user.yaml"].into_iter().zip(texts);
    Profile::load(&files.map(|(path, text)| (path.into(), text.as_bytes().into())).collect::<Vec<_>>())
}

#[test]
fn the_schema_is_current() {
    expect_file!["../../../protocol/schemas/profile.schema.json"].assert_eq(&json_schema::<ProfileFile>());
}

#[test]
fn every_example_loads() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../profiles")).unwrap();
    let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        Profile::load(&[(path.display().to_string(), fs::read(&path).unwrap())]).unwrap();
    }
}

#[test]
fn the_users_file_lies_over_the_sites_key_by_key() {
    let site = "scheduler: slurm\nsetup: [a]\npoll: {interval: 10s}\ninterconnects: {ib: {match: mlx, env: {A: 1}}}\n\
        defaults: {queue: main, account: all, memory: 1G, modules: [gcc], env: {A: 007, B: site}}";
    let user = "setup: [b]\npoll: {min_interval: 500ms}\ninterconnects: {ib: {env: {B: 2}}}\n\
        defaults: {account: null, memory_per_cpu: 1G, modules: [], env: {B: user}}";
    let merged = "scheduler: slurm\nsetup: [b]\npoll: {interval: 10s, min_interval: 500ms}\n\
        interconnects: {ib: {match: mlx, env: {A: 1, B: 2}}}\n\
        defaults: {queue: main, memory_per_cpu: 1G, env: {A: '007', B: user}}";
    let profile = load(&[site, user]).unwrap();
    assert_eq!(profile, load(&[merged]).unwrap());
    assert_eq!(profile.poll.min_interval, Duration::from_millis(500));
    for says_nothing in ["", "# nothing yet\n", "defaults:\n  # queue: a\n", "\u{feff}scheduler: Slurm\r\n\r\n"] {
        assert_eq!(load(&[site, says_nothing]).unwrap(), load(&[site]).unwrap(), "{says_nothing:?}");
    }
}

#[test]
fn a_file_named_after_a_scheduler_need_not_repeat_it() {
    let profile = Profile::load(&[("/etc/local.yaml".into(), b"version: 1".into())]).unwrap();
    assert_eq!(profile, Profile::detected(SchedulerKind::LOCAL));
}

#[test]
fn mistakes_name_their_file_and_line() {
    let mistakes = [
        "default: true",
        "\nscheduler: slrum",
        "\nshceduler: slurm",
        "defaults:\n  time: 1h\n  qeue: a",
        "defaults:\n  time: 1h\n  command: [a]",
        "\ndefaults: {env: {a b: c}}",
        "poll:\n  interval: 30",
        "poll:\n  grace: 0ms",
        "\nbluegene: {generation: x}",
        "interconnects:\n  a,b: {}",
        "interconnects:\n  ib: {match: a|b}",
        "future: 1\nversion: 2",
        "\nsetup: . /etc/profile",
    ];
    let messages: Vec<_> = mistakes.iter().map(|text| load(&[text]).unwrap_err().message).collect();
    expect![[r#"
        site.yaml:1: `scheduler` is missing
        site.yaml:2:12: unknown scheduler "slrum"; did you mean `slurm`?
        site.yaml:2:1: unknown key "shceduler"; did you mean `scheduler`?
        site.yaml:3:3: unknown key "qeue"; did you mean `queue`?
        site.yaml:3: `command` cannot have a default
        site.yaml:2: `env`: "a b" is not a variable's name
        site.yaml:2:13: the time "30" needs a unit, as in 500ms, 30s or 2m
        site.yaml:2:10: "0ms" is not a time: write it as 500ms, 30s or 2m
        site.yaml:2:24: "x" is not a BlueGene generation: use l, p or q
        site.yaml:2: "a,b" cannot name an interconnect
        site.yaml:2: "a|b" cannot name an interconnect
        site.yaml:2: the profile has version 2, and this release reads only version 1
        site.yaml:2:8: this must be a list"#]]
    .assert_eq(&messages.join("\n"));
}

#[test]
fn the_template_changes_nothing_until_it_is_edited() {
    let profile = load(&["scheduler: slurm"]).unwrap();
    let main = Queue { name: "main".into(), default: true, available: true, nodes: Some(4), ..Queue::default() };
    let queues = [Queue { name: "debug".into(), default: false, max_time_seconds: Some(600), ..main.clone() }, main];
    let nodes = [Node { features: vec!["ib".into(), "odd\nname".into()], ..Node::default() }];
    let text = template(&profile, &Mirror { launcher: "srun", ..Mirror::default() }, &queues, &nodes);
    expect![[r#"
        # A cluster's profile. Remove the # before a setting to use it; edits apply at once.
        version: 1
        scheduler: slurm

        # Send requests here when they name no cluster.
        # default: true

        # Shell code that makes the scheduler's commands and `module` available over SSH.
        # setup:
        #   - . /etc/profile

        # What a command job gets where its spec says nothing.
        # Queue debug (4 nodes, at most 10m)
        # Queue main (the default, 4 nodes)
        defaults:
          # queue: main
          # account: my-project
          # time: 1h
          # modules: [openmpi]

        # How often the scheduler is asked while you watch a job, and the floor under that.
        # poll:
        #   interval: 30s
        #   min_interval: 2s

        # The nodes have these features. Keep those that are networks, and `interconnect: any`
        # gives a job whichever is free first.
        # interconnects:
        #   ib: {match: ib, env: {}}
    "#]]
    .assert_eq(&text);
    assert_eq!(load(&[&text]).unwrap(), profile);

    let is_prose =
        |line: &&str| ["# gives", "# A", "# S", "# W", "# Q", "# H", "# T"].iter().any(|s| line.starts_with(s));
    let edited: Vec<_> = text.lines().filter(|line| !is_prose(line)).map(|line| line.replacen("# ", "", 1)).collect();
    let edited = load(&[&edited.join("\n")]).unwrap();
    assert_eq!((edited.defaults.queue.unwrap(), edited.interconnects.len()), ("main".into(), 1));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_loads_or_is_refused_with_its_file(text in r"((poll|grace|defaults|interconnects|version): |[0-9]{1,11}(ms)?|[{}\[\]é,\n ]){0,12}") {
        if let Err(error) = load(&["scheduler: local", &text]) {
            prop_assert!(error.message.starts_with("user.yaml"), "{error}");
        }
    }
}
