# Heat flow in a plate.
name: heat
command: [./heat]
build: mpicc.openmpi -o heat heat.c
nodes: 2
tasks: 4
time: 30m
labels: true
outputs: [result.csv]
