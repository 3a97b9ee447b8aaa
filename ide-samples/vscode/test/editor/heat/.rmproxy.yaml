version: 1
host: login
remote: ~/heat
