"""Check the maths, and the chosen kernel on the chosen device and precision."""

import sys
from argparse import ArgumentParser, Namespace

from attnlab.commands import options
from attnlab.runs.startup import importing
from attnlab.terminal import say, table


def configure(parser: ArgumentParser) -> None:
    options.add_overrides(parser)
    options.add_config_dir(parser)


def main(args: Namespace) -> int:
    with importing():
        from attnlab.runs.compose import Composer

        composer = Composer(args.config_dir)
        settings = composer.settings(composer.compose(args.overrides))
        from attnlab.analysis.checks import KernelChecks, maths_checks, model_checks
        from attnlab.runs import hardware
        from attnlab.runs.kernel_setup import set_up
        from attnlab.runs.preflight import check_length

    with set_up(settings, args.config_dir, as_trained=True) as setup:
        check_length(setup.model, setup.task.seq_len)
        checks = [*maths_checks(), *model_checks(setup.model, setup.task, setup.device)]
        layer = setup.layer
        if settings["compile"]:
            hardware.check_compiler(setup.device)
            hardware.compile_in_place(layer.heads.kernel, setup.device, variants=64)
        kernel = KernelChecks(
            layer.heads.kernel, layer.num_heads, layer.head_dim, setup.device, setup.dtype
        )
        needed = {"bias": layer.heads.position_bias, "dropout": layer.heads.dropout}
        checks += kernel.run(setup.builtin, [name for name in needed if needed[name]])

    say(f"attention={settings['record']['choices']['attention']} on {setup}")
    body = [
        [c.name, "pass" if c.passed else "FAIL", f"{c.error:.1e}", f"{c.limit:.1e}", c.note]
        for c in checks
    ]
    say(table([["check", "result", "error", "limit", ""], *body]))
    if failed := [check.name for check in checks if not check.passed]:
        say(
            f"Failed: {', '.join(failed)}. docs/extending.md says what a kernel must do.",
            sys.stderr,
        )
    return 1 if failed else 0
