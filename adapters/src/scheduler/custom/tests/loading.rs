use super::{load, open};
use crate::profile::{Profile, ShippedProfile, description, template};
use expect_test::expect;

#[test]
fn a_mistake_names_its_file_line_and_key() {
    let mistakes = [
        "statsu: {}",
        "status:\n  empty: x\n  command: [gstat, '{usr}']",
        "status: {command: [gstat -u me]}",
        "status:\n  pattern: '(?<id>'",
        "status:\n  pattern: '(?<id>.) (?<stat>.)'",
        "status:\n  pattern: '(?<id>.) (?<state>.) (?<index>.)'",
        "status: {empty: null}",
        "states:\n  Q: queued\n  R: runing",
        "submit: {command: [gsub, '{options}']}",
        "submit: {command: [gsub, '{name}']}",
        "submit: {command: [gsub, '{name}', '-x{options}']}",
        "submit:\n  options:\n    acount: [-A]",
        "submit:\n  options:\n    account: [-A]",
        "submit:\n  options:\n    after: ['{after}']",
        "submit:\n  directives:\n    qos: 'GRID {qos}'",
        "submit:\n  directives:\n    stdin: '#GRID {stdin}'",
        "control:\n  hold: {command: [ghold]}",
        "job: {id_variables: [$ID]}",
        "job: {id_variables: []}",
        "launch: {start: [grsh, '{host}', '{command}']}",
        "launch: {rank_variable: RANK}",
        "launch: {mpis: [mpich]}",
        "submit: {after: {success: '{id}', repeat: true}}",
        "submit: {fallbacks: {size: {options: [-n1], unless: [node]}}}",
        "status: {otherwise: [gstat]}",
        "env: {A B: c}",
    ];
    let mut messages = mistakes.map(|changes| load(changes).unwrap_err().message).to_vec();
    messages.push(Profile::load(&[("bare.yaml".into(), "scheduler: custom".into())]).unwrap_err().message);
    expect![[r#"
        user.yaml:3:3: unknown key "statsu"; did you mean `status`?
        user.yaml:5: `custom.status.command`: unknown placeholder "usr"; did you mean `user`?
        user.yaml:3: `custom.status.command`: it does not start with a program
        user.yaml:4: `custom.status.pattern`: bad regular expression: unclosed group
        user.yaml:4: `custom.status.pattern`: unknown group "stat"; did you mean `state`?
        user.yaml:4: `custom.status.pattern`: it has no group `name`
        user.yaml:3: `custom.status`: nothing tells a list of no jobs from a broken reply
        user.yaml:5: `custom.states.R`: unknown state "runing"; did you mean `running`?
        user.yaml:3: `custom.submit.command`: it does not use {token} or {name}
        user.yaml:3: `custom.submit.command`: it does not use {options}
        user.yaml:3: `custom.submit.command`: {options} stands for several words
        user.yaml:5: `custom.submit.options.acount`: unknown field "acount"; did you mean `account`?
        user.yaml:5: `custom.submit.options.account`: it does not use {account}
        user.yaml:5: `custom.submit.after`: it is missing
        user.yaml:5: `custom.submit.directives.qos`: the shell would run this line
        user.yaml:5: `custom.submit.directives.stdin`: it is for a user's script, which is never edited
        user.yaml:4: `custom.control.hold.command`: it does not use {id}
        user.yaml:3: `custom.job.id_variables`: "$ID" is not a variable's name
        user.yaml:3: `custom.job`: nothing tells a job its id
        user.yaml:3: `custom.launch.hosts`: it needs exactly one source of the job's hosts
        user.yaml:3: `custom.launch.start_ranks`: it is missing
        user.yaml:3: `custom.launch.rank_variable`: it is missing
        user.yaml:3: `custom.submit.after.repeat`: there are no words to repeat
        user.yaml:3: `custom.submit.fallbacks.size.unless`: unknown field "node"; did you mean `nodes`?
        user.yaml:3: `custom.status.otherwise`: only `output` has it
        user.yaml:3: `custom.env`: "A B" is not a variable's name
        bare.yaml:1: `custom.submit.command`: it is missing"#]]
    .assert_eq(&messages.join("\n"));
}

#[test]
fn what_the_profile_does_not_mention_is_unsupported() {
    let capabilities = open("").1.capabilities();
    expect!["[Cancel] tasks cpus_per_task gpus_per_node gpus_per_task gpu_type memory memory_per_cpu account qos reservation constraint exclusive hold after script_args interconnect bluegene"].assert_eq(&format!("{:?} {}", capabilities.verbs, capabilities.unsupported_fields.join(" ")));
}

#[test]
fn init_describes_the_scheduler_so_that_it_loads_the_same() {
    let slurm = include_str!("../../../../../profiles/slurm-as-custom.yaml");
    let texts = ShippedProfile::ALL.map(|shipped| shipped.text).into_iter().chain([slurm, include_str!("grid.yaml")]);
    for text in texts {
        let load = |text: String| Profile::load(&[("any.yaml".into(), text.into())]).unwrap();
        let profile = load(format!("setup: ['. \"/a b\"']\n{text}"));
        let copy = load(template(&profile, &*open("").1, &[], &[]) + &description(&profile));
        assert_eq!((copy.setup, copy.custom), (profile.setup, profile.custom));
    }
}

#[test]
fn the_how_to_builds_the_example() {
    let page = include_str!("../../../../../docs/custom-scheduler.md").split("\n## Reference").next().unwrap();
    let steps = page.split("```yaml\n").skip(1).filter_map(|block| block.split("```").next());
    let load = |text: String| Profile::load(&[("spooler.yaml".into(), text.into())]).unwrap();
    let example = include_str!("../../../../../profiles/task-spooler.yaml");
    assert_eq!(load(steps.collect()), load(format!("\u{feff}{}", example.replace('\n', "\r\n"))));
}
