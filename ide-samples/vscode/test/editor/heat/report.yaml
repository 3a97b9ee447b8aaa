name: report
command: [sh, -c, "echo no data >&2; exit 3"]
