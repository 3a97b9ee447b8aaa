//! Which options each generation takes. Slurm prints an error for some wrong ones, and goes on.

use crate::{job::invalid, profile::Generation};
use rmproxy_protocol::{BlueGeneImages, BlueGeneOptions, Result, reading::quoted};

pub(super) const MIDPLANE_NODES: u32 = 512;

pub(super) fn check(generation: Generation, options: &BlueGeneOptions) -> Result<()> {
    if let Some(mapping) = &options.mapping {
        if options.mapfile.is_some() {
            return Err(invalid("bluegene.mapping", "it cannot be combined with `mapfile`", "give only one of them"));
        }
        let axes = if generation == Generation::Q { "ABCDET" } else { "XYZT" };
        if mapping.len() != axes.len() || !axes.chars().all(|axis| mapping.to_ascii_uppercase().contains(axis)) {
            let problem = format!("{} is not an order of {axes}", quoted(mapping));
            return Err(invalid("bluegene.mapping", problem, "use each letter once; a file goes in `mapfile`"));
        }
    }
    if let Some(level @ 5..) = options.verbose {
        return Err(invalid("bluegene.verbose", format!("there is no level {level}"), "give 0 to 4"));
    }
    if let Some(conn_type) = &options.conn_type {
        check_conn_type(generation, conn_type)?;
    }
    geometry_nodes(generation, options)?;
    options.images.as_ref().map_or(Ok(()), |images| check_images(generation, images))
}

pub(super) fn conn_types(generation: Generation) -> &'static [&'static str] {
    match generation {
        Generation::P => &["MESH", "TORUS", "NAV", "HTC_S", "HTC_D", "HTC_V", "HTC_L"],
        Generation::L | Generation::Q => &["MESH", "TORUS", "NAV"],
    }
}

fn check_conn_type(generation: Generation, conn_type: &str) -> Result<()> {
    let upper = conn_type.to_ascii_uppercase();
    let parts: Vec<_> = upper.split(',').collect();
    let is_listed = conn_types(generation).contains(&&*upper);
    let (legal, choices) = match generation {
        Generation::L => (is_listed, "MESH, TORUS or NAV"),
        Generation::P => (is_listed, "MESH, TORUS, NAV, HTC_S, HTC_D, HTC_V or HTC_L"),
        Generation::Q => (
            matches!(parts.len(), 1 | 4)
                && parts.iter().all(|part| ["MESH", "TORUS", "NAV", "M", "T", "N"].contains(part)),
            "MESH, TORUS or NAV, or one for each of the four dimensions, as in M,T,T,T",
        ),
    };
    let problem = format!("BlueGene/{generation} has no connection type {}", quoted(conn_type));
    if legal { Ok(()) } else { Err(invalid("bluegene.conn_type", problem, format!("use {choices}"))) }
}

/// The compute nodes in the `geometry`, if there is one.
pub(super) fn geometry_nodes(generation: Generation, options: &BlueGeneOptions) -> Result<Option<u32>> {
    let Some(geometry) = &options.geometry else { return Ok(None) };
    let example = if generation == Generation::Q { "1x1x2x2" } else { "1x2x2" };
    let dimensions = example.split('x').count();
    let sides: Vec<_> = geometry.split(['x', 'X']).collect();
    let nodes = sides.iter().try_fold(MIDPLANE_NODES, |nodes, side| nodes.checked_mul(side.parse().ok()?));
    match nodes {
        Some(nodes @ 1..) if sides.len() == dimensions => Ok(Some(nodes)),
        _ => Err(invalid(
            "bluegene.geometry",
            format!("{} is not a shape on BlueGene/{generation}", quoted(geometry)),
            format!("give {dimensions} sides in midplanes, as in {example}"),
        )),
    }
}

fn check_images(generation: Generation, images: &BlueGeneImages) -> Result<()> {
    let owned = [
        ("blrts", &images.blrts, Generation::L),
        ("linux", &images.linux, Generation::L),
        ("ramdisk", &images.ramdisk, Generation::L),
        ("cnload", &images.cnload, Generation::P),
        ("ioload", &images.ioload, Generation::P),
    ];
    match owned.into_iter().find(|(_, image, owner)| image.is_some() && *owner != generation) {
        Some((name, _, owner)) => Err(invalid(
            &format!("bluegene.images.{name}"),
            format!("it is an image of BlueGene/{owner}, and this is a BlueGene/{generation}"),
            "L has blrts, linux and ramdisk; P has cnload and ioload; all have mloader",
        )),
        None => Ok(()),
    }
}
