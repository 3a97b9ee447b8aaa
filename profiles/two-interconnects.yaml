# yaml-language-server: $schema=../protocol/schemas/profile.schema.json
# Some nodes have InfiniBand and some Ethernet. A job gets whichever is free first, never a mixture.
scheduler: slurm
defaults:
  interconnect: any
interconnects:
  infiniband:
    match: ib
    env: {OMPI_MCA_pml: ucx}
  ethernet:
    match: eth
    env: {OMPI_MCA_pml: ob1, OMPI_MCA_btl: "self,vader,tcp"}
