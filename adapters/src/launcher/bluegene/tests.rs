use crate::plan::fixture::{commands, outcomes};
use expect_test::expect;

#[test]
fn generation_p() {
    let jobs = [
        "nodes: 64, command: [./namd2, a.conf, +p]",
        "tasks: 496",
        "nodes: 256, tasks: 384, bluegene: {mode: dual, mapping: txyz, verbose: 2}",
        "nodes: 513, tasks_per_node: 1, labels: true, env: {A: '1', B: '2'}, inherit_env: true",
        "bluegene: {geometry: 1x2x2, mapfile: map.txt}, array: 1-2",
        "tasks: 128, launcher: none",
        "nodes: 32, tasks: 129",
        "nodes: 32, cpus_per_task: 2",
        "nodes: 32, bluegene: {geometry: 1x1x2}",
        "tasks_per_node: 3",
        "tasks_per_node: 2, bluegene: {mode: vn}",
        "bluegene: {mode: co}",
        "bluegene: {mapping: XXYZ}",
        "bluegene: {geometry: 1x0x1}",
        "bluegene: {verbose: 5}",
        "bluegene: {conn_type: ring}",
        "nodes: 1024, bluegene: {conn_type: htc_s}",
        "bluegene: {images: {blrts: a}}",
        "command: [./a, two words]",
        "command: [./a, '']",
        "env: {A: two words}",
        "env: {MPIRUN_PARTITION: a}",
        "launcher_args: [-shape, 1x1x1]",
        "launcher: srun",
    ];
    expect![[r#"
        nodes: 64, command: [./namd2, a.conf, +p]
            submit nodes=64 | mpirun -np 256 -mode VN -cwd /run -exe /run/namd2 -args 'a.conf +p'
        tasks: 496
            submit nodes=124 | mpirun -np 496 -mode VN -cwd /run -exe /run/a
            the node count, 124, is rounded up to a block of 128, which the job holds whole
        nodes: 256, tasks: 384, bluegene: {mode: dual, mapping: txyz, verbose: 2}
            submit nodes=256 | mpirun -np 384 -mode DUAL -cwd /run -mapfile TXYZ -verbose 2 -exe /run/a
        nodes: 513, tasks_per_node: 1, labels: true, env: {A: '1', B: '2'}, inherit_env: true
            submit inherit_env=true labels=true nodes=513 | mpirun -np 513 -mode SMP -cwd /run -label -env_all -env 'A=1' -env 'B=2' -exe /run/a
            the node count, 513, is rounded up to a block of 1024, which the job holds whole
        bluegene: {geometry: 1x2x2, mapfile: map.txt}, array: 1-2
            submit array="1-2" nodes=2048 | mpirun -np 8192 -mode VN -cwd /run -mapfile /run/map.txt -exp_env RMPROXY_ARRAY_INDEX -exe /run/a
        tasks: 128, launcher: none
            submit nodes=32 | ./a
        nodes: 32, tasks: 129
            InvalidSpec: `tasks`: 129 ranks do not fit: 32 nodes x 4 per node in VN mode = 128 (ask for 33 nodes, or at most 128 tasks)
        nodes: 32, cpus_per_task: 2
            InvalidSpec: `cpus_per_task`: 4 ranks x 2 CPUs do not fit on a node, which has 4 (run fewer ranks on a node, or ask for fewer CPUs)
        nodes: 32, bluegene: {geometry: 1x1x2}
            InvalidSpec: `bluegene.geometry`: 2 midplanes x 512 = 1024 nodes, but `nodes` is 32 (leave `nodes` out)
        tasks_per_node: 3
            InvalidSpec: `tasks_per_node`: no mode runs 3 ranks on a node (BlueGene/P has SMP (1 per node), DUAL (2 per node), VN (4 per node))
        tasks_per_node: 2, bluegene: {mode: vn}
            InvalidSpec: `tasks_per_node`: VN mode does not run 2 ranks on a node (BlueGene/P has SMP (1 per node), DUAL (2 per node), VN (4 per node))
        bluegene: {mode: co}
            InvalidSpec: `bluegene.mode`: CO is not a mode of BlueGene/P (BlueGene/P has SMP (1 per node), DUAL (2 per node), VN (4 per node))
        bluegene: {mapping: XXYZ}
            InvalidSpec: `bluegene.mapping`: "XXYZ" is not an order of XYZT (use each letter once; a file goes in `mapfile`)
        bluegene: {geometry: 1x0x1}
            InvalidSpec: `bluegene.geometry`: "1x0x1" is not a shape on BlueGene/P (give 3 sides in midplanes, as in 1x2x2)
        bluegene: {verbose: 5}
            InvalidSpec: `bluegene.verbose`: there is no level 5 (give 0 to 4)
        bluegene: {conn_type: ring}
            InvalidSpec: `bluegene.conn_type`: BlueGene/P has no connection type "ring" (use MESH, TORUS, NAV, HTC_S, HTC_D, HTC_V or HTC_L)
        nodes: 1024, bluegene: {conn_type: htc_s}
            InvalidSpec: `bluegene.conn_type`: an HTC block has at most 512 nodes, and the job has 1024 (ask for fewer nodes)
        bluegene: {images: {blrts: a}}
            InvalidSpec: `bluegene.images.blrts`: it is an image of BlueGene/L, and this is a BlueGene/P (L has blrts, linux and ramdisk; P has cnload and ioload; all have mloader)
        command: [./a, two words]
            InvalidSpec: `command`: BlueGene's mpirun cannot carry the argument "two words" (an argument must not be empty or hold white space: use an input file)
        command: [./a, '']
            InvalidSpec: `command`: BlueGene's mpirun cannot carry the argument "" (an argument must not be empty or hold white space: use an input file)
        env: {A: two words}
            InvalidSpec: `env`: BlueGene's mpirun cannot carry the white space in A (use an input file)
        env: {MPIRUN_PARTITION: a}
            InvalidSpec: `env`: Slurm sets MPIRUN_PARTITION to give mpirun its block (leave it out)
        launcher_args: [-shape, 1x1x1]
            InvalidSpec: `launcher_args`: Slurm chooses the block, so mpirun cannot be given -shape (use `bluegene.geometry` and `bluegene.conn_type`)
        launcher: srun
            Unsupported: `launcher`: this cluster has no launcher "srun" (use one of: auto, none, bluegene)
    "#]].assert_eq(&outcomes("bluegene: {generation: p, mode: VN}", &jobs, commands));
}

#[test]
fn generation_l() {
    let jobs = [
        "nodes: 75",
        "tasks: 256, env: {A: '1'}, bluegene: {mode: vn, mapping: TXYZ}",
        "bluegene: {mode: smp}",
        "bluegene: {conn_type: HTC_S}",
    ];
    expect![[r#"
        nodes: 75
            submit nodes=75 | /bgl/mpirun -np 75 -mode CO -cwd /run -exe /run/a
            the node count, 75, is rounded up to a block of 128, which the job holds whole
        tasks: 256, env: {A: '1'}, bluegene: {mode: vn, mapping: TXYZ}
            submit nodes=128 | /bgl/mpirun -np 256 -mode VN -cwd /run -env 'A=1 BGLMPI_MAPPING=TXYZ' -exe /run/a
        bluegene: {mode: smp}
            InvalidSpec: `bluegene.mode`: SMP is not a mode of BlueGene/L (BlueGene/L has CO (1 per node), VN (2 per node))
        bluegene: {conn_type: HTC_S}
            InvalidSpec: `bluegene.conn_type`: BlueGene/L has no connection type "HTC_S" (use MESH, TORUS or NAV)
    "#]].assert_eq(&outcomes("bluegene: {generation: L, mpirun: /bgl/mpirun}", &jobs, commands));
}

#[test]
fn generation_q() {
    let jobs = [
        "nodes: 2, tasks_per_node: 8, command: [./a, two words]",
        "nodes: 3, tasks: 60, labels: true, bluegene: {mapping: abcdet, verbose: 3, conn_type: 'M,T,T,T'}",
        "nodes: 1, tasks: 65",
        "tasks_per_node: 3",
        "bluegene: {mode: vn}",
        "bluegene: {geometry: 1x1x1}",
    ];
    expect![[r#"
        nodes: 2, tasks_per_node: 8, command: [./a, two words]
            submit nodes=2 | srun '--ntasks=16' '--nodes=2' '--ntasks-per-node=8' ./a 'two words'
        nodes: 3, tasks: 60, labels: true, bluegene: {mapping: abcdet, verbose: 3, conn_type: 'M,T,T,T'}
            submit labels=true nodes=3 | srun '--ntasks=60' '--nodes=3' '--ntasks-per-node=32' --overcommit '--launcher-opts=--mapping ABCDET --verbose 3' --label ./a
            the node count, 3, is rounded up to a block of 4, which the job holds whole
        nodes: 1, tasks: 65
            InvalidSpec: `tasks`: 65 ranks do not fit: 1 nodes x 64 per node = 64 (ask for 2 nodes, or at most 64 tasks)
        tasks_per_node: 3
            InvalidSpec: `tasks_per_node`: BlueGene/Q cannot run 3 ranks on a node (set `tasks_per_node` to 1, 2, 4, 8, 16, 32 or 64)
        bluegene: {mode: vn}
            InvalidSpec: `bluegene.mode`: VN is not a mode of BlueGene/Q, which has none (set `tasks_per_node` to 1, 2, 4, 8, 16, 32 or 64)
        bluegene: {geometry: 1x1x1}
            InvalidSpec: `bluegene.geometry`: "1x1x1" is not a shape on BlueGene/Q (give 4 sides in midplanes, as in 1x1x2x2)
    "#]].assert_eq(&outcomes("bluegene: {generation: q}", &jobs, commands));
}
