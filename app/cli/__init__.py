"""The `tensormachines` command."""

import argparse


def main() -> None:
    parser = argparse.ArgumentParser(prog="tensormachines")
    serve = parser.add_subparsers(required=True).add_parser("serve")
    for flag in ("--host", "--port", "--store", "--workers"):
        serve.add_argument(flag)
    given = {key: value for key, value in vars(parser.parse_args()).items() if value is not None}

    from tensormachines.app import server
    from tensormachines.app.settings import Settings

    server.serve(Settings(**given))
