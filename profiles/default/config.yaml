scheduler: greedy
keep-going: true # a failure in one study does not stop the others
nolock: true # credcov takes a lock of its own, which cannot outlive a killed run
drop-metadata: true
logger: credcov
quiet: [host, reason, progress]
