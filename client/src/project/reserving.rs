//! Keeps other clients out of the remote folder from a sync until the submit that freezes it.

use super::Project;
use crate::{event::Event, link::Link};
use rmproxy_protocol::{
    Error, Result,
    messages::{Feature, SubscriptionId, UnsubscribeParams},
    methods::{ReservationSubscribe, ReservationUnsubscribe},
    project::Runs,
    runs::{Freeze, ReserveItem, ReserveParams},
};

/// It ends with the submit, with `release`, or with the connection.
#[derive(Clone)]
pub(super) struct Reservation {
    pub name: String,
    subscription: (u32, SubscriptionId),
}

impl Project {
    pub fn is_frozen(&self) -> bool {
        self.file.runs == Some(Runs::Frozen)
    }

    /// Refuses a daemon that would not freeze this project's runs.
    pub fn check_daemon(&self, link: &Link) -> Result<()> {
        let Some(error) = link.require(Feature::FrozenRuns).err().filter(|_| self.is_frozen()) else { return Ok(()) };
        Err(Error { message: error.message.replace("for this", "for `runs: frozen`, and needs an upgrade"), ..error })
    }

    /// Waits for the remote folder of a project with frozen runs. Sync, build and submit with the project that it gives.
    pub async fn reserve(&self, link: &mut Link) -> Result<Self> {
        if !self.is_frozen() {
            return Ok(self.clone());
        }
        let params = ReserveParams { project: self.identity()? };
        loop {
            self.check_daemon(link)?;
            match wait(link, &params).await {
                Ok(reservation) => return Ok(Self { reservation: Some(reservation), ..self.clone() }),
                Err(error) => link.recover(error).await?,
            }
        }
    }

    /// For a client that stays connected after it has given up its submit.
    pub fn release(&self, link: &Link) {
        if let Some(Reservation { subscription: (epoch, subscription), .. }) = self.reservation
            && epoch == link.epoch()
        {
            drop(link.client().call::<ReservationUnsubscribe>(&UnsubscribeParams { subscription }));
        }
    }

    /// What a submit in this project asks for.
    pub fn freeze(&self) -> Result<Option<Freeze>> {
        let (share, writable) = (self.file.share.clone(), self.file.writable.clone());
        self.is_frozen().then(|| Ok(Freeze { project: self.identity()?, share, writable })).transpose()
    }
}

async fn wait(link: &Link, params: &ReserveParams) -> Result<Reservation> {
    let subscription = link.call::<ReservationSubscribe>(params).await?;
    loop {
        match link.client().item::<ReservationSubscribe>(subscription).await? {
            ReserveItem::Granted { reservation: name } => {
                return Ok(Reservation { name, subscription: (link.epoch(), subscription) });
            }
            ReserveItem::Waiting => (link.observer)(Event::Note("waiting for another sync or build of this project")),
            ReserveItem::Unknown => {}
        }
    }
}
