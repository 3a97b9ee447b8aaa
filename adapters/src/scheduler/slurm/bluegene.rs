//! sbatch's options for a BlueGene, and the block sizes that a machine can have.

use super::{installation::Slurm, request::SbatchOptions};
use crate::{job::Attributes, profile::Generation};
use rmproxy_protocol::{Diagnostic, ErrorKind, Node, Result};
use std::collections::BTreeSet;

const MIDPLANE_NODES: u32 = 512;
const CORES_ON_Q: u32 = 16;

/// The machine's length in midplanes along each axis.
pub(super) struct Torus(Vec<u32>);

impl Torus {
    /// A midplane's name is a lower-case prefix and then a base-36 digit for each of 3 or 4 axes.
    pub(super) fn of(midplanes: &[Node]) -> Self {
        let mut axes: Vec<BTreeSet<u8>> = Vec::new();
        for midplane in midplanes {
            let digits = midplane.name.bytes().rev().take_while(|b| b.is_ascii_digit() || b.is_ascii_uppercase());
            for (axis, digit) in digits.take(4).enumerate() {
                axes.resize(axes.len().max(axis + 1), BTreeSet::new());
                axes[axis].insert(digit);
            }
        }
        Self(axes.iter().rev().map(|axis| axis.len() as u32).collect())
    }

    /// The numbers of midplanes that make a box.
    fn block_sizes(&self) -> BTreeSet<u32> {
        self.0.iter().fold([1].into(), |sizes: BTreeSet<u32>, &length| {
            sizes.iter().flat_map(|size| (1..=length).map(move |side| size * side)).collect()
        })
    }

    fn holds(&self, geometry: &str, may_rotate: bool) -> bool {
        let mut sides: Vec<u32> = geometry.split(['x', 'X']).map(|side| side.parse().unwrap_or(u32::MAX)).collect();
        let mut lengths = self.0.clone();
        if may_rotate {
            sides.sort_unstable();
            lengths.sort_unstable();
        }
        sides.iter().rev().zip(lengths.iter().rev()).all(|(side, length)| side <= length)
    }

    /// Slurm checks no held job's size, and releasing an impossible one can crash the controller.
    fn check(&self, attributes: &Attributes) -> Result<()> {
        let options = attributes.bluegene.clone().unwrap_or_default();
        let shape = self.0.iter().map(u32::to_string).collect::<Vec<_>>().join("x");
        let sizes = self.block_sizes();
        let (field, problem) = match (options.geometry, attributes.nodes) {
            _ if self.0.is_empty() => return Ok(()),
            (Some(geometry), _) if !self.holds(&geometry, options.no_rotate != Some(true)) => {
                ("bluegene.geometry", format!("{geometry} does not fit this machine of {shape} midplanes"))
            }
            (None, Some(nodes)) if !sizes.contains(&nodes.get().div_ceil(MIDPLANE_NODES)) => {
                ("nodes", format!("{nodes} nodes make no block on this machine of {shape} midplanes"))
            }
            _ => return Ok(()),
        };
        let sizes: Vec<_> = sizes.iter().map(|midplanes| (midplanes * MIDPLANE_NODES).to_string()).collect();
        Err(ErrorKind::InvalidSpec
            .in_field(field, problem)
            .hint(format!("its larger blocks have {} nodes", sizes.join(", "))))
    }
}

pub(super) fn add_options(
    request: &mut SbatchOptions,
    slurm: &Slurm,
    attributes: &Attributes,
    is_held: bool,
) -> Result<()> {
    let options = attributes.bluegene.clone().unwrap_or_default();
    let images = options.images.unwrap_or_default();
    let flag = |wanted: Option<bool>| (wanted == Some(true)).then(String::new);
    let given = [
        ("bluegene.conn_type", "conn-type", options.conn_type),
        ("bluegene.geometry", "geometry", options.geometry),
        ("bluegene.no_rotate", "no-rotate", flag(options.no_rotate)),
        ("bluegene.reboot", "reboot", flag(options.reboot)),
        ("bluegene.images.blrts", "blrts-image", images.blrts),
        ("bluegene.images.linux", "linux-image", images.linux),
        ("bluegene.images.ramdisk", "ramdisk-image", images.ramdisk),
        ("bluegene.images.cnload", "cnload-image", images.cnload),
        ("bluegene.images.ioload", "ioload-image", images.ioload),
        ("bluegene.images.mloader", "mloader-image", images.mloader),
    ];
    let given = given.into_iter().filter_map(|(field, option, value)| Some((field, option, value?)));
    let Some(torus) = &slurm.torus else {
        let left_out: Vec<_> = given.map(|(_, option, _)| format!("--{option}")).collect();
        if !left_out.is_empty() {
            let message = format!("this Slurm does not run a BlueGene, so it is not given {}", left_out.join(", "));
            request.diagnostics.push(Diagnostic::warning("bluegene_options_left_out", message));
        }
        // A block's nodes are whole ones, and srun will look for its CPUs on them.
        if slurm.generation == Some(Generation::Q) && attributes.exclusive.is_none() {
            request.flag("exclusive");
        }
        return Ok(());
    };
    if is_held {
        torus.check(attributes)?;
    }
    for (field, option, value) in given {
        if value.is_empty() { request.flag(option) } else { request.set(field, option, value)? }
    }
    let spread = || Some(attributes.tasks?.get().div_ceil(attributes.nodes?.get()));
    let ranks_per_node = attributes.tasks_per_node.map(|ranks| ranks.get()).or_else(spread);
    if slurm.generation == Some(Generation::Q) && ranks_per_node.is_some_and(|ranks| ranks > CORES_ON_Q) {
        request.flag("overcommit");
    }
    Ok(())
}
