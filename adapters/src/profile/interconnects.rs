//! Which of the profile's interconnects a job will accept.

use super::settings::{InterconnectProfile, Profile};
use crate::job::invalid;
use rmproxy_protocol::{
    Interconnect, Result,
    reading::{near_match, quoted},
};

pub(crate) fn acceptable<'a>(
    wanted: Option<&Interconnect>,
    profile: &'a Profile,
) -> Result<Vec<(&'a String, &'a InterconnectProfile)>> {
    let names = match wanted {
        None => return Ok(Vec::new()),
        Some(Interconnect::One(name)) => std::slice::from_ref(name),
        Some(Interconnect::AnyOf(names)) => names,
    };
    let known = &profile.interconnects;
    if known.is_empty() {
        let fix = "describe them under `interconnects` in the profile";
        return Err(invalid("interconnect", "this cluster's profile names no interconnects", fix));
    }
    let choices = format!("use `any`, or choose from {}", known.keys().cloned().collect::<Vec<_>>().join(", "));
    if names.is_empty() {
        return Err(invalid("interconnect", "the list is empty", choices));
    }
    let mut accepted = Vec::new();
    for name in names {
        if name == "any" {
            return Ok(known.iter().collect());
        }
        let entry = known.get_key_value(name).ok_or_else(|| {
            let meant = near_match(name, known.keys().map(String::as_str).chain(["any"]));
            let question = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            invalid("interconnect", format!("the profile has no {}{question}", quoted(name)), &choices)
        })?;
        if !accepted.contains(&entry) {
            accepted.push(entry);
        }
    }
    Ok(accepted)
}
