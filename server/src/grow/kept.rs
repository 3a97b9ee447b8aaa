//! Hosts that were given back, but that Open MPI keeps. The next `grow` gets them, so that a job that grows and
//! shrinks in turn holds no more than it needs at its widest.
//!
//! In the companion's folder, `released` becomes `taken.KEY` for that request, and `returned.KEY` follows its shrink.

use super::{companion::stored_spec, files};
use crate::submit::elastic_folder;
use crate::{
    daemon::{Daemon, Found},
    sys::{
        file_threads::blocking_on,
        files::{cannot, if_present},
    },
};
use rmproxy_protocol::{JobKey, Result, growing::GrowParams};
use std::{fs, path::Path};

fn companions(daemon: &Daemon) -> impl Iterator<Item = (JobKey, Found)> {
    let unfinished = daemon.jobs.select(|job| {
        let tracked = job.tracked();
        tracked.intent.parent.is_some() && !tracked.is_final()
    });
    unfinished.into_iter().filter_map(|job| Some((job.key.clone()?, Found { job, index: None })))
}

/// The companion whose hosts went to the grant `key`, if they did.
pub(super) async fn companion_of(daemon: &Daemon, key: &JobKey) -> Result<Option<Found>> {
    for (own_key, companion) in companions(daemon) {
        if files::look(&elastic_folder(daemon, &own_key)).await?.takers.contains(&key.to_string()) {
            return Ok(Some(companion));
        }
    }
    Ok(None)
}

/// Claims a kept grant of the size that is asked for.
pub(super) async fn take(daemon: &Daemon, main_job: &Found, key: &JobKey, size: &GrowParams) -> Result<Option<Found>> {
    let main_job = Some(main_job.describe().reference());
    for (own_key, companion) in companions(daemon) {
        if companion.describe().parent != main_job {
            continue;
        }
        let (folder, spec) = (elastic_folder(daemon, &own_key), stored_spec(daemon, Some(&own_key)).await?);
        if (spec.nodes, spec.tasks) != (size.nodes, size.tasks) || !files::look(&folder).await?.is_vital {
            continue;
        }
        let (released, taken) = (folder.join("released"), folder.join(format!("taken.{key}")));
        // Of several requests at once, one wins the rename. It may have been this one's twin.
        let claim = move || {
            if_present(fs::rename(&released, &taken)).map_err(cannot("rename", &released)).map(|_| taken.exists())
        };
        if blocking_on(folder, claim).await? {
            return Ok(Some(companion));
        }
    }
    Ok(None)
}

/// Marks the end of a grant that `take` made.
pub(super) async fn give_back(folder: &Path, key: &JobKey) -> Result<()> {
    let (taken, returned) = (folder.join(format!("taken.{key}")), folder.join(format!("returned.{key}")));
    blocking_on(folder, move || if_present(fs::rename(&taken, returned)).map(drop).map_err(cannot("rename", &taken)))
        .await
}
