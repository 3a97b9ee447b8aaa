#!/bin/sh
#SBATCH --output=on-%N.out
echo hello
