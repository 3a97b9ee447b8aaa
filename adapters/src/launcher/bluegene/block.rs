//! The arithmetic of nodes, modes and ranks.

use super::options::{MIDPLANE_NODES, geometry_nodes};
use crate::{
    job::{Attributes, invalid},
    launcher::ranks::LaunchInput,
    profile::Generation,
};
use rmproxy_protocol::{BlueGeneMode, Diagnostic, Result};
use std::num::NonZeroU32;

const MOST_RANKS_ON_A_Q_NODE: u32 = 64;

/// A job's share of the machine.
pub(in crate::launcher) struct Block {
    pub generation: Generation,
    /// Generation Q has none.
    pub mode: Option<BlueGeneMode>,
    pub ranks_per_node: u32,
    pub nodes: u32,
    pub ranks: u32,
}

/// The modes and their ranks per node. The first is IBM's default, and the last uses every core.
pub(super) fn modes(generation: Generation) -> &'static [(BlueGeneMode, u32)] {
    match generation {
        Generation::L => &[(BlueGeneMode::Co, 1), (BlueGeneMode::Vn, 2)],
        Generation::P => &[(BlueGeneMode::Smp, 1), (BlueGeneMode::Dual, 2), (BlueGeneMode::Vn, 4)],
        Generation::Q => &[],
    }
}

/// The size of the block that Slurm gives for `nodes`, on a machine with the usual smallest block.
fn block_size(generation: Generation, nodes: u32) -> u64 {
    let (nodes, midplane) = (u64::from(nodes), u64::from(MIDPLANE_NODES));
    match generation {
        _ if nodes > midplane => nodes.next_multiple_of(midplane),
        Generation::L => [32, 128].into_iter().find(|size| *size >= nodes).unwrap_or(midplane),
        Generation::P => nodes.next_power_of_two().max(32),
        Generation::Q => nodes.next_power_of_two(),
    }
}

impl Block {
    /// Works out the job's size, and leaves only `nodes` in `attributes`: given a number of tasks too,
    /// Slurm resizes the block by a rule that knows nothing of modes.
    pub(in crate::launcher) fn fit(
        generation: Generation,
        input: &LaunchInput,
        attributes: &mut Attributes,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let options = attributes.bluegene.clone().unwrap_or_default();
        let (asked, shaped) = (attributes.nodes.map(NonZeroU32::get), geometry_nodes(generation, &options)?);
        if let (Some(asked), Some(shaped)) = (asked, shaped)
            && block_size(generation, asked) != u64::from(shaped)
        {
            let midplanes = shaped / MIDPLANE_NODES;
            let problem = format!("{midplanes} midplanes x {MIDPLANE_NODES} = {shaped} nodes, but `nodes` is {asked}");
            return Err(invalid("bluegene.geometry", problem, "leave `nodes` out"));
        }
        let given_nodes = asked.or(shaped);
        let (mode, ranks_per_node) = match generation {
            Generation::Q => (None, ranks_per_q_node(attributes, given_nodes)?),
            _ => choose_mode(generation, input, attributes).map(|(mode, ranks)| (Some(mode), ranks))?,
        };
        let tasks = attributes.tasks.map(NonZeroU32::get);
        let nodes = given_nodes.unwrap_or(tasks.unwrap_or(1).div_ceil(ranks_per_node));
        let room = nodes.checked_mul(ranks_per_node);
        let room = room.ok_or_else(|| invalid("nodes", format!("no BlueGene has {nodes} nodes"), "ask for fewer"))?;
        let ranks =
            tasks.unwrap_or(if given_nodes.or(attributes.tasks_per_node.map(u32::from)).is_some() { room } else { 1 });
        if ranks > room {
            let in_mode = mode.map(|mode| format!(" in {mode} mode")).unwrap_or_default();
            return Err(invalid(
                "tasks",
                format!("{ranks} ranks do not fit: {nodes} nodes x {ranks_per_node} per node{in_mode} = {room}"),
                format!("ask for {} nodes, or at most {room} tasks", ranks.div_ceil(ranks_per_node)),
            ));
        }
        check_threads(generation, attributes, ranks_per_node)?;
        let size = block_size(generation, nodes);
        if size > u64::from(MIDPLANE_NODES)
            && options.conn_type.is_some_and(|conn_type| conn_type.to_ascii_uppercase().starts_with("HTC"))
        {
            let problem = format!("an HTC block has at most {MIDPLANE_NODES} nodes, and the job has {nodes}");
            return Err(invalid("bluegene.conn_type", problem, "ask for fewer nodes"));
        }
        if size != u64::from(nodes) {
            let message =
                format!("the node count, {nodes}, is rounded up to a block of {size}, which the job holds whole");
            diagnostics.push(Diagnostic::warning("block_rounded", message));
        }
        (attributes.nodes, attributes.tasks, attributes.tasks_per_node, attributes.cpus_per_task) =
            (NonZeroU32::new(nodes), None, None, None);
        Ok(Self { generation, mode, ranks_per_node, nodes, ranks })
    }
}

/// The job's own word comes before the profile's, whether it names a mode or a number of tasks per node.
fn choose_mode(generation: Generation, input: &LaunchInput, attributes: &Attributes) -> Result<(BlueGeneMode, u32)> {
    let modes = modes(generation);
    let choices: Vec<_> = modes.iter().map(|(mode, ranks)| format!("{mode} ({ranks} per node)")).collect();
    let fix = format!("BlueGene/{generation} has {}", choices.join(", "));
    let (mode, each) = (attributes.bluegene.as_ref().and_then(|options| options.mode), attributes.tasks_per_node);
    let is_own = |field| input.job.is_explicit(field);
    let (mode, each) = match (mode.filter(|_| is_own("bluegene.mode")), each.filter(|_| is_own("tasks_per_node"))) {
        (None, None) => {
            let usual = input.profile.bluegene.as_ref().and_then(|bluegene| bluegene.mode);
            (mode.or(usual), each)
        }
        own => own,
    };
    let suits = |(known, ranks): &&(BlueGeneMode, u32)| {
        mode.is_none_or(|mode| mode == *known) && each.is_none_or(|each| each.get() == *ranks)
    };
    modes.iter().find(suits).copied().ok_or_else(|| match mode {
        Some(mode) if modes.iter().all(|(known, _)| *known != mode) => {
            invalid("bluegene.mode", format!("{mode} is not a mode of BlueGene/{generation}"), fix)
        }
        _ => {
            let subject = mode.map_or("no mode runs".into(), |mode| format!("{mode} mode does not run"));
            invalid("tasks_per_node", format!("{subject} {} ranks on a node", each.map_or(1, u32::from)), fix)
        }
    })
}

fn ranks_per_q_node(attributes: &Attributes, nodes: Option<u32>) -> Result<u32> {
    let fix = "set `tasks_per_node` to 1, 2, 4, 8, 16, 32 or 64";
    if let Some(mode) = attributes.bluegene.as_ref().and_then(|options| options.mode) {
        return Err(invalid("bluegene.mode", format!("{mode} is not a mode of BlueGene/Q, which has none"), fix));
    }
    match (attributes.tasks_per_node.map(NonZeroU32::get), attributes.tasks, nodes) {
        (Some(each), ..) if each.is_power_of_two() && each <= MOST_RANKS_ON_A_Q_NODE => Ok(each),
        (Some(each), ..) => {
            Err(invalid("tasks_per_node", format!("BlueGene/Q cannot run {each} ranks on a node"), fix))
        }
        (None, Some(tasks), Some(nodes)) => {
            Ok(tasks.get().div_ceil(nodes).min(MOST_RANKS_ON_A_Q_NODE).next_power_of_two())
        }
        _ => Ok(1),
    }
}

fn check_threads(generation: Generation, attributes: &Attributes, ranks_per_node: u32) -> Result<()> {
    let cpus = modes(generation).last().map_or(MOST_RANKS_ON_A_Q_NODE, |(_, cores)| *cores);
    match attributes.cpus_per_task {
        Some(threads) if threads.get() > cpus / ranks_per_node => Err(invalid(
            "cpus_per_task",
            format!("{ranks_per_node} ranks x {threads} CPUs do not fit on a node, which has {cpus}"),
            "run fewer ranks on a node, or ask for fewer CPUs",
        )),
        _ => Ok(()),
    }
}
