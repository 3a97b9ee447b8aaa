//! What each method does. The framing is in `rpc`.

mod building;
mod clusters;
mod control;
mod doctor;
mod drafting;
mod events;
mod explain;
pub(crate) mod files;
mod follow;
mod follow_file;
mod growing;
mod later_parts;
pub(crate) mod lint;
mod lint_job;
mod list;
mod lookup;
mod output;
mod parents;
pub(crate) mod projects;
mod rank_filter;
mod resubmit;
mod status;
mod submit;

pub(crate) use building::build;
pub(crate) use clusters::{init, list_clusters, nodes, queues};
pub(crate) use control::{control, send_waiting_cancel};
pub(crate) use doctor::doctor;
pub(crate) use events::events;
pub(crate) use explain::explain;
pub(crate) use follow_file::follow_file;
pub(crate) use growing::{grow, shrink, withdraw_orphans};
pub(crate) use list::list;
pub(crate) use output::output;
pub(crate) use resubmit::resubmit;
pub(crate) use status::{status, wait};
pub(crate) use submit::{preview, submit};
