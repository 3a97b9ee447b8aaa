name: report
command: [sh, -c, "echo no data; exit 3"]
