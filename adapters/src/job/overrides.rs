//! A spec's `clusters`: from the one spec that travels to the spec for one cluster.

use super::{
    changes::{changed, overlay},
    error::invalid,
    fields::fields_of,
};
use rmproxy_protocol::{
    Diagnostic, ErrorKind, Overrides, Result, Spec,
    reading::{near_match, quoted},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MOST_ENTRIES: usize = 64;

/// The cluster that a spec is meant for.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    /// The name of its scheduler.
    pub scheduler: &'static str,
    /// The names of all schedulers.
    pub schedulers: Vec<&'static str>,
    /// The names of the host's clusters.
    pub neighbours: Vec<String>,
}

impl Target {
    /// The names of the entries that apply, the weakest first.
    pub(crate) fn entries<'a>(&self, spec: &'a Spec) -> Vec<&'a str> {
        let names = || spec.clusters.keys().map(String::as_str);
        let of_scheduler = names().filter(|name| *name != self.name && names_scheduler(name, self.scheduler));
        of_scheduler.chain(names().filter(|name| *name == self.name)).collect()
    }

    /// The spec with this cluster's overrides applied, and without any other's.
    pub fn apply_overrides(&self, spec: &Spec) -> Result<Spec> {
        with_entries(spec, &self.entries(spec))
    }

    /// The entries that look like a slip for this cluster. Any other name may be that of a cluster elsewhere.
    pub fn misspelt<'a>(&self, spec: &'a Spec) -> Vec<(&'a str, Diagnostic)> {
        let is_known = |name: &str| {
            self.neighbours.iter().any(|it| it == name) || self.schedulers.iter().any(|it| names_scheduler(name, it))
        };
        let missing =
            [self.name.as_str(), self.scheduler].into_iter().filter(|name| !spec.clusters.contains_key(*name));
        let doubt = |name: &'a String| {
            let meant = near_match(name, missing.clone())?;
            let message = format!("`clusters`: there is no cluster {} here, so its fields do not apply", quoted(name));
            let hint =
                format!("did you mean `{meant}`? If that is another cluster, add an empty entry `{meant}: {{}}`");
            Some((name.as_str(), Diagnostic { hint: Some(hint), ..Diagnostic::warning("unknown_cluster", message) }))
        };
        spec.clusters.keys().take(MOST_ENTRIES).filter(|name| !is_known(name)).filter_map(doubt).collect()
    }

    /// For a preview: which entries apply.
    pub fn summary(&self, spec: &Spec) -> Option<Diagnostic> {
        let message = match &self.entries(spec)[..] {
            _ if spec.clusters.is_empty() => return None,
            [] => format!("`clusters` has no entry for {}, so the spec applies as it is", self.name),
            names => format!("`clusters`: the fields for {} apply", names.join(", then those for ")),
        };
        Some(Diagnostic::note("cluster_overrides", message))
    }
}

fn names_scheduler(entry: &str, scheduler: &str) -> bool {
    entry.trim().eq_ignore_ascii_case(scheduler)
}

pub(crate) fn with_entries(spec: &Spec, names: &[&str]) -> Result<Spec> {
    if spec.clusters.len() > MOST_ENTRIES {
        let problem = format!("it has {} entries, and the limit is {MOST_ENTRIES}", spec.clusters.len());
        return Err(invalid("clusters", problem, "one entry named after a scheduler serves all its clusters"));
    }
    let base = Spec { clusters: BTreeMap::new(), ..spec.clone() };
    names.iter().filter_map(|name| spec.clusters.get(*name)).try_fold(base, apply)
}

fn apply(mut spec: Spec, Overrides(fields): &Overrides) -> Result<Spec> {
    let mut given = fields.clone();
    if let Some(Value::Object(variables)) = given.get_mut("env") {
        spec.env.retain(|name, _| !variables.contains_key(name));
        variables.retain(|_, value| !value.is_null());
    }
    given.retain(|_, value| !value.is_null());
    if fields.contains_key("parameters") {
        spec.parameters_text = None;
    }
    let mut kept = fields_of(&spec);
    kept.retain(|field, _| fields.get(field).is_none_or(|value| field == "env" && !value.is_null()));
    let read = |fields| {
        Spec::deserialize(Value::Object(fields)).map_err(|error| ErrorKind::InvalidSpec.in_field("clusters", error))
    };
    changed(&read(kept)?, &read(given)?)
}

/// Makes `changes` hold on every cluster, as the command line's must. The spec's own fields are not touched.
pub fn overrule(spec: &mut Spec, changes: &Spec) {
    let changes = fields_of(changes);
    for Overrides(fields) in spec.clusters.values_mut() {
        if changes.contains_key("env") && fields.get("env").is_some_and(Value::is_null) {
            fields["env"] = spec.env.keys().map(|name| (name, Value::Null)).collect();
        }
        let named: Vec<_> = fields.keys().cloned().collect();
        let mut merged = json!(fields);
        overlay(&mut merged, Value::Object(changes.clone()), true);
        *fields = named.into_iter().filter_map(|field| Some((field.clone(), merged.get_mut(field)?.take()))).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;
    use proptest::{prelude::*, test_runner::RngSeed};
    use rmproxy_protocol::reading::{from_params, from_yaml};

    fn read(yaml: &str) -> Result<Spec> {
        from_yaml(yaml.as_bytes(), "job.yaml", ErrorKind::InvalidSpec)
    }

    fn target(name: &str, scheduler: &str) -> Target {
        scheduler.parse::<crate::scheduler::SchedulerKind>().unwrap().target(name.into(), vec!["tambo2".into()])
    }

    #[test]
    fn a_clusters_entry_lies_over_its_schedulers_which_lies_over_the_spec() {
        let spec = read(
            "{command: [a], qos: q, memory: 4G, modules: [gcc], env: {A: a, B: b}, clusters: {\
             PBS: {queue: work, qos: null, memory_per_cpu: 1G, modules: null, env: {A: null, C: 007}},\
             big: {queue: long, command: [b, 1.10]}, old: {script: job.sh, env: null, modules: []}, idle: }}",
        )
        .unwrap();
        assert_eq!(from_params::<Spec>(&json!(spec).to_string()).unwrap(), spec);
        let targets = [("idle", "slurm"), ("small", "pbs"), ("big", "pbs"), ("old", "lsf")];
        let shown = targets.map(|(name, kind)| json!(target(name, kind).apply_overrides(&spec).unwrap()).to_string());
        expect![[r#"
            {"command":["a"],"env":{"A":"a","B":"b"},"memory":"4G","modules":["gcc"],"qos":"q"}
            {"command":["a"],"env":{"B":"b","C":"007"},"memory_per_cpu":"1G","queue":"work"}
            {"command":["b","1.10"],"env":{"B":"b","C":"007"},"memory_per_cpu":"1G","queue":"long"}
            {"memory":"4G","qos":"q","script":"job.sh"}"#]]
        .assert_eq(&shown.join("\n"));
    }

    #[test]
    fn mistakes_in_an_entry_keep_their_place() {
        let entries = ["qeue: a", "qeue: null", "time: 30", "modules: gcc", "clusters: {}"];
        let messages =
            entries.map(|entry| read(&format!("clusters:\n  a:\n    name: x\n    {entry}")).unwrap_err().message);
        expect![[r#"
            job.yaml:4:5: unknown key "qeue"; did you mean `queue`?
            job.yaml:4:5: unknown key "qeue"; did you mean `queue`?
            job.yaml:4:11: the time "30" is ambiguous: add a unit, as in 30m or 30h
            job.yaml:4:14: this must be a list
            job.yaml:3:5: `clusters` cannot be nested: give each cluster one entry"#]]
        .assert_eq(&messages.join("\n"));
    }

    #[test]
    fn only_a_name_near_this_clusters_is_doubted() {
        let doubted = |yaml| {
            let spec = read(yaml).unwrap();
            target("tambo", "slurm").misspelt(&spec).iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(doubted("clusters: {Tambo: {}, slrum: {}, tambo2: {}, pbs: {}, archer: {}}"), "Tambo slrum");
        assert_eq!(doubted("clusters: {tambo: {}, tambo3: {}}"), "");
    }

    fn fields(choices: &'static [&'static [&'static str]]) -> impl Strategy<Value = String> {
        let each = choices.iter().map(|forms| proptest::option::of(proptest::sample::select(*forms)));
        each.collect::<Vec<_>>().prop_map(|chosen| chosen.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    const SET: &[&[&str]] = &[
        &["time: 1h", "time: 2h"],
        &["memory: 1G", "memory_per_cpu: 2G"],
        &["env: {A: 1}", "env: {A: 2, B: 2}"],
        &["modules: [a]", "modules: [b]"],
        &["bluegene: {mode: vn}", "bluegene: {mapping: TXYZ}"],
    ];
    const SET_OR_REMOVED: &[&[&str]] = &[
        &["time: 3h", "time: null"],
        &["memory: 3G", "memory_per_cpu: 3G", "memory: null"],
        &["env: {A: null, C: 3}", "env: {B: 3}", "env: null"],
        &["modules: [c]", "modules: null"],
        &["bluegene: {mapfile: f, verbose: 1}", "bluegene: null"],
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn flags_act_as_if_they_came_last(base in fields(SET), entry in fields(SET_OR_REMOVED), flags in fields(SET)) {
            let mut spec = read(&format!("{{clusters: {{a: {{{entry}}}}}, {base}}}")).unwrap();
            let (flags, cluster) = (read(&format!("{{{flags}}}")).unwrap(), target("a", "pbs"));
            let expected = changed(&cluster.apply_overrides(&spec).unwrap(), &flags).unwrap();
            overrule(&mut spec, &flags);
            prop_assert_eq!(cluster.apply_overrides(&changed(&spec, &flags).unwrap()).unwrap(), expected);
        }
    }
}
