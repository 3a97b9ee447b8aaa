# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# A BlueGene/Q, with a rank on each core unless a job says otherwise.
scheduler: slurm
defaults:
  tasks_per_node: 16
bluegene:
  generation: q
