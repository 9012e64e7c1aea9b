# Each result file is a target through a rule of its name.
for path, target in (adapter.list_targets() if adapter else {}).items():

    rule:
        name:
            path
        localrule: True
        input:
            lambda wildcards, target=target: adapter.get_target_inputs(target),
        message:
            "writing the page"
        shell:
            ":"
