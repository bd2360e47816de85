import typer

from p4fabric_lab.cli.common import app


# The command line is another program's, which Typer cannot describe.
@app.command(
    add_help_option=False,
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)
def switch(context: typer.Context) -> None:
    """Be one switch, in place of simple_switch_grpc."""
    from p4fabric_lab.commands.switch import main

    main(context.args)
