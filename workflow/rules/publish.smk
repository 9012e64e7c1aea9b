# Writes replicates.parquet, the CSV files and provenance.json.
rule summarise:
    input:
        lambda wildcards: adapter.get_summary_inputs(wildcards, checkpoints) if adapter else [],
    output:
        STUDY + "/summarise.done",
    log:
        STUDY + "/summarise.log",
    params:
        message=get_detail("summarise", "message"),
    resources:
        mem_mb=get_resource("summarise", "mem_mb"),
        runtime=get_resource("summarise", "runtime"),
    priority: 2
    message:
        "{params.message}"
    shell:
        get_command("publish")


# Writes the tables and figures. It can neither withhold nor rewrite the data files.
use rule summarise as draw with:
    input:
        lambda wildcards: adapter.get_draw_inputs(wildcards) if adapter else [],
    output:
        STUDY + "/draw.done",
    log:
        STUDY + "/draw.log",
    params:
        message=get_detail("draw", "message"),
