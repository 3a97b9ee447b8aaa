build: mpicc -g -O0 heat.c -o heat
command: [./heat]
nodes: 2
tasks: 4
time: 10m
outputs: [rod.csv]
