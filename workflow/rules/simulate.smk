ROUND = STUDY + "/round-{round}"

workflow.register_resource("local_gpu", 100)  # in percent of this machine's GPU


def get_previous_round(wildcards):
    return adapter.get_round_outputs(wildcards, checkpoints, int(wildcards.round)) if adapter else []


def get_all_rounds(wildcards):
    """Only the job that `--until` adds has inputs: the receipts of all the others."""
    is_last = adapter and wildcards.round == "all"
    return adapter.get_round_outputs(wildcards, checkpoints) if is_last else []


# Plans the jobs of one round. Its replicates are kept, and it compiles each method once.
checkpoint pilot:
    input:
        get_previous_round,
    output:
        ROUND + "/plan.json",
    log:
        ROUND + "/plan.log",
    params:
        message=get_detail("pilot", "message"),
    resources:
        mem_mb=get_resource("pilot", "mem_mb"),
        runtime=get_resource("pilot", "runtime"),
    priority: 1
    message:
        "{params.message}"
    shell:
        get_command("pilot")


rule simulate:
    input:
        get_all_rounds,
    output:
        ROUND + "/job-{job}.json",
    log:
        ROUND + "/job-{job}.log",
    params:
        message=get_detail("simulate", "message"),
    resources:
        mem_mb=get_resource("simulate", "mem_mb"),
        runtime=get_resource("simulate", "runtime"),
    priority: get_detail("simulate", "priority")
    message:
        "{params.message}"
    shell:
        get_command("simulate")


use rule simulate as simulate_gpu with:
    output:
        ROUND + "/gpu-job-{job}.json",
    log:
        ROUND + "/gpu-job-{job}.log",
    resources:
        mem_mb=get_resource("simulate", "mem_mb"),
        runtime=get_resource("simulate", "runtime"),
        gpu=1,
        local_gpu=get_detail("simulate", "gpu_percent"),
