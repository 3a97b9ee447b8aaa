//! Asking for hosts that share one of several interconnects, and learning which it is.

use super::installation::Lsf;
use rmproxy_protocol::{ErrorKind, Result, reading::quoted};

/// Turns lines of `MATCH HOST ...` into a line of matches for each host in `HOST SLOTS HOST SLOTS ...`.
const BY_HOST: &str = r#"awk -v hosts="$LSB_MCPU_HOSTS" '{ has[$2] = has[$2] "," $1 } END { n = split(hosts, host, " "); for (i = 1; i < n; i += 2) print has[host[i]] "," }'"#;

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn condition(lsf: &Lsf, matches: &str) -> Result<String> {
    let resource = lsf.profile.interconnect_resource.as_deref();
    if let Some(odd) = resource.into_iter().chain([matches]).find(|name| !is_name(name)) {
        let problem = format!("{} cannot be a resource of LSF, or its value", quoted(odd));
        return Err(ErrorKind::InvalidProfile
            .in_field("interconnect", problem)
            .hint("use letters, digits and _ in the profile"));
    }
    Ok(resource.map_or(matches.into(), |resource| format!("{resource}=={matches}")))
}

/// Sections of a resource requirement.
pub(super) fn requirements(lsf: &Lsf, wanted: &[String]) -> Result<Vec<String>> {
    let conditions = wanted.iter().map(|matches| condition(lsf, matches)).collect::<Result<Vec<_>>>()?;
    let select = format!("select[{}]", conditions.join(" || "));
    Ok(match wanted {
        [] => Vec::new(),
        [_] => vec![select],
        _ => vec![select, format!("same[{}]", lsf.profile.interconnect_resource.clone().unwrap_or(wanted.join(":")))],
    })
}

pub(super) fn node_features(lsf: &Lsf) -> String {
    let listings = lsf.interconnects.iter().filter_map(|matches| {
        Some(format!("lshosts -w -R 'select[{}]' | sed 's/^/{matches} /'; ", condition(lsf, matches).ok()?))
    });
    format!("{{ {}true; }} | {BY_HOST}", listings.collect::<String>())
}
