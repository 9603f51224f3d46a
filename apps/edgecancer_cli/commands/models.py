from edgecancer_cli import options
from edgecancer_cli.terminal import print_json, print_table


def models(json: options.Json = False) -> None:
    """List the architectures, with their parameters and MACs for five classes."""
    from edgecancer.registry import ARCHITECTURES

    if json:
        keys = ("name", "parameters", "macs", "input_px", "paper")
        print_json([{key: getattr(row, key) for key in keys} for row in ARCHITECTURES])
        return
    rows = [
        (r.name, f"{r.parameters:,}", f"{r.macs:,}", f"{r.input_px} px", r.paper)
        for r in ARCHITECTURES
    ]
    print_table([("name", "parameters", "MACs", "input", "paper"), *rows])
