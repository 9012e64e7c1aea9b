# Each job requests its own memory, time and GPU; see docs/guide/cluster.md.
executor: slurm
jobs: 100
latency-wait: 60
retries: 2 # each attempt resumes, with twice the memory and time
