//! `cluster.init`: a new profile, from the live cluster or from those that are shipped.

use crate::{
    cluster::Cluster,
    daemon::Daemon,
    store,
    sys::{file_threads::blocking_on, profile_files::is_cluster_name},
};
use rmproxy_adapters::profile::{ShippedProfile, description, template};
use rmproxy_protocol::{
    ErrorKind, Result,
    messages::{InitParams, NewProfile},
    reading::quoted,
};
use std::path::PathBuf;

pub(crate) async fn init(daemon: &Daemon, params: InitParams) -> Result<NewProfile> {
    let profile = if let Some(from) = &params.from {
        let shipped = ShippedProfile::named(from)?;
        NewProfile { text: shipped.text.into(), ..blank(daemon, params.name.unwrap_or_else(|| shipped.name.into()))? }
    } else {
        let cluster = daemon.catalog.current().await?.resolve(params.cluster.as_deref()).await?;
        let profile = blank(daemon, params.name.unwrap_or_else(|| cluster.profile_name.clone()))?;
        NewProfile { text: describe(&cluster, &profile).await?, ..profile }
    };
    if params.dry_run {
        return Ok(profile);
    }
    let path = path_of(daemon, &profile.cluster);
    blocking_on(path.clone(), move || {
        if path.exists() && !params.force {
            let message = format!("{} already exists", path.display());
            return Err(ErrorKind::InvalidState.error(message).hint("edit it, or pass --force to replace it"));
        }
        store::replace(&path, profile.text.as_bytes()).map(|()| profile)
    })
    .await
}

fn path_of(daemon: &Daemon, name: &str) -> PathBuf {
    daemon.places.own_profiles().join(format!("{name}.yaml"))
}

/// A profile that has its place, but no text yet.
fn blank(daemon: &Daemon, name: String) -> Result<NewProfile> {
    if !is_cluster_name(&name) {
        let message = format!("{} cannot name a cluster", quoted(&name));
        return Err(ErrorKind::InvalidParams.error(message).hint("use letters, digits, - and _"));
    }
    Ok(NewProfile { path: path_of(daemon, &name).to_string_lossy().into(), cluster: name, text: String::new() })
}

async fn describe(cluster: &Cluster, new: &NewProfile) -> Result<String> {
    let backend = cluster.backend().await?;
    let (queues, nodes) = (if_listed(backend.queues().await)?, if_listed(backend.nodes().await)?);
    let text = template(&backend.profile, &*backend.scheduler, &queues, &nodes);
    // A copy of what the site's file says would hide the site's later changes.
    let only_adds_to_site = new.cluster == cluster.profile_name && !cluster.profile_files().contains(&new.path);
    Ok(if only_adds_to_site { text } else { text + &description(&backend.profile) })
}

/// Not every scheduler lists its queues and nodes.
fn if_listed<T>(list: Result<Vec<T>>) -> Result<Vec<T>> {
    list.or_else(|error| if error.kind == ErrorKind::Unsupported { Ok(Vec::new()) } else { Err(error) })
}
