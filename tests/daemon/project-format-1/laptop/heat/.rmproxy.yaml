version: 1
remote: ~/heat
cluster: local
exclude: [job.yaml]
