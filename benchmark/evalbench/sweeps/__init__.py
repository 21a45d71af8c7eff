"""Many runs at once: on this machine, on Slurm, or in shards."""
