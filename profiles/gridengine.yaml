# A Grid Engine cluster with two networks. Everything under `gridengine` is detected if it is left out.
version: 1
scheduler: gridengine
setup:
  - . /opt/sge/default/common/settings.sh
gridengine:
  mpi_pe: mpi_*
  smp_pe: smp
  memory_resource: h_vmem
interconnects:
  ib: {match: mpi_ib}
  myri: {match: mpi_myri}
