"""Run simulation studies: `snakemake --cores all`. See docs/reference/configuration.md."""

import sys

from credcov.core.errors import InputError

# A cluster job reads this file too, but needs only the rules.
adapter = None
if workflow.is_main_process:
    from credcov.api.files import read_run_request
    from credcov.execution.run import BAD_INPUT_STATUS
    from credcov.execution.snakemake.workflow import WorkflowAdapter

    try:
        # credcov reads the files itself: `configfile:` would merge them and hide duplicate keys.
        request = read_run_request(workflow.overwrite_configfiles, workflow.config_settings.config)
        adapter = WorkflowAdapter(request, workflow, logger)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT_STATUS)


include: "workflow/rules/common.smk"
include: "workflow/rules/simulate.smk"
include: "workflow/rules/publish.smk"


# A rule with a command and no output always runs, and so do the handlers that write the page.
rule all:
    default_target: True
    localrule: True
    input:
        lambda wildcards: adapter.get_target_inputs(),
        [
            report(path, category=study)
            for study, paths in (adapter.list_report_files() if adapter else {}).items()
            for path in paths
        ],
    message:
        "writing the page"
    shell:
        ":"


include: "workflow/rules/targets.smk"


onstart:
    adapter.start()


onsuccess:
    adapter.finish(is_complete=True)


onerror:
    adapter.finish(is_complete=False)
