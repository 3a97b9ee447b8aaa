# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# A BlueGene/P, with four ranks on a node unless a job says otherwise.
scheduler: slurm
defaults:
  time: 1h
  bluegene: {mapping: TXYZ}
bluegene:
  generation: p
  mode: VN
  mpirun: /bgsys/drivers/ppcfloor/bin/mpirun
