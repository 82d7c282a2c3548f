"""`toolrun doctor`: the settings, the key, the endpoint, and what the model really does with tools."""

import typer
import yaml

from toolrun.cli.frontend import UnattendedFrontend
from toolrun.cli.options import ENDPOINT, CliOptions, takes
from toolrun.cli.output import print_json, print_text
from toolrun.cli.signals import time_limit
from toolrun.config.file import default_path
from toolrun.core.errors import ExitCode
from toolrun.runtime.runtime import Runtime
from toolrun.workflows.doctor.examination import Examination
from toolrun.workflows.doctor.probes import Check
from toolrun.workflows.doctor.settings import settings_in_effect

app = typer.Typer(add_completion=False)


@app.command()
@takes(ENDPOINT, "tools", "timeout", "json", "verbose")
def doctor(options: CliOptions) -> None:
    """Check the configuration, sandbox, key and endpoint, and find out what the model does with tools.

    It sends about five small requests with a harmless tool of its own, and runs none of yours.
    """
    runtime = Runtime(options, UnattendedFrontend(quiet=False))
    layers, secrets = runtime.layers, runtime.secrets

    def show(text: str) -> None:
        if not options.json:
            print_text(secrets.mask(text))

    settings = list(settings_in_effect(layers))
    show(
        "\n".join(
            [
                "Settings",
                *(f"  {name:16}{value}  ({source})" for name, value, source in settings),
                "",
                "Checks",
            ]
        )
    )
    checks: list[Check] = []
    with time_limit(options.timeout), runtime:
        examination = Examination(runtime)
        for check in examination.checks():
            checks.append(check := check._replace(detail=secrets.mask(check.detail)))
            label = "FAULT" if check.outcome == "fault" else check.outcome
            show(
                f"  {label:7}{check.name:16}{check.detail}" + (f"\n{'':25}{check.hint}" if check.hint else "")
            )
    exit_code = ExitCode.FAULTS if any(check.outcome == "fault" for check in checks) else ExitCode.OK
    if options.json:
        found = {name: {"value": value, "source": source} for name, value, source in settings}
        print_json(
            {
                "settings": found,
                "checks": [check._asdict() for check in checks],
                "profile": examination.profile,
                "exit_code": exit_code,
            }
        )
    elif examination.profile:
        profiles = yaml.safe_dump(
            {"profiles": {layers.profile or "mine": examination.profile}}, sort_keys=False
        )
        show(f"\nA profile for {layers.config.path or default_path()}\n\n{profiles}")
    raise typer.Exit(exit_code)
