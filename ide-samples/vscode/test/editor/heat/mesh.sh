#!/bin/sh
#SBATCH --job-name=mesh
#SBATCH --partition=debgu
#SBATCH --time=20:00
sleep 1200
