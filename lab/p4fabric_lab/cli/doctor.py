from p4fabric_lab.cli.common import app


@app.command()
def doctor() -> None:
    """Show what this machine can run, and how to get the rest."""
    from p4fabric_lab.commands.doctor import examine_machine

    examine_machine()
