# credcov/execution/snakemake/layout.py describes the files under this directory.
STUDY = ".snakemake/credcov/{run}/{study}"


wildcard_constraints:
    run="[0-9a-f]+/[0-9a-f]+",
    study=r"\d+",
    round=r"\d+|all",
    job=r"\d+",


def get_command(action):
    return f"{{sys.executable:q}} -P -m credcov.execution.snakemake.job {action} {{output:q}} > {{log:q}} 2>&1"


def get_detail(rule, key):
    """Return a function of the wildcards that looks up `key` in a job's description."""
    return lambda wildcards: adapter.describe_job(wildcards, rule)[key] if adapter else 0


def get_resource(rule, key):
    """Like `get_detail`, but each further attempt of a job gets twice as much."""
    return lambda wildcards, attempt: get_detail(rule, key)(wildcards) * 2 ** (attempt - 1)
