command: [sh, -c, echo 42 >fetched.txt]
outputs: [fetched.txt]
