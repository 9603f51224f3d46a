import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import print_json, print_table


def doctor(json: options.Json = False) -> None:
    """Check the board and runtimes, run a self-test, and say how to fix each problem."""
    from edgecancer.boards import identify
    from edgecancer.doctor import examine
    from edgecancer.sensors import read_sensors

    device = identify()
    checks = examine(device, read_sensors())
    if json:
        print_json({"device": vars(device), "checks": [vars(check) for check in checks]})
    else:
        rows: list[tuple[str, str, str]] = []
        for check in checks:
            rows.append((check.status, check.name, check.detail))
            if check.fix:
                rows.append(("", "", f"fix: {check.fix}"))
        print_table(rows)
    if any(check.status == "problem" for check in checks):
        raise typer.Exit(1)
