//! From a resolved job to its script and the command that submits it.

mod capabilities;
mod interconnect;
mod parts;
mod planner;
mod questions;

pub use capabilities::capabilities;
pub use parts::with_ids;
pub use planner::{Plan, PlanInput, plan};
pub use questions::{Answers, Program, Questions, questions};

#[cfg(test)]
pub(crate) mod fixture;
#[cfg(test)]
mod tests;
